"""The pages about one thing: a memory, a message, the store's health."""

from collections.abc import Iterable
from contextlib import suppress

from starlette.responses import Response

from tiered_memory.errors import NotFound
from tiered_memory.inspector.render import render
from tiered_memory.inspector.visit import Visit
from tiered_memory.storage import messages
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.types import Memory, Source

_NEIGHBOURS = 15
_OWN_SOURCES, _OTHERS_SOURCES = 30, 2


def memory(visit: Visit) -> Response:
    shown = visit.user.get(visit.required("id"))
    history = [] if shown.key is None else visit.user.history(shown.key)
    if shown.id not in (each.id for each in history):
        history.append(shown)
    place = [each.id for each in history].index(shown.id)
    near = history[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS + 1]
    cited = {each.id: each.sources[-(_OWN_SOURCES if each.id == shown.id else _OTHERS_SOURCES) :] for each in near}
    found = _messages(visit, (source for sources in cited.values() for source in sources))
    return visit.page(
        "memory",
        memory=shown,
        timeline=[(each, [found[source] for source in cited[each.id] if source in found]) for each in reversed(near)],
        values=len(history),
        bases=_existing(visit, shown.derived_from[:_OWN_SOURCES]),
    )


def message(visit: Visit) -> Response:
    source = visit.required("session"), visit.required("id")
    if (stored := _messages(visit, [source]).get(source)) is None:
        raise NotFound("This user has no such message. It may have been forgotten, or have expired.")
    return visit.page("message", stored=stored, hit_id=messages.hit_id(visit.scope.owner, stored.key))


def health(visit: Visit) -> Response:
    return render("health", health=visit.memory.health())


def _messages(visit: Visit, sources: Iterable[Source]) -> dict[Source, StoredMessage]:
    found = messages.by_keys(visit.scope.sql, {messages.key_of(*source) for source in sources}).values()
    return {stored.source: stored for stored in found if stored.expires_at is None or stored.expires_at > visit.now}


def _existing(visit: Visit, ids: Iterable[str]) -> list[Memory]:
    found = []
    for id in ids:
        with suppress(NotFound):
            found.append(visit.user.get(id))
    return found
