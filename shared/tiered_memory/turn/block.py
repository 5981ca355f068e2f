"""The block: goal, profile, summary and cards, admitted line by line while there is room."""

from typing import Any, NamedTuple

from tiered_memory.short_term.turns import MESSAGE_OVERHEAD
from tiered_memory.text.block import CLOSING, OPENING, escaped
from tiered_memory.text.tokens import Counter

_HEADINGS = {
    "goal": "Goal:",
    "pinned": "The user asked you to keep in mind:",
    "profile": "About the user:",
    "summary": "Earlier in this conversation:",
    "cards": "From the past:",
}


class _Entry(NamedTuple):
    section: str
    line: str
    tokens: int
    subject: Any


class Block:
    def __init__(self, count: Counter) -> None:
        self._count = count
        self._entries: list[_Entry] = []
        self._sections: set[str] = set()
        self.tokens = 0
        # The block may have to travel as a message of its own.
        self.frame_tokens = count(f"{OPENING}\n{CLOSING}\n\n") + MESSAGE_OVERHEAD

    def admit(self, section: str, text: str, room: int, subject: Any = None) -> bool:
        """`room` is for the whole block."""
        line = f"- {escaped(text)}\n"
        tokens = self._count(line) + (0 if section in self._sections else self._count(f"{_HEADINGS[section]}\n"))
        total = (self.tokens or self.frame_tokens) + tokens
        if total > room:
            return False
        self._entries.append(_Entry(section, line, tokens, subject))
        self._sections.add(section)
        self.tokens = total
        return True

    def withdraw(self, subjects: list[Any]) -> None:
        self._entries = [entry for entry in self._entries if entry.subject not in subjects]

    def settle(self, room: int) -> None:
        """Count the whole, since a tokenizer need not add up, and drop the last admitted until it fits."""
        while True:
            self.tokens = self._count(f"{self.text}\n\n") + MESSAGE_OVERHEAD if self._entries else 0
            if self.tokens <= room or not self._entries:
                return
            self._entries.pop()

    @property
    def text(self) -> str:
        if not self._entries:
            return ""
        parts = [f"{OPENING}\n"]
        for section, heading in _HEADINGS.items():
            if lines := [entry.line for entry in self._entries if entry.section == section]:
                parts += [f"{heading}\n", *lines]
        return "".join([*parts, CLOSING])

    def subjects(self, *sections: str) -> list[Any]:
        return [entry.subject for entry in self._entries if entry.section in sections and entry.subject is not None]

    def split(self) -> dict[str, int]:
        tokens = dict.fromkeys(_HEADINGS, 0)
        for entry in self._entries:
            tokens[entry.section] += entry.tokens
        return tokens | {"frame": self.tokens - sum(tokens.values())}
