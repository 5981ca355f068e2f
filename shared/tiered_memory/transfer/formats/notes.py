"""Markdown and plain text: each paragraph is a passage."""

import unicodedata
from collections.abc import Iterator
from contextlib import suppress

from tiered_memory.errors import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.language import stamps
from tiered_memory.transfer.entries import Passage, Reading, at_line
from tiered_memory.transfer.formats import front_matter, markdown
from tiered_memory.transfer.formats.front_matter import FrontMatter
from tiered_memory.transfer.source import Source, fault
from tiered_memory.transfer.times import When


def read(
    source: Source, reading: Reading, *, name: str, document: str, saved: When, is_markdown: bool
) -> Iterator[Passage]:
    lines = list(_checked(source))
    front = front_matter.read(lines, reading.times) if is_markdown else FrontMatter("", None, lines, 0)
    stated = front.when or _day_in(name, reading)
    for line, headings, body in markdown.paragraphs(front.lines, title=front.title, is_markdown=is_markdown):
        with at_line(line + front.taken):
            heading = reading.clean(headings)
            text = reading.clean(checks.text("\n".join(filter(None, (heading, body))), "the paragraph"))
        identity = " ".join(unicodedata.normalize("NFC", text).split())  # the same however it is wrapped or saved
        metadata = {"file": name} | ({"heading": heading} if heading else {})
        yield Passage(identity, text, stated or saved, metadata, document, is_dated=stated is not None)


def _checked(source: Source) -> Iterator[str]:
    for number, line in source.lines(checks.MAX_TEXT_BYTES):
        if "\0" in line:
            raise fault(number, "it holds a zero byte, so this is not text. If it is UTF-16, set encoding to that.")
        yield line.rstrip("\x1a").rstrip()


def _day_in(name: str, reading: Reading) -> When:
    """Daily notes, minutes and posts are named so, or filed in folders by year and month."""
    with suppress(InvalidInput):
        if day := stamps.day_in_name(name):
            return reading.times.read(day, 1)
    return None
