"""One request: its arguments, and the user whom it is about."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

from starlette.responses import RedirectResponse, Response

from tiered_memory.browse.browser import Browser
from tiered_memory.browse.values import Counts
from tiered_memory.errors import InvalidInput, NotFound
from tiered_memory.inspector.render import link, render
from tiered_memory.inspector.tickets import Tickets
from tiered_memory.inspector.words import NOTICES
from tiered_memory.memory import TieredMemory
from tiered_memory.user import UserMemory


class Visit:
    def __init__(self, memory: TieredMemory, arguments: Mapping[str, str], tickets: Tickets) -> None:
        self.memory = memory
        self.tickets = tickets
        self._arguments = arguments

    def optional(self, name: str) -> str | None:
        return self._arguments.get(name) or None

    def required(self, name: str) -> str:
        if (value := self.optional(name)) is None:
            raise InvalidInput(f"'{name}' is missing or empty, so nothing was done. Go back and give it.")
        return value

    def typed(self, name: str) -> str:
        """A question or a search, given itself or by its ticket."""
        ticket = self.optional("ticket")
        return (self.optional(name) or (self.tickets.text_of(ticket) if ticket else "")).strip()

    def number(self, name: str) -> int | None:
        value = self.optional(name)
        if value is not None and not (value.isascii() and value.isdigit() and len(value) <= 18):
            raise InvalidInput(f"'{name}' is not a place in a list. Start again from the first page.")
        return None if value is None else int(value)

    def choice(self, name: str) -> bool:
        if (value := self.required(name)) not in ("yes", "no"):
            raise InvalidInput(f"'{name}' must be yes or no, so nothing was done.")
        return value == "yes"

    @cached_property
    def user(self) -> UserMemory:
        user = self.memory.user(self.required("user"), via="inspector")
        if not user.exists():
            raise NotFound("Nothing is stored for this user. They may have been erased.")
        return user

    @property
    def browser(self) -> Browser:
        return self.user.browse()

    @cached_property
    def counts(self) -> Counts:
        return self.browser.counts()

    def page(self, template: str, **values: Any) -> Response:
        """A page about the user. Its links, made by `to`, stay with that user."""
        frame: dict[str, Any] = {
            "tenant": self.memory.tenant_id,
            "user_id": self.user.id,
            "to": partial(link, user=self.user.id),
            "counts": self.counts,
            "notice": NOTICES.get(self.optional("done") or ""),
        }
        return render(template, **frame | values)

    def go_to(self, page: str, **arguments: object) -> Response:
        return RedirectResponse(link(page, user=self.user.id, **arguments), status_code=303)
