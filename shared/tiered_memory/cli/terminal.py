"""All that is printed passes through here, so that stored text can never steer the terminal."""

import dataclasses
import io
import json
import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import UTC, datetime

import typer
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Column, Table
from rich.text import Text

from tiered_memory.errors import InvalidInput

# Controls but tab and line feed; bidi marks, overrides and isolates; line separators; lone surrogates.
_UNSAFE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]",
)
_CELL_CHARACTERS = 400
_LABEL_WIDTH = 22


def visible(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def plain(text: str, style: str = "") -> Text:
    return Text(visible(text), style=style)


def one_line(text: str, limit: int = _CELL_CHARACTERS) -> str:
    text = " ".join(visible(text[: 4 * limit]).split()) + ("…" if len(text) > 4 * limit else "")
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(text: str, style: str = "") -> None:
    """A result, on standard output."""
    console().print(plain(text, style), soft_wrap=True)


def note(text: str, style: str = "") -> None:
    """A remark for the person, on standard error."""
    console(stderr=True).print(plain(text, style), soft_wrap=True)


def stream(pieces: Iterable[str]) -> str:
    """Print each piece as it comes, and give the whole text as it came."""
    whole = []
    try:
        for piece in pieces:
            whole.append(piece)
            print(visible(piece.replace("\r", "")), end="", flush=True)
    finally:
        if whole:
            print(flush=True)
    return "".join(whole)


def working(task: str) -> AbstractContextManager[object]:
    """A spinner, where a person watches."""
    errors = console(stderr=True)
    return errors.status(task) if errors.is_terminal else nullcontext()


@contextmanager
def progress(task: str) -> Iterator[Callable[[str, int, int | None], None]]:
    """A bar, where a person watches. Move it with the task's name, the steps done, and their total if known."""
    errors = console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn()
    with Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as bar:
        row = bar.add_task(visible(task), total=None)
        yield lambda task, done, total: bar.update(row, description=visible(task), completed=done, total=total)


def confirm(question: str) -> None:
    """Go on only if the person says yes."""
    if not sys.stdin.isatty():
        raise InvalidInput("This destroys data, and there is no terminal to ask on, so nothing was done. Add --yes.")
    if not typer.confirm(f"{visible(question)} This cannot be undone.", err=True):
        note("Nothing was changed.")
        raise typer.Exit(1)


def table(columns: Sequence[str], rows: Iterable[Sequence[str | Text]]) -> Table:
    """Narrow labels, then one column that takes the remaining width."""
    labels = (Column(name, max_width=_LABEL_WIDTH, overflow="fold") for name in columns[:-1])
    result = Table(
        *labels,
        Column(columns[-1], overflow="fold"),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
    )
    for row in rows:
        result.add_row(*(Text(one_line(cell)) if isinstance(cell, str) else cell for cell in row))
    return result


def day(moment: datetime) -> str:
    return moment.astimezone(UTC).date().isoformat()


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def print_json(value: object) -> None:
    """One line of JSON. Unsafe characters become escapes, which a parser turns back."""
    is_utf8 = (sys.stdout.encoding or "").lower() == "utf-8"
    encoded = json.dumps(value, ensure_ascii=not is_utf8, default=_as_json)
    print(_UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", encoded), flush=True)


def _as_json(value: object) -> object:
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat()
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise TypeError(f"{type(value).__name__} has no JSON form")


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(self.format(record), "yellow")


@contextmanager
def prepared() -> Iterator[None]:
    """Show logged warnings, and survive text that the terminal's encoding lacks."""
    for file, errors in ((sys.stdin, "replace"), (sys.stdout, "backslashreplace"), (sys.stderr, "backslashreplace")):
        if isinstance(file, io.TextIOWrapper):
            file.reconfigure(errors=errors)
    notes = _Notes(logging.WARNING)
    logging.root.addHandler(notes)
    try:
        yield
    finally:
        logging.root.removeHandler(notes)
