"""`sync`: making the transcript follow a history that a client sends whole."""

from collections.abc import Sequence
from dataclasses import replace

from tiered_memory.runtime.scope import Scope
from tiered_memory.short_term import working_memory
from tiered_memory.short_term.alignment import Line, align
from tiered_memory.storage import messages, sessions, tombstones
from tiered_memory.storage.write import Write
from tiered_memory.turn.add import write_messages
from tiered_memory.types import Message


def sync(scope: Scope, session_id: str, history: Sequence[Message], *, learn: bool) -> list[Message]:
    return scope.write(lambda write: _sync(scope, write, session_id, history, learn=learn)) if history else []


def _sync(scope: Scope, write: Write, session_id: str, history: Sequence[Message], *, learn: bool) -> list[Message]:
    session = sessions.key_of(session_id)
    rows, stones = messages.outline(write, session), tombstones.of_session(write, session)
    places = {row.item: Line(row.key, row.role, row.fingerprint, row.tool_step) for row in rows if not row.cleared}
    places |= {stone.item: Line(stone.key, "", stone.mark or 0, forgotten=True) for stone in stones if stone.item}
    items = sorted(places)
    lines = [_line(session_id, message) for message in history]
    cleared = {row.key for row in rows if row.cleared}
    sent = [(message, line) for message, line in zip(history, lines, strict=True) if line.key not in cleared]
    kept, known = align([places[item] for item in items], [line for _, line in sent])
    contradicted = [places[item] for item in items[kept:]]
    if sent and any(not line.forgotten for line in contradicted):
        working_memory.rewind(scope.store, write, session_id, start=items[kept])
    stored_keys = {row.key for row in rows}
    # A message that was rewound or cleared, and now comes again, has taught all that it has to teach.
    taught = {row.fingerprint for row in rows if row.cleared} | {line.fingerprint for line in contradicted}
    forgotten = {line.fingerprint for line in contradicted if line.forgotten}
    to_write = [(message, True) for message, line in sent[:known] if line.key in stored_keys]  # they may be edits
    for place, (message, line) in enumerate(sent[known:], start=known + 1):
        if tombstones.mark_of(line.fingerprint) not in forgotten or place == len(sent):
            rewound = line.key in stored_keys
            to_write.append((replace(message, id=None) if rewound else message, line.fingerprint not in taught))
    return write_messages(scope, write, session_id, [(message, learn and new) for message, new in to_write])


def _line(session_id: str, message: Message) -> Line:
    key = None if message.id is None else messages.key_of(session_id, message.id)
    return Line(key, message.role, messages.fingerprint(message), messages.is_tool_step(message))
