"""Reading a record's fields, each with its check."""

import re
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from tiered_memory.errors import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.storage.columns import micros

T = TypeVar("T")
Check = Callable[[Any, str], T]
_LAST_POSITION = 2**48


class Fields:
    def __init__(self, record: object, what: str) -> None:
        if not isinstance(record, dict):
            raise InvalidInput(f"{what} must be an object.")
        self._left, self._what = dict(record), what

    def take(self, name: str, check: Check[T]) -> T:
        if name not in self._left:
            raise InvalidInput(f"{self._what}.{name} is missing.")
        return check(self._left.pop(name), f"{self._what}.{name}")

    def optional(self, name: str, check: Check[T]) -> T | None:
        value = self._left.pop(name, None)
        return None if value is None else check(value, f"{self._what}.{name}")

    def default(self, name: str, check: Check[T], default: T) -> T:
        value = self.optional(name, check)
        return default if value is None else value

    def rest(self) -> dict[str, Any]:
        return self._left

    def done(self, result: T) -> T:
        """Dropping a field would restore less than the file holds."""
        if self._left:
            raise InvalidInput(f"{self._what} has a field that this version of the format does not have.")
        return result


def time(value: object, what: str) -> int:
    return micros(checks.moment(value, what))


def position(value: object, what: str) -> int:
    return checks.count(value, what, least=1, most=_LAST_POSITION)


def number(value: object, what: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
        raise InvalidInput(f"{what} must be a number from 0 to 1.")
    return float(value)


def any_text(value: object, what: str) -> str:
    return checks.text(value, what, may_be_blank=True)


def one_of(choices: Collection[str]) -> Check[Any]:
    def check(value: object, what: str) -> str:
        if not isinstance(value, str) or value not in choices:
            raise InvalidInput(f"{what} must be one of {', '.join(choices)}.")
        return value

    return check


def list_of(each: Check[T]) -> Check[list[T]]:
    def check(value: object, what: str) -> list[T]:
        if not isinstance(value, list):
            raise InvalidInput(f"{what} must be a list.")
        return [each(member, f"{what}[{place}]") for place, member in enumerate(value)]

    return check


def _shaped(pattern: str, shape: str) -> Check[str]:
    def check(value: object, what: str) -> str:
        if not isinstance(value, str) or not re.fullmatch(pattern, value):
            raise InvalidInput(f"{what} must be {shape}.")
        return value

    return check


memory_id = _shaped("mem_[0-9a-f]{32}", "'mem_' and 32 hexadecimal digits")
hashed = _shaped("[0-9a-f]{32}", "32 hexadecimal digits")
