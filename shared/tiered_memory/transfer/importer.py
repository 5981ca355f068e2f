"""`import_file`: one pass reads and checks the whole file, and a second writes it in batches."""

import codecs
import os
import re
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, get_args

from tiered_memory.errors import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.runtime.scope import Scope
from tiered_memory.text.strings import well_formed
from tiered_memory.transfer import conversations, passages
from tiered_memory.transfer.entries import Passage, Reading, Said
from tiered_memory.transfer.formats import csv_logs, git, json_logs, names, notes
from tiered_memory.transfer.report import TransferReport
from tiered_memory.transfer.snapshot import envelope
from tiered_memory.transfer.source import Source, checked_path, nothing_written
from tiered_memory.transfer.spool import Spool
from tiered_memory.transfer.times import ORDERS, Times
from tiered_memory.types import Role

Progress = Callable[[int, int | None], object]
FORMATS = ("json", "csv", "markdown", "text", "git")
LARGEST_LOG, LARGEST_NOTE = 4 * 2**30, 64 * 2**20
_LOGS = ("json", "csv")
_ALSO_CALLED = dict.fromkeys(("jsonl", "ndjson", "chatgpt", "openai", "langchain", "llamaindex"), "json")
_ALSO_CALLED |= {"tsv": "csv", "md": "markdown", "txt": "text", "rst": "text"}
_JSON_START = re.compile(r'\s*(?:\[\s*){0,3}\{\s*"')
_EXPORT_START = re.compile(rf'\s*\{{\s*"format":\s*"{envelope.FORMAT}"')
_PROGRESS_EVERY = 500


def import_file(
    scope: Scope,
    path: object,
    *,
    format: object,
    session: object,
    encoding: object,
    date_order: object,
    timezone: object,
    roles: object,
    progress: Progress | None,
) -> TransferReport:
    file_path, session_id = checked_path(path), checks.optional_identifier(session, "session")
    reading, chosen, codec = _reading(scope, date_order, timezone, roles), _named_format(format), _codec(encoding)
    if progress is not None and not callable(progress):
        raise InvalidInput("progress must be a function of (done, total), or None.")
    tell = progress or (lambda done, total: None)
    with Spool[Any]() as spool:
        with nothing_written(file_path, "imported"), ExitStack() as stack:
            chosen, entries = _open(stack, file_path, chosen, codec, reading)
            for entry in entries:
                spool.add(entry)
                if spool.count % _PROGRESS_EVERY == 0:
                    tell(spool.count, None)
            reading.times.check_settled()
        is_chat = chosen in _LOGS
        if is_chat:
            steps = conversations.load(scope, spool, reading, well_formed(file_path.stem), session_id)
        else:
            steps = passages.load(scope, spool, reading.times, None if chosen == "git" else file_path)
        done = written = 0
        tell(done, spool.count)
        for handled, new in steps:
            done, written = done + handled, written + new
            tell(done, spool.count)
    counts = {"messages" if is_chat else "memories": written}
    return TransferReport(format=chosen, skipped=done - written, **counts)


def _reading(scope: Scope, date_order: object, timezone: object, roles: object) -> Reading:
    store, roles = scope.store, {} if roles is None else roles
    if date_order is not None and date_order not in ORDERS:
        raise InvalidInput(f"date_order must be one of {', '.join(ORDERS)}.")
    if not isinstance(roles, Mapping) or not all(role in get_args(Role) for role in roles.values()):
        raise InvalidInput("roles must give each speaker the role user, assistant, system or tool.")
    zone = None if timezone is None else checks.zone_of(checks.zone_name(timezone))
    return Reading(
        times=Times(None if date_order is None else str(date_order), zone),
        roles={names.label(str(speaker)): role for speaker, role in roles.items()},
        redact=store.redact if store.policy.redact else None,
        clean=lambda text: store.clean(well_formed(text)),
    )


def _format_called(name: str) -> str | None:
    name = names.plain(name)
    return name if name in FORMATS else _ALSO_CALLED.get(name)


def _named_format(format: object) -> str | None:
    if format is not None and not _format_called(str(format)):
        raise InvalidInput(f"format must be one of {', '.join(FORMATS)}.")
    return None if format is None else _format_called(str(format))


def _codec(encoding: Any) -> str | None:
    try:
        if encoding is not None:
            "".encode(encoding)  # refuses codecs that are not for text, such as zip
        return None if encoding is None else codecs.lookup(encoding).name
    except (LookupError, TypeError, ValueError):
        raise InvalidInput("encoding is unknown. Give a name such as 'utf-8', 'gb18030' or 'cp1252'.") from None


def _open(
    stack: ExitStack, path: Path, format: str | None, encoding: str | None, reading: Reading
) -> tuple[str, Iterator[Said | Passage]]:
    if format == "git" or (format is None and path.is_dir()):
        return "git", git.read(path, reading.clean)
    file = stack.enter_context(path.open("rb"))
    source = Source(file, encoding=encoding)
    if not source.start:
        raise InvalidInput("The file is empty.")
    if _EXPORT_START.match(source.start):
        raise InvalidInput("The file is an export of Tiered Memory. Restore it instead of importing it.")
    format = format or _detected(path, source.start)
    source.limit(LARGEST_LOG if format in _LOGS else LARGEST_NOTE)
    if format in _LOGS:
        return format, (json_logs if format == "json" else csv_logs).read(source, reading)
    status = os.fstat(file.fileno())
    saved = datetime.fromtimestamp(int(status.st_mtime), UTC) if stat.S_ISREG(status.st_mode) else None
    return format, notes.read(source, reading, name=well_formed(path.name), saved=saved, markdown=format == "markdown")


def _detected(path: Path, start: str) -> str:
    named = _format_called(path.suffix)
    if named in ("json", "csv", "markdown"):
        return named
    if _JSON_START.match(start):
        return "json"
    if csv_logs.has_header(start):
        return "csv"
    if named == "text" or not path.suffix:
        return "text"
    raise InvalidInput(f"The file's format is not known. Set format to one of {', '.join(FORMATS)}.")
