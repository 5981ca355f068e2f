"""Markdown and plain text: each paragraph is a passage, under the headings that lead to it."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from tiered_memory.inputs import checks
from tiered_memory.transfer.entries import Passage, Reading, at_line
from tiered_memory.transfer.source import Source, fault
from tiered_memory.transfer.times import When

Line = tuple[int, str]
_LONGEST_PASSAGE = 20_000  # a file with no blank lines is cut at a line's end
_LONGEST_HEADING = 200
_FRONT_MATTER_WITHIN = 100
_HEADING = re.compile(r" {0,3}(#{1,6})[ \t\u3000]+(\S.*)")
_UNDERLINE = re.compile(r" {0,3}(?:={3,}|-{3,})")
_RULE = re.compile(r" {0,3}(?:[-*_] ?){3,80}")
_FENCE = re.compile(r"[ \t]{0,8}(`{3,}|~{3,})[^`]*")
_SETTING = re.compile(r"([\w-]{1,40}):(.*)")


def read(source: Source, reading: Reading, *, name: str, saved: When, markdown: bool) -> Iterator[Passage]:
    lines: Iterable[Line] = _checked(source)
    settings: dict[str, Line] = {}
    if markdown:
        settings, lines = _front_matter(iter(lines))
    if dated := settings.get("date"):
        with at_line(dated[0]):
            saved = reading.times.read(dated[1], dated[0])
    outline = _Outline(settings["title"][1] if "title" in settings else "")
    for line, heading, body in outline.paragraphs(lines, markdown=markdown):
        with at_line(line):
            heading = reading.clean(heading)
            text = reading.clean(checks.text("\n".join(filter(None, (heading, body))), "the paragraph"))
        identity = " ".join(unicodedata.normalize("NFC", text).split())  # the same however it is wrapped or saved
        yield Passage(identity, text, saved, {"file": name} | ({"heading": heading} if heading else {}))


def _checked(source: Source) -> Iterator[Line]:
    for number, line in source.lines(checks.MAX_TEXT_BYTES):
        if "\0" in line:
            raise fault(number, "it holds a zero byte, so this is not text. If it is UTF-16, set encoding to that.")
        yield number, line.rstrip("\x1a").rstrip()


def _front_matter(lines: Iterator[Line]) -> tuple[dict[str, Line], Iterable[Line]]:
    """The title and the date in a leading YAML block. Its other lines stay, as a paragraph."""
    start = list(islice(lines, _FRONT_MATTER_WITHIN))
    texts = [text for _, text in start]
    first = next((place for place, text in enumerate(texts) if text), 0)
    if texts[first : first + 1] != ["---"] or "---" not in texts[first + 1 :] or not _SETTING.match(texts[first + 1]):
        return {}, chain(start, lines)
    end, settings, others = texts.index("---", first + 1), {}, []
    for number, text in start[first + 1 : end]:
        if (found := _SETTING.match(text)) and found[1].lower() in ("title", "date"):
            settings[found[1].lower()] = number, found[2].strip().strip("\"'")
        else:
            others.append((number, text))
    return settings, chain(others, [(start[end][0], "")], start[end + 1 :], lines)


class _Outline:
    def __init__(self, title: str) -> None:
        self._headings = {0: title[:_LONGEST_HEADING]} if title else {}
        self._bare_since = 0
        """The line of the latest heading, while nothing stands under it."""
        self._lines: list[str] = []
        self._first = self._size = 0

    def paragraphs(self, lines: Iterable[Line], *, markdown: bool) -> Iterator[tuple[int, str, str]]:
        """Each with its first line and its headings."""
        fence = ""
        for number, line in lines:
            if self._size > _LONGEST_PASSAGE:
                yield from self._paragraph()
            fenced = markdown and _FENCE.fullmatch(line)
            if fence or fenced:
                closes = fence and line.strip().startswith(fence) and not line.strip().strip(fence[0])
                fence = "" if closes else fence or (fenced[1] if fenced else "")
                self._add(number, line)
            elif markdown and len(line) <= _LONGEST_HEADING and (heading := _HEADING.fullmatch(line)):
                yield from self._paragraph()
                yield from self._enter(number, len(heading[1]), heading[2].removesuffix(f" {heading[1]}").strip())
            elif len(self._lines) == 1 and self._size <= _LONGEST_HEADING and _UNDERLINE.fullmatch(line):
                title, self._size = self._lines.pop().strip(), 0
                yield from self._enter(number, 1 if "=" in line else 2, title)
            elif line and not _RULE.fullmatch(line):
                self._add(number, line)
            elif self._lines and not self._lines[-1].endswith((":", "：")):  # a lead-in stays with what follows
                yield from self._paragraph()
        yield from self._paragraph()
        yield from self._enter(0, 0, "")

    def _add(self, number: int, line: str) -> None:
        self._first = self._first if self._lines else number
        self._lines.append(line)
        self._size += len(line) + 1

    def _paragraph(self) -> Iterator[tuple[int, str, str]]:
        if text := "\n".join(self._lines).strip("\n"):
            yield self._first, self._path(), text
            self._bare_since = 0
        self._lines, self._size = [], 0

    def _enter(self, number: int, level: int, title: str) -> Iterator[tuple[int, str, str]]:
        if self._bare_since and level <= max(self._headings):  # it is about to go, and may be all that was noted
            yield self._bare_since, self._path(), ""
        self._headings = {above: text for above, text in self._headings.items() if above < level} | {level: title}
        self._bare_since = number

    def _path(self) -> str:
        return " > ".join(dict.fromkeys(self._headings.values()))
