"""`import`, `export` and `restore`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from tiered_memory.cli import terminal
from tiered_memory.cli.background import finish_work
from tiered_memory.cli.store import MODELS, JsonOption, UserOption, YesOption, open_memory, open_user
from tiered_memory.errors import InvalidInput, NotFound
from tiered_memory.transfer.report import KNOWN, TransferReport
from tiered_memory.user import UserMemory

NoWaitOption = Annotated[bool, typer.Option("--no-wait", help="Leave embedding and learning to a worker.")]
_SPELLINGS = {"date_order": "--date-order ORDER", "roles": "--role NAME=ROLE"}


def import_files(
    context: typer.Context,
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH...", help="Files, folders of notes, or git repositories.")
    ],
    user: UserOption,
    format: Annotated[
        str | None,
        typer.Option(
            "--format", metavar="NAME", help="json, csv, chat, markdown, text, notes or git. Default: detected."
        ),
    ] = None,
    session: Annotated[
        str | None, typer.Option("--session", metavar="ID", help="Put all messages into this conversation.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option("--encoding", metavar="NAME", help="Such as gbk or cp1252. Default: detected.")
    ] = None,
    date_order: Annotated[
        str | None, typer.Option("--date-order", metavar="ORDER", help="dmy, mdy or ymd, for dates like 03/04/25.")
    ] = None,
    timezone: Annotated[
        str | None,
        typer.Option("--timezone", metavar="ZONE", help="The user's zone, and that of times which name none."),
    ] = None,
    role: Annotated[
        list[str] | None,
        typer.Option("--role", metavar="NAME=ROLE", help="A speaker's role, as in Ana=user. Repeatable."),
    ] = None,
    no_wait: NoWaitOption = False,
    as_json: JsonOption = False,
) -> None:
    """Bring in conversations, memories, notes or a git history.

    It is harmless to repeat, and goes on where an interrupted import stopped.
    """
    _require(paths)
    reading = {"format": format, "encoding": encoding, "date_order": date_order, "timezone": timezone}
    options: dict[str, Any] = {**reading, "session": session, "roles": _roles(role or ())}
    with open_memory(context, create=True) as memory:
        person = memory.user(user, timezone=timezone, via="cli")
        with _finished_afterwards(person, no_wait=no_wait):
            for path in paths:
                with _importing(path) as progress:
                    report = person.import_file(path, **options, progress=progress)
                _show(report, path, "Imported {} from {}", as_json=as_json)


def export(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(metavar="PATH", help="The file to write.")],
    user: UserOption,
    as_json: JsonOption = False,
) -> None:
    """Write everything of a user to one file."""
    with open_user(context, user, without=MODELS) as person:
        if not person.exists():
            raise NotFound("Nothing is stored for this user, so no file was written. Check --user and --tenant.")
        _show(person.export(path), path, "Exported {} to {}", as_json=as_json)


def restore(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A file that `export` wrote.")],
    user: UserOption,
    replace: Annotated[
        bool, typer.Option("--replace", help="Roll the user back to the file, destroying all else.")
    ] = False,
    yes: YesOption = False,
    no_wait: NoWaitOption = False,
    as_json: JsonOption = False,
) -> None:
    """Merge an exported file into a user, or roll back to it."""
    _require([path])
    with open_memory(context, create=True) as memory:
        person = memory.user(user, via="cli")
        if replace and not yes and person.exists():
            terminal.confirm(f"Replace everything of {user!r} with {path}?")
        with terminal.working("Restoring"):
            report = person.restore(path, replace=replace)
        _show(report, path, "Restored {} from {}", as_json=as_json)
        if not no_wait:
            finish_work(person)


def _require(paths: Sequence[Path]) -> None:
    """Checked before the store is opened, which would create it."""
    for path in paths:
        try:
            path.stat()
        except OSError as error:
            raise InvalidInput(f"Cannot read {path}: {error.strerror}. Nothing was written. Check the path.") from None


def _roles(pairs: Sequence[str]) -> dict[str, str] | None:
    parts = [pair.rpartition("=") for pair in pairs]
    if not all(name and role for name, _, role in parts):
        raise InvalidInput("--role is not a pair. Write it like --role Ana=user --role Support=assistant.")
    return {name: role for name, _, role in parts} or None


@contextmanager
def _finished_afterwards(user: UserMemory, *, no_wait: bool) -> Iterator[None]:
    """Also after a file was refused, for the sake of those before it."""
    refusal = None
    try:
        yield
    except InvalidInput as error:
        refusal = error
    if not no_wait:
        finish_work(user)
    if refusal:
        raise refusal


@contextmanager
def _importing(path: Path) -> Iterator[Callable[[int, int | None], None]]:
    name = terminal.one_line(path.name, 30)
    try:
        with terminal.progress(f"Checking {name}") as advance:
            yield lambda done, total: advance(f"{'Checking' if total is None else 'Importing'} {name}", done, total)
    except InvalidInput as error:
        hints = [f"For {option}, pass {flag}." for option, flag in _SPELLINGS.items() if option in str(error)]
        raise InvalidInput(" ".join([f"{path}: {error}", *hints])) from None


def _show(report: TransferReport, path: Path, sentence: str, *, as_json: bool) -> None:
    if as_json:
        fields = asdict(report)
        if report.reasons.keys() <= {KNOWN}:
            del fields["reasons"]
        if not report.items:
            del fields["items"]
        terminal.print_json({"path": str(path), **fields})
        return
    counts = [
        (report.messages, "message", "messages"),
        (report.memories, "memory", "memories"),
        (report.items, "item", "items"),
    ]
    written = " and ".join(terminal.counted(*count) for count in counts if count[0]) or "nothing"
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in report.reasons.items())
    skipped = f"; skipped {reasons}" if reasons else ""
    terminal.say(f"{sentence.format(written, path)}{skipped}.")
