"""Times as logs and spreadsheets spell them. Whether 01/02 is in January is settled by the whole file."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from itertools import combinations

from tiered_memory.errors import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.transfer.source import fault

ORDERS = ("dmy", "mdy", "ymd")
When = datetime | dict[str, datetime] | None
"""A dict holds the reading under each order of day, month and year that gives a real date."""

_NO_TIME = ("", "0", "0.0", "none", "null", "nan", "nat", "n/a", "\\n")
_LONGEST = 100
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
_NUMBER = re.compile(r"\d{1,19}(?:[.,]\d{1,12})?", re.ASCII)
_DOTTED = re.compile(r"\d\. ?\d\d?\. ?\d{4}")
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)


class Times:
    def __init__(self, order: str | None, zone: tzinfo | None) -> None:
        self._zone = zone
        self._given = order
        self._orders = [order] if order else list(ORDERS)
        self._first_doubt: dict[tuple[str, str], int] = {}

    def read(self, value: object, line: int) -> When:
        text = str(value).strip()
        if text.lower() in _NO_TIME:
            return None
        try:
            found = self._parsed(text)
        except InvalidInput:
            raise
        except (ValueError, OverflowError, OSError):
            raise InvalidInput("its time cannot be read. Write it like 2025-03-10 09:30:00.") from None
        if isinstance(found, datetime):
            return checks.moment(found, "its time")
        self._orders = [order for order in self._orders if order in found]
        if not self._orders:
            basis = f"date_order {self._given!r}" if self._given else "the order of day and month in the lines above"
            raise InvalidInput(f"its date does not fit {basis}. Write all dates in one way, or set date_order.")
        for first, second in combinations(self._orders, 2):
            if found[first] != found[second]:
                self._first_doubt.setdefault((first, second), line)
        return {order: checks.moment(found[order], "its time") for order in self._orders}

    def check_settled(self) -> None:
        """Call it at the end of the file."""
        if doubts := [self._first_doubt[pair] for pair in combinations(self._orders, 2) if pair in self._first_doubt]:
            choices = " or ".join(map(repr, self._orders))
            raise fault(
                min(doubts),
                f"its date is ambiguous, and no other date tells the day from the month. Set date_order to {choices}.",
            )

    def settled(self, when: When) -> datetime | None:
        return when[self._orders[0]] if isinstance(when, dict) else when

    def _parsed(self, text: str) -> datetime | dict[str, datetime]:
        if len(text) > _LONGEST:
            raise ValueError
        if _NUMBER.fullmatch(text):
            return self._zoned(_from_number(text))
        with suppress(ValueError):
            if text[10:11] in ("", " ", "T"):  # Python takes any character there, a digit too
                return self._zoned(datetime.fromisoformat(text))
        text = " ".join(_NOISE.sub(" ", unicodedata.normalize("NFKC", text).lower()).split())
        text = _YEAR_AFTER_CLOCK.sub(r"\2 \1", text)
        clock = _CLOCK.search(text)
        of_day = self._time_of_day(clock) if clock else time()
        days = _days(f"{text[: clock.start()]} {text[clock.end() :]}" if clock else text)
        if isinstance(days, dict) and "dmy" in days and not self._given and _DOTTED.search(text):
            days = {"dmy": days["dmy"]}  # no country writes the month first with dots
        if isinstance(days, date):
            return self._zoned(datetime.combine(days, of_day))
        return {order: self._zoned(datetime.combine(day, of_day)) for order, day in days.items()}

    def _zoned(self, moment: datetime) -> datetime:
        return moment if moment.tzinfo else moment.replace(tzinfo=self._zone or UTC)

    def _time_of_day(self, clock: re.Match[str]) -> time:
        hour, period = int(clock["hour"]), clock["half"] or clock["period"]
        if period in ("a", "上午", "早上", "凌晨") and hour == 12:
            hour = 0
        elif hour < 12 and (period in ("p", "下午", "晚上") or (period == "中午" and hour < 10)):
            hour += 12
        micros = int((clock["fraction"] or "")[:6].ljust(6, "0"))
        return time(hour, int(clock["minute"] or 0), int(clock["second"] or 0), micros, self._zone_in(clock))

    def _zone_in(self, clock: re.Match[str]) -> tzinfo | None:
        if clock["sign"]:
            offset = timedelta(hours=int(clock["hours"]), minutes=int(clock["minutes"] or 0))
            return timezone(offset if clock["sign"] == "+" else -offset)
        if clock["zone"] in _ZONE_HOURS:
            return timezone(timedelta(hours=_ZONE_HOURS[clock["zone"]]))
        if clock["zone"] and self._zone is None:
            raise InvalidInput("its time zone is ambiguous or unknown. Set timezone to a name like 'Asia/Shanghai'.")
        return None


def _from_number(text: str) -> datetime:
    number = float(text.replace(",", "."))
    if text.isdigit() and len(text) in (8, 12, 14) and text.startswith(("19", "20")):
        return datetime.fromisoformat(f"{text[:8]}T{text[8:] or '00'}")
    if 20_000 <= number < 80_000:  # a spreadsheet's days
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86_400))
    for per_second in (1, 10**3, 10**6, 10**9):
        if 10**8 <= number / per_second < 10**10:
            return datetime.fromtimestamp(number / per_second, UTC)
    raise ValueError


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
