"""What this process last sent for each turn that is under way, so that the next request can extend it.

Losing it loses nothing: the opening is then built anew, and the thinking that was signed with the old one is dropped.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tiered_memory.runtime.scope import Scope
from tiered_memory.short_term.turns import Step
from tiered_memory.turn.opening import Opening
from tiered_memory.turn.steps import Request, Room

_MOST_A_SESSION = 32
_BYTES_A_TOKEN = 12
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
    steps: Sequence[Step] = ()
    vouches_for: int = 1
    """How many further replies are sure to have been made from this request: the next, or none."""

    def followed_by(self, steps: Sequence[Step], question: str | None, room: Room, *, is_alike: bool) -> "Sent":
        """`steps` are all of the turn's. `is_alike` says that no process can have sent another opening."""
        goes_on = list(steps[: len(self.steps)]) == list(self.steps)
        request = self.request if goes_on else Request.of(self.request.full_opening)
        added = steps[len(self.steps) :] if goes_on else steps
        for step in added:
            request = request.extended(step, room)
        # Redaction may have changed the question. More than one new reply means that another process sent a request.
        vouches_for = self.vouches_for if goes_on and question == self.question else 0
        replies = sum(step[0].role == "assistant" for step in added)
        is_vouched_for = replies <= vouches_for or (is_alike and vouches_for > 0)
        if not is_vouched_for or question != self.question:
            request = request.unsigned(room.count)
        return Sent(request, self.basis, question, steps, vouches_for=1 if replies else vouches_for)


def begun(opening: Opening, basis: Basis, question: str | None, *, last: Sent | None, is_first: bool) -> Sent:
    """With an opening that was just built. `last` is what was sent for the same turn before.

    `is_first` says that no reply of this turn was made from an opening that this process doesn't know.
    """
    if last and opening.reads_as(last.request.full_opening):
        request = last.request if last.steps else Request.of(opening)
        return replace(last, request=request, basis=basis)
    # If this step was served twice, either request may be the one that the model answers.
    is_sure = is_first and (last is None or bool(last.steps))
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
    request = sent.request
    return _BYTES_A_TURN + _BYTES_A_TOKEN * (request.full_opening.tokens + request.step_tokens)
