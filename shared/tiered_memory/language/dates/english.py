"""Time expressions in English, and dates in digits."""

from __future__ import annotations

import re
from re import Match
from typing import cast

from tiered_memory.language.dates.calendar import Calendar, Days, Grain, Rule, whole_year

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NUMBERS = {name[:3]: number for number, name in enumerate(_MONTHS, 1)}
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}  # of the northern hemisphere
_NUMBERS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"]
_COUNTS = {word: (count, count) for count, word in enumerate(_NUMBERS, 1)} | {
    "a": (1, 1),
    "an": (1, 1),
    "couple": (2, 3),
    "few": (2, 5),
    "several": (3, 7),
}
_DIRECTIONS = {"last": -1, "past": -1, "this past": -1, "previous": -1, "next": 1, "coming": 1, "this coming": 1}
_NAMED_DAYS = {"day before yesterday": -2, "yesterday": -1, "last night": -1, "tomorrow": 1, "day after tomorrow": 2}

_FULL_MONTH = "|".join(_MONTHS)
_MONTH = rf"(?P<month>{_FULL_MONTH}|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)\b"
_DAY = r"(?P<day>[0-3]?\d)(?P<ordinal>st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)\b(?![-./:]\d)"
_WEEKDAY = rf"(?P<weekday>{'|'.join(_WEEKDAYS)})\b"
_SEASON = rf"(?P<season>{'|'.join(_SEASONS)})\b"
_WHICH = rf"(?P<which>{'|'.join(_DIRECTIONS)}|this)"
_COUNT = rf"(?:a )?(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)})(?: of)? (?P<unit>day|week|month|year)s?\b"
_ALONE = r"(?<![\w#./:-])"

_WORD = re.compile(r"[a-z]+|\d{4}")
_ALSO_VERBS = frozenset({"may", "march", "mar"})
_RELATIVE_CUES = frozenset(
    {"today", "tonight", "yesterday", "tomorrow", "night", "morning", "afternoon", "evening", "weekend"}
    | {unit + plural for unit in ("day", "week", "month", "year") for plural in ("", "s")}
    | {*_WEEKDAYS, *_SEASONS}
)
_MONTH_CUES = frozenset({*_MONTHS, *_MONTH_NUMBERS, "sept"})


def rules_for(text: str) -> list[Rule]:
    """Only the rules whose words occur, as most texts name no time."""
    words = set(_WORD.findall(text.lower()))
    return [
        *(_RELATIVE_RULES if not words.isdisjoint(_RELATIVE_CUES) else ()),
        *(_MONTH_RULES if not words.isdisjoint(_MONTH_CUES) else ()),
        *(_DIGIT_RULES if any(map(str.isdigit, words)) else ()),
    ]


def _direction(match: Match[str]) -> int:
    return _DIRECTIONS.get((match["which"] or "").lower(), 0)


def _year(match: Match[str]) -> int | None:
    return int(match["year"]) if match["year"] else None


def _month(match: Match[str]) -> int:
    return _MONTH_NUMBERS[match["month"][:3].lower()]


def _unit(match: Match[str]) -> Grain:
    return cast(Grain, match["unit"].lower())


def _count(match: Match[str]) -> tuple[int, int]:
    word = match["count"].lower()
    return _COUNTS.get(word) or (int(word), int(word))


def _day_of_month(match: Match[str], calendar: Calendar) -> Days | None:
    if match["month"] in _ALSO_VERBS and not (match["year"] or match["ordinal"] or _follows_on(match)):
        return None  # "version 7 may break"
    return calendar.day(_year(match), _month(match), int(match["day"]))


def _follows_on(match: Match[str]) -> bool:
    return match.string[max(match.start() - 4, 0) : match.start()].lower().split()[-1:] in (["on"], ["by"])


def _relative_month(match: Match[str], calendar: Calendar) -> Days | None:
    if match["which"].lower() != "this":
        return calendar.month(None, _month(match), direction=_direction(match))
    return None if match["month"] in _ALSO_VERBS else calendar.month(calendar.today.year, _month(match))


def _month_of_relative_year(match: Match[str], calendar: Calendar) -> Days | None:
    return calendar.month(calendar.today.year + _direction(match), _month(match))


def _digits_with_year_last(match: Match[str], calendar: Calendar) -> Days | None:
    month, day = sorted((int(match["first"]), int(match["second"])))
    # 5/7 is May in one country and July in the next, and no date is better than a wrong one.
    return calendar.day(_year(match), month, day) if day > 12 or day == month else None


def _ago(match: Match[str], calendar: Calendar) -> Days:
    least, most = _count(match)
    return calendar.between(_unit(match), -most, -least)


