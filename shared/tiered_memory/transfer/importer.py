"""`import_file`: one pass reads and checks the whole file, and a second writes it in batches."""

import codecs
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any, get_args

from tiered_memory.errors import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.language import labels
from tiered_memory.language.stamps import ORDERS
from tiered_memory.runtime.scope import Scope
from tiered_memory.text.strings import well_formed
from tiered_memory.transfer import conversations, passages, remembered
from tiered_memory.transfer.entries import EXPIRED, NO_TEXT, Passage, Reading, Remembered, Said
from tiered_memory.transfer.opening import FORMATS, format_called, open_path
from tiered_memory.transfer.report import TransferReport
from tiered_memory.transfer.source import checked_path, fault, nothing_written
from tiered_memory.transfer.spool import Spool
from tiered_memory.transfer.times import Times
from tiered_memory.types import Role

Progress = Callable[[int, int | None], object]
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
    file_path = checked_path(path)
    session_id = checks.optional_identifier(session, "session")
    reading = _reading(scope, date_order, timezone, roles)
    named_format = _named_format(format)
    codec = _codec(encoding)
    if progress is not None and not callable(progress):
        raise InvalidInput("progress must be a function of (done, total), or None.")
    tell = progress or (lambda done, total: None)
    with Spool[Any]() as said, Spool[Any]() as paragraphs, Spool[Any]() as facts:
        spools = {Said: said, Passage: paragraphs, Remembered: facts}
        total = 0
        with nothing_written(file_path, "imported"), ExitStack() as stack:
            chosen, entries = open_path(stack, file_path, named_format, codec, reading)
            for total, entry in enumerate(entries, 1):
                spools[type(entry)].add(entry)
                if isinstance(entry, Said) and entry.is_empty:
                    reading.skipped[NO_TEXT] += 1
                if total % _PROGRESS_EVERY == 0:
                    tell(total, None)
            _check_whole(reading, total)
        loads = [
            ("messages", conversations.load(scope, said, reading, well_formed(file_path.stem), session_id)),
            ("memories", passages.load(scope, paragraphs, reading)),
            ("memories", remembered.load(scope, facts, reading)),
        ]
        done = 0
        written = {"messages": 0, "memories": 0}
        tell(done, total)
        for what, steps in loads:
            for handled, new in steps:
                done += handled
                written[what] += new
                tell(done, total)
    known = total - reading.skipped[NO_TEXT] - reading.skipped[EXPIRED] - sum(written.values())
    reasons = dict(+reading.skipped)
    return TransferReport(format=chosen, skipped=known + sum(reasons.values()), reasons=reasons, **written)


def _check_whole(reading: Reading, entries: int) -> None:
    """What only the end of the file can show."""
    reading.times.check_settled()
    has_no_text = entries == reading.skipped[NO_TEXT]
    if reading.first_untold_line and (reading.type_names_speakers or has_no_text):
        raise fault(
            reading.first_untold_line,
            "its role is not user, assistant, system or tool. If its type says who speaks, set roles to say who is "
            "who, such as Ana=user and note=system. Otherwise give it a role.",
        )
    if has_no_text and reading.skipped.total() and not reading.is_known_format:
        raise fault(
            reading.first_skipped_line or 1,
            "it is not a message with words in it, and no record has any text. "
            "Call the speaker's field role, and the one that holds the words content.",
        )


def _reading(scope: Scope, date_order: object, timezone: object, roles: object) -> Reading:
    store, roles = scope.store, {} if roles is None else roles
    if date_order is not None and date_order not in ORDERS:
        raise InvalidInput(f"date_order must be one of {', '.join(ORDERS)}.")
    if not isinstance(roles, Mapping) or not all(role in get_args(Role) for role in roles.values()):
        raise InvalidInput("roles must give each speaker the role user, assistant, system or tool.")
    zone = None if timezone is None else checks.zone_of(checks.zone_name(timezone))
    return Reading(
        times=Times(None if date_order is None else str(date_order), zone),
        roles={labels.label(str(speaker)): role for speaker, role in roles.items()},
        redact=store.redact if store.policy.redact else None,
        clean=lambda text: store.clean(well_formed(text)),
    )


def _named_format(format: object) -> str | None:
    if format is not None and not format_called(str(format)):
        raise InvalidInput(f"format must be one of {', '.join(FORMATS)}.")
    return None if format is None else format_called(str(format))


def _codec(encoding: Any) -> str | None:
    try:
        if encoding is not None:
            "".encode(encoding)  # refuses codecs that are not for text, such as zip
        return None if encoding is None else codecs.lookup(encoding).name
    except (LookupError, TypeError, ValueError):
        raise InvalidInput("encoding is unknown. Give a name such as 'utf-8', 'gb18030' or 'cp1252'.") from None
