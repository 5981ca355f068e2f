"""The block: goal, profile, summary and cards, admitted line by line while there is room."""

from collections.abc import Iterator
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


class Line(NamedTuple):
    section: str
    text: str
    subject: Any = None
    """The memory, hit or text that it shows."""
    place: tuple[int, ...] = ()
    """Lines are admitted best first, and shown in this order."""
    under: str = ""
    """A heading within the section, shown once above the neighbours that share it."""


class _Entry(NamedTuple):
    line: Line
    tokens: int


class Block:
    def __init__(self, count: Counter) -> None:
        self._count = count
        self._entries: list[_Entry] = []
        self._headings: set[str] = set()
        self.tokens = 0
        # The block may have to travel as a message of its own.
        self.frame_tokens = count(f"{OPENING}\n{CLOSING}\n\n") + MESSAGE_OVERHEAD

    def admit(self, line: Line, room: int) -> bool:
        """`room` is for the whole block."""
        new_headings = {_HEADINGS[line.section], line.under} - self._headings - {""}
        tokens = self._count(_rendered(line)) + sum(self._count(f"{heading}\n") for heading in new_headings)
        total = (self.tokens or self.frame_tokens) + tokens
        if total > room:
            return False
        self._entries.append(_Entry(line, tokens))
        self._headings |= new_headings
        self.tokens = total
        return True

    def withdraw(self, subjects: list[Any]) -> None:
        self._entries = [entry for entry in self._entries if entry.line.subject not in subjects]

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
        sections = (part for section in _HEADINGS for part in self._section(section))
        return "".join([f"{OPENING}\n", *sections, CLOSING])

    def subjects(self, *sections: str) -> list[Any]:
        return [line.subject for line, _ in self._entries if line.section in sections and line.subject is not None]

    def split(self) -> dict[str, int]:
        tokens = dict.fromkeys(_HEADINGS, 0)
        for entry in self._entries:
            tokens[entry.line.section] += entry.tokens
        return tokens | {"frame": self.tokens - sum(tokens.values())}

    def _section(self, section: str) -> Iterator[str]:
        lines = sorted((line for line, _ in self._entries if line.section == section), key=lambda line: line.place)
        if lines:
            yield f"{_HEADINGS[section]}\n"
        under = ""
        for line in lines:
            if line.under and line.under != under:
                yield f"{escaped(line.under)}\n"
            under = line.under
            yield _rendered(line)


def _rendered(line: Line) -> str:
    return f"- {escaped(line.text)}\n"
