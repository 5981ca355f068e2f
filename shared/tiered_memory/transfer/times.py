"""Times as logs and spreadsheets spell them. Whether 01/02 is in January is settled by the whole file."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, tzinfo
from itertools import combinations

from tiered_memory.errors import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.language import stamps
from tiered_memory.language.stamps import ORDERS
from tiered_memory.transfer.source import fault

When = datetime | dict[str, datetime] | None
"""A dict holds the reading under each order of day, month and year that gives a real date."""

_NO_TIME = ("", "0", "0.0", "none", "null", "nan", "nat", "n/a", "\\n")
_LONGEST = 100
_NUMBER = re.compile(r"\d{1,19}(?:[.,]\d{1,12})?", re.ASCII)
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
        days, of_day, has_unknown_zone, is_dotted = stamps.read(text)
        if has_unknown_zone and self._zone is None:
            raise InvalidInput("its time zone is ambiguous or unknown. Set timezone to a name like 'Asia/Shanghai'.")
        if isinstance(days, dict) and "dmy" in days and not self._given and is_dotted:
            days = {"dmy": days["dmy"]}  # no country writes the month first with dots
        if isinstance(days, date):
            return self._zoned(datetime.combine(days, of_day))
        return {order: self._zoned(datetime.combine(day, of_day)) for order, day in days.items()}

    def _zoned(self, moment: datetime) -> datetime:
        return moment if moment.tzinfo else moment.replace(tzinfo=self._zone or UTC)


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
