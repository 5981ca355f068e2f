"""What this process last sent for each turn that is under way, so that the next request can extend it.

Losing it loses nothing: the opening is then built anew, and the thinking that was signed with the old one is dropped.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tiered_memory.runtime.scope import Scope
from tiered_memory.short_term.turns import Step, steps_of
from tiered_memory.turn.opening import Opening
from tiered_memory.turn.steps import Request, Room
from tiered_memory.types import Message

_MOST_A_SESSION = 32
_BYTES_A_TOKEN = 12
_BYTES_A_REPLY = 2000
_BYTES_A_TURN = 4000


class Key(NamedTuple):
    position: int | str
    question: str
    options: Hashable


class Basis(NamedTuple):
    """What an opening was built from."""

    stamps: tuple[int | None, ...]
    """One for each user and session. It changes when text is forgotten, cleared or edited there."""
    expires_at: int

    def holds(self, stamps: Sequence[int | None], now: int) -> bool:
        """Nothing is quoted from a user or session that did not exist yet."""
        unchanged = all(then in (None, current) for then, current in zip(self.stamps, stamps, strict=True))
        return unchanged and now < self.expires_at


@dataclass(frozen=True)
class Sent:
    request: Request
    basis: Basis
    question: str | None
    replies: Sequence[Message] = ()
    """All that had followed the question."""
    vouches_for: int = 1
    """How many further replies are sure to have been made from this request: the next, or none."""

    def followed_by(self, replies: Sequence[Message], question: str | None, room: Room, *, is_alike: bool) -> "Sent":
        """`replies` are all of the turn's. `is_alike` says that no process can have sent another opening."""
        added = self._steps_added(replies)
        request = self.request
        # Redaction may have changed the question.
        vouches_for = self.vouches_for if question == self.question else 0
        if added is None:
            request, added, vouches_for = Request.of(request.full_opening), list(steps_of(replies, running=True)), 0
        for step in added:
            request = request.extended(step, room)
        # More than one new reply means that another process has sent a request in between.
        made = sum(step[0].role == "assistant" for step in added)
        is_vouched_for = made <= vouches_for or (is_alike and vouches_for > 0)
        if not is_vouched_for or question != self.question:
            request = request.unsigned(room.count)
        return Sent(request, self.basis, question, list(replies), vouches_for=1 if made else vouches_for)

    def _steps_added(self, replies: Sequence[Message]) -> list[Step] | None:
        """None if those that were sent have changed. Only the assistant's last can still have been waiting."""
        if list(replies[: len(self.replies)]) != list(self.replies):
            return None
        places = reversed(range(len(self.replies)))
        start = next((place for place in places if self.replies[place].role == "assistant"), 0)
        before = list(steps_of(self.replies[start:], running=True))
        now = list(steps_of(replies[start:], running=True))
        return now[len(before) :] if now[: len(before)] == before else None


def begun(opening: Opening, basis: Basis, question: str | None, *, last: Sent | None, is_first: bool) -> Sent:
    """With an opening that was just built. `last` is what was sent for the same turn before.

    `is_first` says that no reply of this turn was made from an opening that this process doesn't know.
    """
    if last and opening.reads_as(last.request.full_opening):
        request = last.request if last.replies else Request.of(opening)
        return replace(last, request=request, basis=basis)
    # If this step was served twice, either request may be the one that the model answers.
    is_sure = is_first and (last is None or bool(last.replies))
    return Sent(Request.of(opening), basis, question, vouches_for=int(is_sure))


def last_sent(scope: Scope, session: str, key: Key) -> Sent | None:
    return _all_sent(scope, session).get(key)


def keep(scope: Scope, session: str, key: Key, sent: Sent, *, latest_position: int) -> None:
    """Turns before the latest stored one have ended. Parallel turns share the dict, so it is changed in place."""
    turns = _all_sent(scope, session)
    turns[key] = sent
    others = [other for other in turns.copy() if other != key]
    ended = [other for other in others if isinstance(other.position, int) and other.position < latest_position]
    for other in ended or others[:-_MOST_A_SESSION]:
        turns.pop(other, None)
    scope.store.cache.put(scope.owner, f"sent:{session}", turns, sum(map(_size, turns.copy().values())))


def _all_sent(scope: Scope, session: str) -> dict[Key, Sent]:
    turns: dict[Key, Sent] | None = scope.store.cache.get(scope.owner, f"sent:{session}")
    if turns is None:
        turns = {}
        scope.store.cache.put(scope.owner, f"sent:{session}", turns, _BYTES_A_TURN)
    return turns


def _size(sent: Sent) -> int:
    tokens = sent.request.full_opening.tokens + sent.request.step_tokens
    return _BYTES_A_TURN + _BYTES_A_REPLY * len(sent.replies) + _BYTES_A_TOKEN * tokens
