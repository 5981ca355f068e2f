"""One request: its arguments, and the user whom it is about."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

from starlette.responses import RedirectResponse, Response

from tiered_memory.errors import InvalidInput, NotFound
from tiered_memory.inspector.render import link, render
from tiered_memory.memory import TieredMemory
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import browse, users
from tiered_memory.user import UserMemory

NEWEST = 2**62
_NOTICES = {
    "accepted": "The change was accepted.",
    "rejected": "The change was rejected.",
    "corrected": "Corrected. The old wording stays in the history as rejected.",
    "pinned": "Pinned. It is now in every context.",
    "unpinned": "No longer pinned.",
    "forgotten": "Forgotten.",
}


class Visit:
    def __init__(self, memory: TieredMemory, arguments: Mapping[str, str]) -> None:
        self.memory = memory
        self._arguments = arguments

    def optional(self, name: str) -> str | None:
        return self._arguments.get(name) or None

    def required(self, name: str) -> str:
        if (value := self.optional(name)) is None:
            raise InvalidInput(f"'{name}' is missing or empty, so nothing was done. Go back and give it.")
        return value

    def number(self, name: str, default: int) -> int:
        value = self.optional(name)
        if value is not None and not (value.isascii() and value.isdigit() and len(value) <= 18):
            raise InvalidInput(f"'{name}' is not a place in a list. Start again from the first page.")
        return default if value is None else int(value)

    def choice(self, name: str) -> bool:
        if (value := self.required(name)) not in ("yes", "no"):
            raise InvalidInput(f"'{name}' must be yes or no, so nothing was done.")
        return value == "yes"

    def knows(self, user_id: str) -> bool:
        return users.read(self.memory.user(user_id)._scope.sql) is not None

    @cached_property
    def user(self) -> UserMemory:
        if not self.knows(id := self.required("user")):
            raise NotFound("Nothing is stored for this user. They may have been erased.")
        return self.memory.user(id, via="inspector")

    @property
    def scope(self) -> Scope:
        return self.user._scope

    @cached_property
    def now(self) -> int:
        return self.scope.store.now()

    def page(self, template: str, **values: Any) -> Response:
        """A page about the user. Its links, made by `to`, stay with that user."""
        return render(
            template,
            tenant=self.memory._tenant,
            user_id=self.user.id,
            to=partial(link, user=self.user.id),
            counts=browse.counts(self.scope.sql, now=self.now),
            notice=_NOTICES.get(self.optional("done") or ""),
            **values,
        )

    def go_to(self, page: str, **arguments: object) -> Response:
        return RedirectResponse(link(page, user=self.user.id, **arguments), status_code=303)
