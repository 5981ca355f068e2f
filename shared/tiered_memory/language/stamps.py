"""Time stamps as people, logs and spreadsheets spell them. dateutil would read GMT+8 as eight hours behind."""

import re
import unicodedata
from contextlib import suppress
from datetime import date, time, timedelta, timezone, tzinfo
from typing import NamedTuple

ORDERS = ("dmy", "mdy", "ymd")
_MONTHS = "january february march april may june july august september october november december"
_ZONE_HOURS = {"z": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "jst": 9}
_ZONE_HOURS |= {"est": -5, "edt": -4, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
_NOISE = re.compile(
    r"\([^()]*\)|\b(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?\b\.?|\b(?:at|of|uhr)\b"
    r"|(?<=\d)(?:st|nd|rd|th)\b|(?:星期|周|週)[一二三四五六日天]"
)
_CLOCK = re.compile(
    r"(?:(?<=\d)t)?(?P<period>上午|早上|凌晨|中午|下午|晚上)? ?(?<!\d)(?P<hour>\d\d?)"
    r"(?:[:点點时時](?P<minute>\d\d?)分?(?::?(?P<second>\d\d?)秒?(?:[.,](?P<fraction>\d+))?)?"
    r"|[点點时時]|(?= ?[ap]\.?m\b))"
    r" ?(?:(?P<half>[ap])\.?m\b\.?)? ?(?P<zone>z\b|(?:utc|gmt|[a-z]{1,3}[sde]t)\b)?"
    r" ?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?(?!\d)(?: ?utc)?)?"
)
_YEAR_AFTER_CLOCK = re.compile(r"(\d\d:\d\d:\d\d) (\d{4})(?= [+-])")  # as git prints it
_DOTTED = re.compile(r"\d\. ?\d\d?\. ?\d{4}")

_NAMED_MONTH = rf"(?<![a-z])(?:{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in _MONTHS.split())}|sept)\.?"
_DAY_NUMBER = r"\d\d?(?:st|nd|rd|th)?"
_YEAR = r"(?:19|20)\d\d"
_DAY_IN_A_NAME = re.compile(
    rf"(?<!\d)(?:(?P<year>{_YEAR})(?:(?P<between>[-_./ ])(?P<month>\d\d?)(?P=between)|(?P<packed>\d\d)(?=\d\d))"
    rf"(?P<day>\d\d?)(?(packed)(?:\d{{4}}|\d{{6}})?)"
    rf"|{_YEAR}年/?\d\d?月/?\d\d?[日号號]|\d\d\.\d\d\.{_YEAR}"
    rf"|(?:{_NAMED_MONTH} {_DAY_NUMBER}|{_DAY_NUMBER} {_NAMED_MONTH}),? {_YEAR})(?!\d)"
)


class Stamp(NamedTuple):
    days: date | dict[str, date]
    """A dict holds the reading under each order of day, month and year that gives a real date."""
    of_day: time
    has_unknown_zone: bool
    is_dotted: bool


def read(text: str) -> Stamp:
    """Raises `ValueError`."""
    text = " ".join(_NOISE.sub(" ", unicodedata.normalize("NFKC", text).lower()).split())
    text = _YEAR_AFTER_CLOCK.sub(r"\2 \1", text)
    clock = _CLOCK.search(text)
    of_day = _time_of_day(clock) if clock else time()
    return Stamp(
        _days(f"{text[: clock.start()]} {text[clock.end() :]}" if clock else text),
        of_day,
        has_unknown_zone=bool(clock and clock["zone"] and of_day.tzinfo is None),
        is_dotted=_DOTTED.search(text) is not None,
    )


def day_in_name(name: str) -> date | None:
    """The last date in a file's path that can be read in one way only."""
    for found in reversed(list(_DAY_IN_A_NAME.finditer(unicodedata.normalize("NFKC", name).lower()))):
        with suppress(ValueError):
            if found["year"]:
                return _date(found["year"], found["month"] or found["packed"], found["day"])
            days = read(found[0]).days
            return days.get("dmy") if isinstance(days, dict) else days
    return None


def _time_of_day(clock: re.Match[str]) -> time:
    hour = int(clock["hour"])
    period = clock["half"] or clock["period"]
    if period in ("a", "上午", "早上", "凌晨") and hour == 12:
        hour = 0
    elif hour < 12 and (period in ("p", "下午", "晚上") or (period == "中午" and hour < 10)):
        hour += 12
    micros = int((clock["fraction"] or "")[:6].ljust(6, "0"))
    return time(hour, int(clock["minute"] or 0), int(clock["second"] or 0), micros, _zone_in(clock))


def _zone_in(clock: re.Match[str]) -> tzinfo | None:
    if clock["sign"]:
        offset = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
        return timezone(offset if clock["sign"] == "+" else -offset)
    if clock["zone"] in _ZONE_HOURS:
        return timezone(timedelta(hours=_ZONE_HOURS[clock["zone"]]))
    return None


def _days(text: str) -> date | dict[str, date]:
    first, second, third = parts = re.findall(r"[a-z]+|\d+", text)
    if re.search(r"[^a-z\d ,./年月日号號-]", text):
        raise ValueError
    if names := [part for part in parts if part.isalpha()]:
        (month,) = (n for n, name in enumerate(_MONTHS.split(), 1) if len(names[0]) > 2 and name.startswith(names[0]))
        day, year = (part for part in parts if part != names[0])
        return _date(day, str(month), year) if len(day) == 4 else _date(year, str(month), day)
    if len(first) == 4 or "年" in text:
        return _date(first, second, third)
    found = {}
    for order in ORDERS:
        with suppress(ValueError):
            found[order] = _date(*(parts[order.index(each)] for each in "ymd"))
    if not found:
        raise ValueError
    return found


def _date(year: str, month: str, day: str) -> date:
    if len(year) not in (2, 4):
        raise ValueError
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900
    return date(century + int(year), int(month), int(day))
