"""A note's paragraphs, each under the headings that lead to it.

Where a paragraph begins and ends must not change: a passage's id follows from its words.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from markdown_it import MarkdownIt

LONGEST_HEADING = 200
_LONGEST_PASSAGE = 20_000  # a file with no blank lines is cut at a line's end
_SHORTEST_UNDERLINE = 3
_CODE_INDENT = " " * 4
_WIDE_SPACE_AFTER_HASHES = re.compile(r"^( *#+)\u3000", re.MULTILINE)
# Lists and quotes stay whole, as the text that they are.
_MARKDOWN = MarkdownIt("zero").enable(["fence", "heading", "lheading", "hr"]).disable(["inline", "text_join"])
_PLAIN_TEXT = MarkdownIt("zero").enable(["lheading", "hr"]).disable(["inline", "text_join"])


class Paragraph(NamedTuple):
    line: int
    headings: str
    body: str


class _Heading(NamedTuple):
    level: int
    title: str


class _Layout(NamedTuple):
    """Lines are counted from 0."""

    headings: dict[int, _Heading]
    fenced: set[int]
    rules: set[int]


def paragraphs(lines: Sequence[str], *, title: str, is_markdown: bool) -> Iterator[Paragraph]:
    layout = _layout(lines, _MARKDOWN if is_markdown else _PLAIN_TEXT)
    outline = _Outline(title)
    for place, line in enumerate(lines):
        if outline.size > _LONGEST_PASSAGE:
            yield from outline.end_paragraph()
        if place in layout.headings:
            yield from outline.end_paragraph()
            yield from outline.enter(place + 1, layout.headings[place])
        elif place in layout.fenced or (line and place not in layout.rules):
            outline.add(place + 1, line)
        elif not outline.ends_in_lead_in:
            yield from outline.end_paragraph()
    yield from outline.end_paragraph()
    yield from outline.enter(0, _Heading(0, ""))


def _layout(lines: Sequence[str], parser: MarkdownIt) -> _Layout:
    layout = _Layout({}, set(), set())
    tokens = parser.parse(_WIDE_SPACE_AFTER_HASHES.sub(r"\1 ", "\n".join(lines)))
    for index, token in enumerate(tokens):
        start, stop = token.map or (0, 0)
        if token.type == "fence":
            layout.fenced.update(range(start, stop))
        elif token.type == "hr" and not lines[start].startswith(_CODE_INDENT):
            layout.rules.add(start)
        elif token.type == "heading_open":
            title = tokens[index + 1].content
            last = lines[stop - 1]
            is_underlined = stop - start > 1
            if last.startswith(_CODE_INDENT) or (is_underlined and len(last.strip()) < _SHORTEST_UNDERLINE):
                continue
            is_title = bool(title) and "\n" not in title and len(lines[start]) <= LONGEST_HEADING
            if is_title:
                layout.headings[start] = _Heading(int(token.tag[1]), title)
            if is_underlined and (is_title or token.markup == "-"):
                layout.rules.add(stop - 1)
    return layout


class _Outline:
    def __init__(self, title: str) -> None:
        self._headings = {0: title[:LONGEST_HEADING]} if title else {}
        self._bare_since = 0
        """The line of the latest heading, while nothing stands under it."""
        self._lines: list[str] = []
        self._first = 0
        self.size = 0

    @property
    def ends_in_lead_in(self) -> bool:
        """A lead-in stays with what follows."""
        return bool(self._lines) and self._lines[-1].endswith((":", "："))

    def add(self, number: int, line: str) -> None:
        self._first = self._first if self._lines else number
        self._lines.append(line)
        self.size += len(line) + 1

    def end_paragraph(self) -> Iterator[Paragraph]:
        if text := "\n".join(self._lines).strip("\n"):
            yield Paragraph(self._first, self._path(), text)
            self._bare_since = 0
        self._lines = []
        self.size = 0

    def enter(self, number: int, heading: _Heading) -> Iterator[Paragraph]:
        if self._bare_since and heading.level <= max(
            self._headings
        ):  # it is about to go, and may be all that was noted
            yield Paragraph(self._bare_since, self._path(), "")
        self._headings = {level: title for level, title in self._headings.items() if level < heading.level}
        self._headings[heading.level] = heading.title
        self._bare_since = number

    def _path(self) -> str:
        return " > ".join(dict.fromkeys(self._headings.values()))
