"""The pages about one thing: a memory, a message, an item, what forgetting it takes, the store's health."""

from starlette.responses import Response

from tiered_memory.browse.values import Record
from tiered_memory.errors import NotFound
from tiered_memory.inspector import calls, pins
from tiered_memory.inspector.render import render
from tiered_memory.inspector.visit import Visit
from tiered_memory.types import Item, Memory

_NEIGHBOURS = 15
_OWN_SOURCES = 30
_OTHERS_SOURCES = 2


def by_id(visit: Visit) -> Response:
    """Whatever a hit or an audit entry names."""
    id = visit.required("id")
    match visit.browser.find([id]).get(id):
        case Memory() as memory:
            return _memory(visit, memory)
        case Record() as record:
            return _message(visit, record)
        case Item() as item:
            return visit.page("item", item=item)
    raise NotFound("This user has no memory with that id. It may have been forgotten, or have expired.")


def message(visit: Visit) -> Response:
    source = (visit.required("session"), visit.required("id"))
    record = visit.browser.find([source]).get(source)
    if not isinstance(record, Record):
        raise NotFound("This user has no such message. It may have been forgotten, or have expired.")
    return _message(visit, record)


def loss(visit: Visit) -> Response:
    """The question before a forget."""
    id = visit.required("id")
    named = visit.browser.find([id]).get(id)
    if named is None:
        raise NotFound("There is nothing to forget: it has been forgotten already, or has expired.")
    loss = visit.browser.would_forget(id, history=goes_with_history(named))
    gone = {each.id for each in loss.destroyed}
    history = visit.user.history(named.key) if isinstance(named, Memory) and named.key else []
    return visit.page(
        "forget",
        named=named,
        loss=loss,
        others=[each for each in loss.destroyed if each.id != id],
        staying=[each for each in history if each.status == "active" and each.id not in gone],
    )


def health(visit: Visit) -> Response:
    return render("health", tenant=visit.memory.tenant_id, health=visit.memory.health())


def _memory(visit: Visit, shown: Memory) -> Response:
    history = [] if shown.key is None else visit.user.history(shown.key)
    if shown.id not in (each.id for each in history):
        history.append(shown)
    place = [each.id for each in history].index(shown.id)
    near = history[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS + 1]
    cited = {each.id: each.sources[-(_OWN_SOURCES if each.id == shown.id else _OTHERS_SOURCES) :] for each in near}
    found = visit.browser.find(source for sources in cited.values() for source in sources)
    return visit.page(
        "memory",
        memory=shown,
        current=next((each for each in history if each.status == "active"), None),
        rivals=[each for each in history if each.status == "pending" and each.id != shown.id],
        timeline=[(each, [found[source] for source in cited[each.id] if source in found]) for each in reversed(near)],
        values=len(history),
        bases=list(visit.browser.find(shown.derived_from[:_OWN_SOURCES]).values()),
        left_out=pins.left_out(visit.user) if shown.pinned else [],
        policy=visit.memory.policy,
    )


def _message(visit: Visit, record: Record) -> Response:
    (call,) = calls.of_records(visit.browser, [record])
    return visit.page("message", record=record, call=call, conversation=visit.browser.conversation(record.session_id))


def goes_with_history(named: object) -> bool:
    """Whoever removes a value that was never true means to keep the one that is."""
    return not (isinstance(named, Memory) and named.status in ("pending", "rejected"))
