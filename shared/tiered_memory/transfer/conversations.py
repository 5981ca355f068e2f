"""Writing imported messages under ids that follow from the file, so that importing it again adds nothing.

How an id is derived must never change: a later release would import the same file a second time.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import chain

from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import conversations as listed
from tiered_memory.storage import messages, sessions
from tiered_memory.storage.columns import key_hash
from tiered_memory.storage.sql import batches
from tiered_memory.storage.write import Write
from tiered_memory.transfer import order
from tiered_memory.transfer.entries import Reading, Said
from tiered_memory.transfer.spool import Spool
from tiered_memory.turn import add
from tiered_memory.types import Message


@dataclass(slots=True)
class _Thread:
    """How far one conversation of the file has come."""

    last_id: str = ""
    at: datetime | None = None
    span: tuple[datetime, datetime] | None = None

    def id_of(self, conversation: str, message: Message, at: datetime | None) -> str:
        """A message at a new time is known by that time, so overlapping logs agree on it.

        Any other is known by all that led to it, so a second "yes" is not taken for the first.
        """
        is_new_time = at is not None and (self.span is None or not self.span[0] <= at <= self.span[1])
        if at is not None:
            self.span = (min(at, self.span[0]), max(at, self.span[1])) if self.span else (at, at)
        said = [message.role, message.content or None, message.name, message.tool_calls, message.tool_call_id]
        before = "" if is_new_time else self.last_id
        self.last_id = key_hash(conversation, before, str(at), json.dumps(said, sort_keys=True))
        return self.last_id


@dataclass(frozen=True)
class _Entry:
    session_id: str
    message: Message
    spare_id: str | None
    """For a message whose id in the file turns out to be another's."""
    is_timed: bool
    conversation: str | int
    is_reply: bool
    is_empty: bool
    is_forwarded: bool


def load(
    scope: Scope, spool: Spool[Said], reading: Reading, file_name: str, session_id: str | None
) -> Iterator[tuple[int, int]]:
    """For each transaction, the number of messages that it handled and the number that it wrote."""
    ids = _conversation_ids(reading, file_name)
    directions = order.directions(spool, reading)
    in_file = order.from_last_to_first(spool) if directions.is_newest_first else chain.from_iterable(spool.batches())
    with Spool[_Entry]() as entries:
        disordered: dict[str | int, list[order.Placed]] = defaultdict(list)
        for entry in _identified(in_file, reading, ids, session_id):
            if entry.conversation in directions.backwards and not directions.is_newest_first:
                at = entry.message.at.timestamp() if entry.message.at else float("-inf")
                disordered[entry.conversation].append(
                    order.Placed(entries.count, at, entry.message.role, entry.message.name, entry.is_reply)
                )
            entries.add(entry)
        for batch in entries.batches(order.places(entries.count, disordered, directions)):
            kept = [entry for entry in batch if not entry.is_empty]
            yield len(batch), scope.write(partial(_write, scope, kept)) if kept else 0
    titles = [
        (id, own.title) for id, own in zip(ids, reading.conversations, strict=True) if own.title and own.last_role
    ]
    for some in batches(titles if session_id is None else ()):
        scope.write_if_known(partial(_name, some))


def _identified(in_file: Iterable[Said], reading: Reading, ids: list[str], session_id: str | None) -> Iterator[_Entry]:
    """Ids follow the file's own order and count its empty messages, however the messages are then sorted."""
    threads = defaultdict[str, _Thread](_Thread)
    for said in in_file:
        place = said.conversation
        message = said.message
        at = reading.times.settled(said.when)
        name = place if isinstance(place, str) else ids[place]
        own = None if isinstance(place, str) else reading.conversations[place]
        thread = threads[name]
        # The file's name is left out, so that a renamed copy is recognised in the same session.
        derived = thread.id_of(name if own is None or own.id else name.removeprefix(ids[0]), message, at)
        thread.at = at or thread.at or reading.times.settled(own.when if own else None)
        yield _Entry(
            session_id or name,
            replace(message, id=message.id or derived, at=thread.at),
            spare_id=message.id and key_hash(message.id, derived),
            is_timed=at is not None,
            conversation=place,
            is_reply=said.is_reply,
            is_empty=said.is_empty,
            is_forwarded=said.is_forwarded,
        )


def _name(titles: Iterable[tuple[str, str]], write: Write) -> None:
    """A title that was set here stays, and a deleted conversation gets none."""
    for session_id, title in titles:
        listed.name_if_unnamed(write, sessions.key_of(session_id), title)


def _conversation_ids(reading: Reading, file_name: str) -> list[str]:
    """Those without an id are called after the file: chats, chats-2, chats-3."""
    ids, unnamed, stem = [], 0, file_name[:400] or "import"
    for conversation in reading.conversations:
        unnamed += bool(conversation.last_role) and not conversation.id
        ids.append(conversation.id or (stem if unnamed < 2 else f"{stem}-{unnamed}"))
    return ids


def _write(scope: Scope, entries: list[_Entry], write: Write) -> int:
    """Hands `add` no id that it knows: it would take the message for an edit, but files number theirs alike."""
    ids = ((entry.session_id, id) for entry in entries for id in (entry.message.id, entry.spare_id) if id)
    known = messages.by_keys(write, (messages.key_of(*source) for source in ids)).values()
    holders = {stored.source: stored.message for stored in known}
    new: dict[str, list[add.Arrival]] = defaultdict(list)
    for entry in entries:
        message = entry.message
        holder = holders.get((entry.session_id, str(message.id)))
        if holder and entry.spare_id and not _is_the_same(holder, entry):
            message = replace(message, id=entry.spare_id)
        if holders.setdefault((entry.session_id, str(message.id)), message) is message:
            new[entry.session_id].append(add.Arrival(message, learn=not entry.is_forwarded))
    return sum(len(add.write_messages(scope, write, session_id, given)) for session_id, given in new.items())


def _is_the_same(holder: Message, entry: _Entry) -> bool:
    message = entry.message
    same_words = messages.fingerprint(holder) == messages.fingerprint(message)
    return same_words and (not entry.is_timed or holder.at == message.at)
