"""All that is printed passes through here, so that stored text can never steer the terminal."""

import dataclasses
import io
import json
import logging
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

# Controls but tab and line feed; bidi marks, overrides and isolates; line separators; lone surrogates.
_UNSAFE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]",
)
_CELL_CHARACTERS = 400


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


def table(columns: Sequence[str], rows: Iterable[Sequence[str | Text]], *, whole: Sequence[str] = ()) -> Table:
    """The columns named in `whole` are never wrapped, so that an id can be copied."""
    heads = (Column(name, no_wrap=name in whole, overflow="fold") for name in columns)
    result = Table(*heads, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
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
        note(record.getMessage(), "yellow")


_NOTES = _Notes(logging.WARNING)


def prepare() -> None:
    """Show the library's warnings, and survive text that the terminal's encoding lacks."""
    logging.getLogger("tiered_memory").addHandler(_NOTES)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
