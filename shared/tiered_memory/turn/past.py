"""The cards of a block: what the user, and those who share with them, said before."""

from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import NamedTuple

from tiered_memory.archive.filters import Filters
from tiered_memory.recall import pipeline
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import users
from tiered_memory.storage.users import User
from tiered_memory.turn.block import Line
from tiered_memory.types import Message


class InView(NamedTuple):
    """What the request shows already, and so needs no card."""

    recent: Sequence[Message]
    texts: Sequence[str]
    items: tuple[int, ...]


class Past(NamedTuple):
    lines: list[Line]
    """The best first. Each has its `Hit` as its subject."""
    degraded: list[str]


def lines(
    scope: Scope, user: User | None, question: str, in_view: InView, *, shared: Sequence[Scope], now: int
) -> Past:
    most = scope.store.policy.cards
    found: list[list[Line]] = []
    degraded: list[str] = []
    for source, known in [(scope, user), *((other, users.read(other.sql)) for other in shared)]:
        if known is None:
            continue
        own = source is scope
        filters = Filters(now=now, without_items=in_view.items if own else ())
        recalled = pipeline.recall(
            source,
            known,
            question,
            k=most,
            filters=filters,
            recent=in_view.recent,
            shown=in_view.texts,
            with_lines=True,
        )
        degraded += recalled.degraded
        label = "" if own else f"(shared, from {source.identity.user_id}) "
        found.append([Line("cards", label + card.line, card.hit) for card in recalled.cards])
    # Scores of two users are not comparable, so their cards take turns.
    in_turns = [line for line in chain.from_iterable(zip_longest(*found)) if line]
    return Past(in_turns[:most], degraded)
