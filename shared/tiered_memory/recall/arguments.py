"""`recall`, with its arguments checked."""

from collections.abc import Iterable

from tiered_memory.archive.filters import Filters
from tiered_memory.archive.metadata import MetadataFilter
from tiered_memory.errors import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.inputs.where import checked_where
from tiered_memory.recall import pipeline
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import users
from tiered_memory.storage.columns import micros
from tiered_memory.types import Hit


def recall(
    scope: Scope, query: str, *, k: int, kinds: object, since: object, until: object, as_of: object, where: object
) -> list[Hit]:
    query, k = checks.text(query, "query", may_be_blank=True), checks.count(k, "k")
    kinds = [kinds] if isinstance(kinds, str) else kinds
    if kinds is not None and not isinstance(kinds, Iterable):
        raise InvalidInput("kinds must be a list of kinds, such as ['message', 'fact'].")
    filters = Filters(
        now=scope.store.now(),
        kinds=None if kinds is None else tuple(checks.identifier(kind, "A kind") for kind in kinds),
        since=_time(since, "since"),
        until=_time(until, "until"),
        as_of=_time(as_of, "as_of"),
        where=MetadataFilter.of(checked_where(where), scope.sql),
    )
    if not k or (user := users.read(scope.sql)) is None:
        return []
    return [card.hit for card in pipeline.recall(scope, user, query, k=k, filters=filters).cards]


def cards(scope: Scope, query: str, *, k: int) -> dict[str, str]:
    query = checks.text(query, "query", may_be_blank=True)
    most = checks.count(k, "k")
    if (user := users.read(scope.sql)) is None:
        return {}
    found = pipeline.recall(scope, user, query, k=most, filters=Filters(now=scope.store.now()), with_lines=True)
    return {card.hit.id: card.line for card in found.cards}


def _time(value: object, what: str) -> int | None:
    return None if value is None else micros(checks.moment(value, what))
