"""Walking JSON too large to load. Python's decoder reads the values; this steps over what encloses them.

Event parsers cannot name the line of a fault, and the fast one turns half of a cut emoji into '?' without a word.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from tiered_memory.errors import InvalidInput
from tiered_memory.transfer.entries import LARGEST_RECORD
from tiered_memory.transfer.source import fault

MOST_LEVELS = 64
_SPACE = re.compile(r"[ \t\n\ufeff\x1a\x1e]*")  # with the marks that joined files and JSON sequences leave
_LOOKAHEAD = 64  # more than a number, a word or an escape that the end of the buffer may have cut
_TOO_DEEP = f"it is nested more than the limit of {MOST_LEVELS} levels deep. Flatten it."
_CUT_OFF = "the file ends in the middle of its JSON, so it was cut off. Get a whole copy."
# Data frames write NaN for a missing value.
_DECODER = json.JSONDecoder(parse_constant=lambda _: None)


class Cursor:
    def __init__(self, chunks: Iterator[str]) -> None:
        self._chunks = chunks
        self._text = ""
        self._place = self._counted = self._dropped = self._depth = 0
        self._line = 1

    @property
    def line(self) -> int:
        self._line += self._text.count("\n", self._counted, self._place)
        self._counted = self._place
        return self._line

    @property
    def offset(self) -> int:
        return self._dropped + self._place

    def peek(self) -> str:
        """The first character of what comes next; empty at the end."""
        while True:
            self._place = _SPACE.match(self._text, self._place).end()  # type: ignore[union-attr]
            if self._place < len(self._text) or not self._read_more():
                return self._text[self._place : self._place + 1]

    def ahead(self, size: int) -> str:
        while len(self._text) - self._place < size and self._read_more():
            pass
        return self._text[self._place : self._place + size]

    def value(self) -> Any:
        if not self.peek():
            raise fault(self.line, _CUT_OFF)
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._place)
            except json.JSONDecodeError as error:
                at_end = len(self._text) - error.pos < _LOOKAHEAD or error.msg.startswith("Unterminated")
                if not (at_end and self._read_more()):
                    raise self._broken(error) from None
            except RecursionError:
                raise fault(self.line, _TOO_DEEP) from None
            except ValueError:
                raise fault(self.line, "it holds a number of thousands of digits. Put it in quotes.") from None
            else:
                if len(self._text) - end >= _LOOKAHEAD or not self._read_more():
                    self._place = end
                    return value

    def elements(self) -> Iterator[None]:
        """Stops before each element of an array, which the caller must then read."""
        return self._inside("]")

    def members(self) -> Iterator[str]:
        """Gives each key of an object, whose value the caller must then read."""
        for _ in self._inside("}"):
            self._expect('"', "a key in double quotes")
            key = self.value()
            self._expect(":", "a colon")
            self._place += 1
            yield key

    def _inside(self, closing: str) -> Iterator[None]:
        self._place += 1
        self._depth += 1
        if self._depth > MOST_LEVELS:
            raise fault(self.line, _TOO_DEEP)
        while self.peek() != closing:
            yield
            line = self.line  # in JSON Lines, a record that was left open shows only on the next line
            if self.peek() != closing:
                self._expect(",", f"a comma or {closing}", line)
                self._place += 1
        self._place += 1
        self._depth -= 1

    def _expect(self, character: str, what: str, line: int | None = None) -> None:
        if (found := self.peek()) != character:
            raise fault(line or self.line, f"it is not valid JSON: {what} is missing. Add it." if found else _CUT_OFF)

    def _read_more(self) -> bool:
        """Double what is unread, so that a long value is decoded only a few times."""
        unread, pieces, size = len(self._text) - self._place, [], 0
        if unread > LARGEST_RECORD:
            raise too_large(self.line)
        for chunk in self._chunks:
            pieces.append(chunk)
            if (size := size + len(chunk)) >= min(unread, LARGEST_RECORD - unread):
                break
        if size:
            self._line, self._dropped = self.line, self.offset
            self._text = "".join([self._text[self._place :], *pieces])
            self._place = self._counted = 0
        return size > 0

    def _broken(self, error: json.JSONDecodeError) -> InvalidInput:
        line = self.line + self._text.count("\n", self._place, error.pos)
        if error.msg.startswith("Unterminated") or error.pos >= len(self._text):
            return fault(line, _CUT_OFF)
        if error.msg.startswith("Invalid control"):
            return fault(line, "it is not valid JSON: a string is not closed, or holds a bare line break or tab.")
        return fault(line, f"it is not valid JSON ({error.msg.removesuffix(' at').lower()}). Mend it.")


def too_large(line: int) -> InvalidInput:
    return fault(line, f"what starts here is larger than the limit of {LARGEST_RECORD:,} characters. Split it.")
