"""Calendar arithmetic that both languages share."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal, NamedTuple

Grain = Literal["day", "week", "month", "year"]
SATURDAY = 5


class Days(NamedTuple):
    start: date
    end: date
    grain: Grain


def one_day(day: date) -> Days:
    return Days(day, day + timedelta(1), "day")


def months(year: int, month: int, count: int = 1) -> Days:
    """`month` may lie outside 1 to 12, and then carries into the year."""
    first, after = (divmod(year * 12 + month - 1 + step, 12) for step in (0, count))
    return Days(date(first[0], first[1] + 1, 1), date(after[0], after[1] + 1, 1), "month")


def whole_year(year: int) -> Days:
    return Days(date(year, 1, 1), date(year + 1, 1, 1), "year")


@dataclass(frozen=True)
class Calendar:
    today: date
    prefer: Literal["past", "future"]

    def shifted(self, grain: Grain, count: int) -> Days:
        """The day, week, month or year that lies `count` of them from the present one."""
        if grain == "day":
            return one_day(self.today + timedelta(count))
        if grain == "week":
            monday = self.today + timedelta(7 * count - self.today.weekday())
            return Days(monday, monday + timedelta(7), "week")
        if grain == "month":
            return months(self.today.year, self.today.month + count)
        return whole_year(self.today.year + count)

    def between(self, grain: Grain, first: int, last: int) -> Days:
        return Days(self.shifted(grain, first).start, self.shifted(grain, last).end, grain)

    def weekday(self, weekday: int, *, weeks: int) -> Days:
        return one_day(self.shifted("week", weeks).start + timedelta(weekday))

    def weekend(self, weeks: int) -> Days:
        saturday = self.weekday(SATURDAY, weeks=weeks).start
        return Days(saturday, saturday + timedelta(2), "day")

    def nearest_weekday(self, weekday: int, direction: int = 0) -> Days | None:
        return self._nearest((self.weekday(weekday, weeks=weeks) for weeks in (-1, 0, 1)), direction)

    def nearest_yearly(self, in_year: Callable[[int], Days], direction: int = 0) -> Days | None:
        options = []
        for year in range(self.today.year - 4, self.today.year + 5):  # far enough to meet a 29 February
            with suppress(ValueError):
                options.append(in_year(year))
        return self._nearest(options, direction)

    def day(self, year: int | None, month: int, day: int) -> Days | None:
        if year is not None:
            return one_day(date(year, month, day))
        return self.nearest_yearly(lambda year: one_day(date(year, month, day)))

    def month(self, year: int | None, month: int, *, count: int = 1, direction: int = 0) -> Days | None:
        if not 1 <= month <= 12:
            return None
        if year is not None:
            return months(year, month, count)
        return self.nearest_yearly(lambda year: months(year, month, count), direction)

    def _nearest(self, ascending: Iterable[Days], direction: int) -> Days | None:
        """The last that is over (-1), the next to begin (1), or the preferred one, which may include today (0)."""
        if direction < 0 or (direction == 0 and self.prefer == "past"):
            past = [days for days in ascending if (days.end if direction else days.start) <= self.today]
            return past[-1] if past else None
        return next((days for days in ascending if (days.start if direction else days.end) > self.today), None)


Reader = Callable[[re.Match[str], Calendar], Days | None]
Rule = tuple[str, Reader]
"""A pattern, compiled on first use, and what its match means."""
