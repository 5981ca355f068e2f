"""Short names for questions and searches. A result then has an address for Back, and the history holds no words."""

import secrets
import threading

from tiered_memory.errors import NotFound

_MOST = 1000
_MOST_CHARACTERS = 2**24


class Tickets:
    def __init__(self) -> None:
        self._texts: dict[str, str] = {}
        self._lock = threading.Lock()

    def issue(self, text: str) -> str | None:
        """None for a blank text. The oldest tickets make room."""
        if not text.strip():
            return None
        ticket = secrets.token_urlsafe(9)
        with self._lock:
            while len(self._texts) >= _MOST or sum(map(len, self._texts.values())) > _MOST_CHARACTERS:
                del self._texts[next(iter(self._texts))]
            self._texts[ticket] = text
        return ticket

    def text_of(self, ticket: str) -> str:
        if (text := self._texts.get(ticket)) is None:
            raise NotFound("The inspector no longer has this question or search. Go back and enter it again.")
        return text
