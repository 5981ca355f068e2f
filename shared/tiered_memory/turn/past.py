"""The cards of a block: what the user, and those who share with them, said before."""

from collections.abc import Mapping, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple, TypeVar

from tiered_memory.archive.filters import Filters
from tiered_memory.archive.metadata import MetadataFilter
from tiered_memory.inputs.where import Where
from tiered_memory.policy.defaults import Default
from tiered_memory.recall import pipeline
from tiered_memory.recall.cards import Card
from tiered_memory.recall.search import Candidates
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import users
from tiered_memory.storage.users import User
from tiered_memory.turn.block import Line
from tiered_memory.types import Message

T = TypeVar("T")


class InView(NamedTuple):
    """What the request shows already, and so needs no card."""

    recent: Sequence[Message]
    texts: Sequence[str]
    items: tuple[int, ...]


class Past(NamedTuple):
    lines: list[Line]
    """The best first. Each has its `Hit` as its subject."""
    degraded: list[str]
    own: Sequence[Line] = ()
    """Those of the lines that nobody shared."""
    searched: Candidates | None = None
    """The user's own archive, with the question's vector."""
    by_chance: bool = False
    """All of the cards may have nothing to do with the question."""
    rows: Mapping[str, int] = {}
    """Where that archive has each of the user's own hits, by id."""


class _Found(NamedTuple):
    card: Card
    sharer: str | None
    """Whose it is, if not the user's own."""

    @property
    def conversation(self) -> tuple[str | None, str | None]:
        """A memory belongs to the conversation in which it was first stated, or to none."""
        sources = self.card.hit.sources
        return self.sharer, sources[0][0] if sources else None


def lines(
    scope: Scope,
    user: User | None,
    question: str,
    in_view: InView,
    *,
    shared: Sequence[Scope],
    where: Where | None,
    now: int,
    room: int,
) -> Past:
    """`room` is the tokens that are left for cards."""
    most = scope.store.policy.cards
    found: list[list[_Found]] = []
    degraded: list[str] = []
    searched = None
    by_chance = True
    for source, known in [(scope, user), *((other, users.read(other.sql)) for other in shared)]:
        if known is None:
            continue
        own = source is scope
        filters = Filters(
            now=now, where=MetadataFilter.of(where, source.sql), without_items=in_view.items if own else ()
        )
        recalled = pipeline.recall(
            source,
            known,
            question,
            k=most,
            filters=filters,
            recent=in_view.recent,
            shown=in_view.texts,
            with_lines=True,
            as_needed=isinstance(most, Default),
            room=room,
        )
        degraded += recalled.degraded
        searched = recalled.searched if own else searched
        by_chance &= recalled.by_chance or not recalled.cards
        found.append([_Found(card, None if own else source.identity.user_id) for card in recalled.cards])
    best = in_turns(found)[:most]
    shown = _in_time_order(best)
    own_lines = [line for line, each in zip(shown, best, strict=True) if each.sharer is None]
    rows = {each.card.hit.id: each.card.number for each in best if each.sharer is None}
    return Past(shown, degraded, own_lines, searched, by_chance, rows)


def in_turns(found: Sequence[Sequence[T]]) -> list[T]:
    """Scores of two users are not comparable, so their hits take turns."""
    return [each for each in chain.from_iterable(zip_longest(*found)) if each is not None]


def _in_time_order(found: Sequence[_Found]) -> list[Line]:
    """Conversations are placed by their latest card, so that the last line is the newest."""
    by_time = sorted(found, key=lambda each: (each.card.hit.at, each.card.number))
    places = {id(each): place for place, each in enumerate(by_time)}
    ends = {each.conversation: place for place, each in enumerate(by_time)}
    conversations = sorted((key for key in ends if key[1] is not None), key=ends.__getitem__)
    headings = {key: f"Conversation {number}:" for number, key in enumerate(conversations, 1)}

    def line(each: _Found) -> Line:
        label = "" if each.sharer is None else f"(shared, from {each.sharer}) "
        place = ends[each.conversation], places[id(each)]
        under = headings.get(each.conversation, "Outside any conversation:") if len(ends) > 1 else ""
        return Line("cards", label + each.card.line, each.card.hit, place, under)

    return [line(each) for each in found]
