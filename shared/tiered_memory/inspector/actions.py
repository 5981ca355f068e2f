"""What the forms do. Each ends in a redirect, so that Back and reloading repeat nothing.

A form that is sent twice fails the second time. The audit trail then tells that what it asks for is done.
"""

import json
from typing import Any

from starlette.responses import Response

from tiered_memory.errors import InvalidInput, NotFound
from tiered_memory.inspector.details import goes_with_history
from tiered_memory.inspector.visit import Visit


def ask(visit: Visit) -> Response:
    ticket = visit.tickets.issue(visit.typed("question"))
    return visit.go_to("user", session=visit.optional("session"), where=visit.optional("where"), ticket=ticket)


def search(visit: Visit) -> Response:
    return visit.go_to("archive", ticket=visit.tickets.issue(visit.typed("query")))


def filter_audit(visit: Visit) -> Response:
    return visit.go_to("audit", **{name: visit.optional(name) for name in ("action", "via", "item")})


def resolve(visit: Visit) -> Response:
    id = visit.required("id")
    accept = visit.choice("accept")
    try:
        visit.user.resolve(id, accept=accept)
    except InvalidInput:
        status = visit.user.get(id).status
        is_done = visit.user.audit(action="accept", item=id, limit=1) if accept else True
        if not is_done or (status == "rejected") == accept:
            raise InvalidInput(f"That value is {status}, not pending, so nothing was changed.") from None
    return visit.go_to("user", done="accepted" if accept else "rejected")


def correct(visit: Visit) -> Response:
    id = visit.required("id")
    text = visit.required("text")
    given = _key_and_value(visit)
    try:
        right = visit.user.correct(id, text, **given)
    except InvalidInput:
        if visit.user.get(id).status != "rejected":
            raise
        corrections = [entry.items for entry in visit.user.audit(action="correct", item=id)]
        successors = [items[1] for items in corrections if len(items) == 2 and items[0] == id]
        if not visit.browser.find(successors):
            raise InvalidInput("That value was rejected, so nothing was changed. Correct the current one.") from None
        return visit.go_to("memory", id=successors[0], done="corrected-before")
    return visit.go_to("memory", id=right.id, done="corrected")


def pin(visit: Visit) -> Response:
    memory = visit.user.pin(visit.required("id"), pinned=visit.choice("pinned"))
    return visit.go_to("memory", id=memory.id, done="pinned" if memory.pinned else "unpinned")


def forget(visit: Visit) -> Response:
    id = visit.required("id")
    try:
        visit.user.forget(id, history=goes_with_history(visit.browser.find([id]).get(id)))
    except NotFound:
        if not visit.user.audit(action="forget", item=id, limit=1):
            raise
    return visit.go_to("user", done="forgotten")


def rename(visit: Visit) -> Response:
    id = visit.required("session")
    if visit.browser.conversation(id) is None:
        raise NotFound("This user has no such conversation. It may have been deleted.")
    visit.user.session(id).update(title=visit.typed("title") or None)
    return visit.go_to("conversation", session=id, done="renamed")


def _key_and_value(visit: Visit) -> dict[str, Any]:
    """What is left blank follows the text."""
    given: dict[str, Any] = {}
    if key := visit.typed("key"):
        given["key"] = key
    if visit.optional("keyless"):
        if key:
            raise InvalidInput("The form has both a key and “No key”, so nothing was changed. Go back and keep one.")
        given["key"] = None
    if value := visit.typed("value"):
        given["value"] = _json_or_text(value)
    return given


def _json_or_text(typed: str) -> Any:
    try:
        return json.loads(typed, parse_constant=str)
    except (ValueError, RecursionError):
        if typed[0] in '[{"':
            raise InvalidInput(
                "The value starts like JSON but is not, so nothing was changed. Mend it, or put it in double quotes."
            ) from None
        return typed
