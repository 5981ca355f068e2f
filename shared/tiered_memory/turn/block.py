"""The block: goal, profile, summary and cards, admitted line by line while there is room."""

from collections.abc import Iterator
from copy import copy
from typing import Any, NamedTuple

from tiered_memory.short_term.sizes import MESSAGE_OVERHEAD
from tiered_memory.text.block import CLOSING, HEADINGS, OPENING, escaped
from tiered_memory.text.tokens import Counter


class Line(NamedTuple):
    section: str
    text: str
    subject: Any = None
    """The memory, hit or text that it shows."""
    place: tuple[int, ...] = ()
    """Lines are admitted best first, and shown in this order."""
    under: str = ""
    """A heading within the section, shown once above the neighbours that share it."""
    needs: tuple["Line", ...] = ()
    """It is never shown without these, such as an abandoned plan without the final one."""


class _Entry(NamedTuple):
    line: Line
    rendered: str
    tokens: int


class Block:
    def __init__(self, count: Counter) -> None:
        self._count = count
        self._entries: list[_Entry] = []
        self._headings: set[str] = set()
        self._subjects: set[int] = set()
        self._lines: dict[int, Line] = {}
        self.tokens = 0
        # The block may have to travel as a message of its own.
        self.frame_tokens = count(f"{OPENING}\n{CLOSING}\n\n") + MESSAGE_OVERHEAD

    def __len__(self) -> int:
        return len(self._entries)

    def admit(self, line: Line, room: int) -> bool:
        """The line after those that it needs. `room` is for the whole block."""
        if id(line) in self._lines:  # many need the same line, which has needs of its own
            return True
        if not all(self.admit(needed, room) for needed in line.needs):
            return False
        if id(line.subject) in self._subjects:
            self._lines[id(line)] = line
            return True
        new_headings = {HEADINGS[line.section], line.under} - self._headings - {""}
        rendered = f"- {escaped(line.text)}\n"
        tokens = self._count(rendered) + sum(self._count(f"{heading}\n") for heading in new_headings)
        total = (self.tokens or self.frame_tokens) + tokens
        if total > room:
            return False
        self._entries.append(_Entry(line, rendered, tokens))
        self._lines[id(line)] = line
        self._headings |= new_headings
        if line.subject is not None:
            self._subjects.add(id(line.subject))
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

    def within(self, room: int, *, keep: int) -> "Block":
        """A copy without the last admitted lines. The first `keep` stay, whatever the room."""
        block = copy(self)
        block._entries = list(self._entries)
        while block.tokens > room and len(block) > keep:
            over = block.tokens - room
            while over > 0 and len(block) > keep:
                over -= block._entries.pop().tokens
            block.settle(self.tokens)
        return block

    @property
    def text(self) -> str:
        if not self._entries:
            return ""
        sections = (part for section in HEADINGS for part in self._section(section))
        return "".join([f"{OPENING}\n", *sections, CLOSING])

    def subjects(self, *sections: str) -> list[Any]:
        lines = (entry.line for entry in self._entries if entry.line.section in sections)
        return [line.subject for line in lines if line.subject is not None]

    def split(self) -> dict[str, int]:
        tokens = dict.fromkeys(HEADINGS, 0)
        for entry in self._entries:
            tokens[entry.line.section] += entry.tokens
        return tokens | {"frame": self.tokens - sum(tokens.values())}

    def _section(self, section: str) -> Iterator[str]:
        entries = [entry for entry in self._entries if entry.line.section == section]
        if entries:
            yield f"{HEADINGS[section]}\n"
        under = ""
        for line, rendered, _ in sorted(entries, key=lambda entry: entry.line.place):
            if line.under and line.under != under:
                yield f"{escaped(line.under)}\n"
            under = line.under
            yield rendered
