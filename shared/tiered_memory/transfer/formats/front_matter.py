"""The title and the date in a note's leading YAML block."""

import re
from contextlib import suppress
from typing import NamedTuple

import yaml

from tiered_memory.errors import InvalidInput
from tiered_memory.language import labels
from tiered_memory.transfer.entries import at_line
from tiered_memory.transfer.times import Times, When

_WITHIN = 100
_PLACEHOLDERS = ("{{", "<%", "${")  # a vault's templates lie among its notes
_SETTING = re.compile(r"([\w -]{1,40}):(.*)")


class FrontMatter(NamedTuple):
    title: str
    when: When
    lines: list[str]
    """The note, in which what is left of the block is a paragraph."""
    taken: int
    """How many lines are gone from its start."""


def read(lines: list[str], times: Times) -> FrontMatter:
    start = lines[:_WITHIN]
    first = next((place for place, text in enumerate(start) if text), 0)
    if start[first : first + 1] != ["---"] or "---" not in start[first + 1 :] or not _SETTING.match(start[first + 1]):
        return FrontMatter("", None, lines, 0)
    end = start.index("---", first + 1)
    settings = {
        labels.plain(found[1]): (place, _value(found))
        for place in range(first + 1, end)
        if (found := _SETTING.match(start[place])) and not found[1].startswith((" ", "-"))
    }
    dated_by, when = _date(settings, times)
    used = {settings[name][0] for name in ("title", "date") if name in settings}
    others = [place for place in range(first + 1, end) if place not in used]
    paragraph = [] if others == [dated_by] else [start[place] for place in others]
    title = settings["title"][1] if "title" in settings else ""
    return FrontMatter(title, when, [*paragraph, "", *lines[end + 1 :]], end - len(paragraph))


def _value(setting: re.Match[str]) -> str:
    """One line at a time: typed front matter is often not YAML as a whole, as with `title: Plan: part two`."""
    with suppress(yaml.YAMLError, RecursionError):
        node = yaml.compose(setting[2], yaml.BaseLoader)
        if isinstance(node, yaml.ScalarNode) and node.value:
            return str(node.value)
    return setting[2].strip().strip("\"'")


def _date(settings: dict[str, tuple[int, str]], times: Times) -> tuple[int | None, When]:
    for name in labels.NOTE_DATES:
        if name not in settings or any(mark in settings[name][1] for mark in _PLACEHOLDERS):
            continue
        place, value = settings[name]
        try:
            with at_line(place + 1):
                if when := times.read(value.strip("[]"), place + 1):
                    return place, when
        except InvalidInput:
            if name == "date":  # the other names also hold such things as `published: true`
                raise
    return None, None
