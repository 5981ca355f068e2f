"""The last turns of a conversation, kept in the process so that only new messages are read and counted."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from tiered_memory.archive.heads import NEVER
from tiered_memory.providers.parts import dicts_in
from tiered_memory.runtime.scope import Scope
from tiered_memory.short_term import transcript
from tiered_memory.short_term.turns import Turn, turns_of
from tiered_memory.storage import messages, questions
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.storage.sessions import StoredSession
from tiered_memory.storage.sql import Sql

_BYTES_A_MESSAGE = 1500
_MOST_NEW_MESSAGES = 64


class Tail(NamedTuple):
    turns: Sequence[Turn] = ()
    """Newest first."""
    questions: int = 0
    """How many the whole conversation has."""
    is_whole: bool = True
    stamp: int = 0
    version: int = 0

    @property
    def expires_at(self) -> int:
        return min((_measures(turn).expires_at for turn in self.turns), default=NEVER)

    @property
    def size(self) -> int:
        """In bytes, roughly."""
        return sum(_measures(turn).size for turn in self.turns)


class _Measures(NamedTuple):
    size: int = 0
    expires_at: int = NEVER


def first_reads(scope: Scope, sql: Sql, session: str) -> None:
    """What `read` is expected to read."""
    known: Tail | None = scope.store.cache.get(scope.owner, _name(session))
    if known and known.turns:
        _since(sql, session, known, scope.store.now())
    else:
        transcript.first_reads(scope, sql, session)


def read(scope: Scope, session: str, row: StoredSession | None, now: int, *, turns: int) -> Tail:
    """At least so many turns, if there are. `row` is the session's, just read."""
    if row is None or not row.stamp:
        return Tail()
    name = _name(session)
    known: Tail | None = scope.store.cache.get(scope.owner, name)
    if known and (known.version != row.version or known.expires_at <= now):
        known = None
    if known and not known.is_whole and len(known.turns) < turns:
        known = None
    if known and known.stamp == row.stamp:
        return known
    new = _since(scope.sql, session, known, now) if known and known.turns else None
    if known and new is not None:
        tail = _extended(known, new, turns)
    else:
        tail = _read_anew(scope, session, transcript.newest_first(scope, session, row.stamp, now), turns)
    tail = tail._replace(stamp=row.stamp, version=row.version)
    scope.store.cache.put(scope.owner, name, tail, _BYTES_A_MESSAGE + tail.size)
    return tail


def _name(session: str) -> str:
    return f"tail:{session}"


def _since(sql: Sql, session: str, known: Tail, now: int) -> list[StoredMessage] | None:
    """The messages that follow the known ones, newest first. None if they are too many, or don't follow on."""
    last = known.turns[0].stored[-1]
    read = messages.of_session(sql, session, start=last.item, now=now, limit=_MOST_NEW_MESSAGES, cleared_too=False)
    if not 0 < len(read) < _MOST_NEW_MESSAGES:
        return None
    first, *new = read
    # After a fail-over, another message may have the number of one that was lost.
    follows_on = (first.item, first.message.id, first.at) == (last.item, last.message.id, last.at)
    return new[::-1] if follows_on else None


def _extended(known: Tail, new: Sequence[StoredMessage], wanted: int) -> Tail:
    added, earlier = list(turns_of(new)), list(known.turns)
    if added and added[-1].question is None:
        earlier[0] = _joined(earlier[0], added.pop())
    turns = [*added, *earlier]
    asked = sum(turn.question is not None for turn in added)
    return Tail(turns[:wanted], known.questions + asked, known.is_whole and len(turns) <= wanted)


def _read_anew(scope: Scope, session: str, newest_first: Iterator[StoredMessage], wanted: int) -> Tail:
    turns = list(islice(turns_of(newest_first), wanted))
    if len(turns) < wanted:
        return Tail(turns, sum(turn.question is not None for turn in turns))
    return Tail(turns, questions.count(scope.sql, session, up_to=turns[0].stored[-1].item), is_whole=False)


def _joined(turn: Turn, rest: Turn) -> Turn:
    before, added = _measures(turn), _measures(rest)
    measures = _Measures(before.size + added.size, min(before.expires_at, added.expires_at))
    return Turn([*turn.stored, *rest.stored], {_Measures: measures})


def _measures(turn: Turn) -> _Measures:
    if _Measures not in turn.memo:
        expiries = (stored.expires_at for stored in turn.stored if stored.expires_at is not None)
        turn.memo[_Measures] = _Measures(sum(map(_size, turn.stored)), min(expiries, default=NEVER))
    measures: _Measures = turn.memo[_Measures]
    return measures


def _size(stored: StoredMessage) -> int:
    values = (value for each in dicts_in(vars(stored.message)) for value in each.values())
    return _BYTES_A_MESSAGE + 2 * sum(len(value) for value in values if isinstance(value, str))
