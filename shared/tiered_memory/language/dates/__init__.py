"""Finds the periods that a text names, in English and Chinese."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import UTC, datetime, time
from functools import cache
from itertools import islice
from typing import Literal

from tiered_memory.language.chinese import simplified
from tiered_memory.language.dates import chinese, english
from tiered_memory.language.dates.calendar import Calendar, Days, Grain

__all__ = ["Period", "find_periods"]

MAX_OF_ONE_FORM = 200
"""A text with more dates of one form is a table, and the rest of them are not read."""


@dataclass(frozen=True)
class Period:
    """From `start` up to, but without, `end`. `span` is where the text names it."""

    start: datetime
    end: datetime
    span: tuple[int, int]
    grain: Grain


def find_periods(text: str, now: datetime, *, prefer: Literal["past", "future"] = "past") -> list[Period]:
    """The periods in `text`, in its order and in the zone of `now`. Weeks start on Monday.

    `prefer` settles what the words leave open: which Monday "on Monday" is, or the year of "5月4日".
    """
    zone = now.tzinfo or UTC
    periods: list[Period] = []
    readings = _readings(simplified(text), Calendar(now.date(), prefer))
    for span, days in sorted(readings, key=_earliest_then_longest):
        if not periods or span[0] >= periods[-1].span[1]:
            start, end = (datetime.combine(day, time(), zone) for day in (days.start, days.end))
            periods.append(Period(start, end, span, days.grain))
    return periods


def _earliest_then_longest(reading: tuple[tuple[int, int], Days]) -> tuple[int, int]:
    (start, end), _ = reading
    return start, -end


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.ASCII)


def _readings(text: str, calendar: Calendar) -> list[tuple[tuple[int, int], Days]]:
    rules = english.rules_for(text) + chinese.rules_for(text)
    found = []
    for pattern, read in rules:
        for match in islice(_compiled(pattern).finditer(text), MAX_OF_ONE_FORM):
            try:
                days = read(match, calendar)
            except (ValueError, OverflowError):  # 31 February, or a year that no calendar holds
                continue
            if days:
                found.append((match.span(), days))
    return found