def _ahead(match: Match[str], calendar: Calendar) -> Days:
    return calendar.between(_unit(match), *_count(match))


def _stretch(match: Match[str], calendar: Calendar) -> Days:
    return calendar.between(_unit(match), *sorted((0, _direction(match) * _count(match)[1])))


def _relative_unit(match: Match[str], calendar: Calendar) -> Days:
    if match["unit"].lower() == "weekend":
        return calendar.weekend(_direction(match))
    if match["which"].lower().endswith("past"):
        return calendar.between(_unit(match), -1, 0)
    return calendar.shifted(_unit(match), _direction(match))


def _weekday(match: Match[str], calendar: Calendar) -> Days | None:
    return calendar.nearest_weekday(_WEEKDAYS.index(match["weekday"].lower()), _direction(match))


def _weekday_of_week(match: Match[str], calendar: Calendar) -> Days:
    return calendar.weekday(_WEEKDAYS.index(match["weekday"].lower()), weeks=_direction(match))


def _relative_season(match: Match[str], calendar: Calendar) -> Days | None:
    return calendar.month(None, _SEASONS[match["season"].lower()], count=3, direction=_direction(match))


_RELATIVE_RULES: list[Rule] = [
    (rf"\b(?:{'|'.join(_NAMED_DAYS)})\b", lambda m, c: c.shifted("day", _NAMED_DAYS[m[0].lower()])),
    (r"\b(?:today|tonight|this (?:morning|afternoon|evening))\b", lambda m, c: c.shifted("day", 0)),
    (rf"{_ALONE}{_COUNT} (?:ago|back)\b", _ago),
    (rf"\b(?:in|within) {_COUNT}", _ahead),
    (rf"{_ALONE}{_COUNT} from (?:now|today)\b", _ahead),
    (rf"\b(?P<which>last|past|next|coming) {_COUNT}", _stretch),
    (rf"\b{_WHICH} (?P<unit>weekend|week|month|year)\b(?! of\b)", _relative_unit),
    (rf"\b(?<!every )(?<!each )(?<!black )(?:{_WHICH} )?{_WEEKDAY}", _weekday),
    (rf"\b{_WEEKDAY} (?:of )?{_WHICH} week\b", _weekday_of_week),
    (rf"\b{_WHICH} week,? (?:on )?{_WEEKDAY}", _weekday_of_week),
    (rf"\b{_WHICH} {_SEASON}", _relative_season),
    (rf"\b{_SEASON}(?: of)? {_YEAR}", lambda m, c: c.month(_year(m), _SEASONS[m["season"].lower()], count=3)),
]
_ON_WEEKDAY = rf"(?:{_WEEKDAY},? (?:the )?)?"
_MONTH_RULES: list[Rule] = [
    (rf"{_ALONE}{_ON_WEEKDAY}{_DAY} (?:of )?{_MONTH}(?:(?:, ?| ){_YEAR})?", _day_of_month),
    (rf"\b{_ON_WEEKDAY}{_MONTH}\.? (?:the )?{_DAY}(?![.:]\d)(?:(?:, ?| ){_YEAR})?", _day_of_month),
    (rf"\b{_MONTH}(?:,| of)? {_YEAR}", lambda m, c: c.month(_year(m), _month(m))),
    (rf"\b{_WHICH} {_MONTH}(?! \d)", _relative_month),
    (rf"\b{_MONTH} (?:of )?{_WHICH} year\b", _month_of_relative_year),
    (
        r"\b(?:in|during|since|until|by|early|late|mid|(?:end|start|beginning|middle|half|week|weekend|month) of)[ -]"
        rf"(?P<month>{_FULL_MONTH})\b(?!'|(?:,| of)? (?:\d|the \d|(?:last|this|next) year))",
        lambda m, c: c.month(None, _month(m)),
    ),
]
_DIGIT_RULES: list[Rule] = [
    (
        rf"{_ALONE}(?P<year>(?:19|20)\d\d)([-/])(?P<month>\d\d?)\2(?P<day>\d\d?)(?:(?=T\d)|\b(?![-./]\w))",
        lambda m, c: c.day(_year(m), int(m["month"]), int(m["day"])),
    ),
    (rf"{_ALONE}(?P<first>\d\d?)([/.])(?P<second>\d\d?)\2{_YEAR}", _digits_with_year_last),
    (
        rf"\b(?:in|during|since|until|(?:end|start|beginning|half) of) {_YEAR}"
        r"(?! (?:ms|words|steps|tokens|lines|rows)\b)",
        lambda m, c: whole_year(int(m["year"])),
    ),
]
