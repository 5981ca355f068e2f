"""Checks of what callers pass. They run before anything is written."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any, get_args
from uuid import UUID
from zoneinfo import ZoneInfo

from tiered_memory.errors import InvalidInput
from tiered_memory.text.strings import well_formed
from tiered_memory.types import Status

MAX_TEXT_BYTES = 8 * 2**20
MAX_METADATA_BYTES = 2**20
MAX_ID_CHARACTERS = 512
MAX_DEPTH = 32
MAX_COUNT = 2**31 - 1
_LONGEST_TTL = timedelta(days=365 * 1000)
_EARLIEST, _LATEST = datetime(2, 1, 1, tzinfo=UTC), datetime(9998, 1, 1, tzinfo=UTC)


def identifier(value: object, what: str) -> str:
    if isinstance(value, UUID) or (
        isinstance(value, int) and not isinstance(value, bool) and value.bit_length() < 1600
    ):
        value = str(value)
    if not isinstance(value, str) or not value:
        found = "empty" if value == "" else f"a {type(value).__name__}"
        raise InvalidInput(f"{what} is {found}. Give a non-empty string, an int or a UUID.")
    if len(value) > MAX_ID_CHARACTERS:
        raise InvalidInput(f"{what} has {len(value)} characters, over the limit of {MAX_ID_CHARACTERS}. Shorten it.")
    if well_formed(value) != value:
        raise InvalidInput(f"{what} holds a lone surrogate, so it could be mistaken for another. Use valid Unicode.")
    return value if type(value) is str else "".join(value)


def optional_identifier(value: object, what: str) -> str | None:
    return None if value is None else identifier(value, what)


def text(value: object, what: str, *, may_be_blank: bool = False) -> str:
    if not isinstance(value, str):
        raise InvalidInput(f"{what} is a {type(value).__name__}. Give a string.")
    checked: str = json_value(value, what)
    if not may_be_blank and not checked.strip():
        raise InvalidInput(f"{what} is blank. Give some text.")
    return checked


def count(value: object, what: str, *, least: int = 0, most: int = MAX_COUNT) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        raise InvalidInput(f"{what} must be a whole number from {least} to {most}.")
    return value


def optional_count(value: object, what: str) -> int | None:
    return None if value is None else count(value, what)


def optional_status(value: object) -> str | None:
    if value is not None and value not in get_args(Status):
        raise InvalidInput(f"status must be one of {', '.join(get_args(Status))}.")
    return None if value is None else str(value)


def flag(value: object, what: str) -> bool:
    if not isinstance(value, bool):
        raise InvalidInput(f"{what} must be True or False.")
    return value


def moment(value: object, what: str) -> datetime:
    return local_moment(value, what).astimezone(UTC)


def local_moment(value: object, what: str) -> datetime:
    """With the offset that it was given in."""
    try:
        time = datetime.fromisoformat(value) if isinstance(value, str) else value
    except ValueError:
        time = None
    if not isinstance(time, datetime):
        raise InvalidInput(f"{what} is not a time. Give a datetime, or ISO text such as '2025-03-10T09:30:00Z'.")
    time = time if time.utcoffset() is not None else time.replace(tzinfo=UTC)
    if not _EARLIEST <= time < _LATEST:
        raise InvalidInput(f"{what} is out of range. Give a time between the years 2 and 9997.")
    return time.astimezone(timezone(time.utcoffset() or timedelta(0)))


def optional_moment(value: object, what: str) -> datetime | None:
    return None if value is None else moment(value, what)


def duration(value: object, what: str) -> timedelta:
    if not isinstance(value, timedelta) or not timedelta(0) < value <= _LONGEST_TTL:
        raise InvalidInput(f"{what} must be a positive datetime.timedelta of at most 1,000 years.")
    return value


def zone_name(value: object) -> str:
    """A name that `zone_of` reads back."""
    if isinstance(value, tzinfo):
        fixed = value.utcoffset(None)
        value = getattr(value, "key", None) or (None if fixed is None else f"{fixed.total_seconds():+.0f}s")
    try:
        if isinstance(value, str) and zone_of(value) and value:
            return value
    except (ValueError, KeyError, OSError, OverflowError):
        pass
    raise InvalidInput("timezone is unknown. Give an IANA name such as 'Asia/Shanghai', or a ZoneInfo.")


def zone_of(name: str | None) -> tzinfo:
    if not name:
        return UTC
    if name[0] in "+-" and name.endswith("s"):
        return timezone(timedelta(seconds=int(name[:-1])))
    return ZoneInfo(name)


def metadata(value: object, what: str, *, limit: int = MAX_METADATA_BYTES) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise InvalidInput(f"{what} is a {type(value).__name__}. Give a dict of JSON values.")
    checked: dict[str, Any] = json_value(value, what, limit=limit)
    return checked


def json_value(value: object, what: str, *, limit: int = MAX_TEXT_BYTES) -> Any:
    """A private copy made of plain JSON types. It stops as soon as a limit is passed, so a cycle is harmless."""
    if type(value) is str and len(value) <= limit // 4:
        return well_formed(value)
    room = limit

    def copy(value: object, depth: int) -> Any:
        nonlocal room
        if isinstance(value, str):
            room -= len(value) if len(value) > room or value.isascii() else len(value.encode("utf-8", "replace"))
        else:
            room -= 2
        if room < 0:
            raise InvalidInput(f"{what} is over the limit of {limit // 2**20} MiB. Split it, or store a link to it.")
        if isinstance(value, str):
            return well_formed(value if type(value) is str else "".join(value))
        if value is None or (isinstance(value, int) and value.bit_length() < 4096):
            return value
        if isinstance(value, float) and math.isfinite(value):
            return value
        if not isinstance(value, Mapping | list | tuple):
            raise InvalidInput(
                f"{what} holds a {type(value).__name__} that JSON cannot. "
                "Use strings, finite numbers, booleans, None, lists and dicts."
            )
        if depth == MAX_DEPTH:
            raise InvalidInput(f"{what} is nested more than {MAX_DEPTH} levels deep. Flatten it.")
        if not isinstance(value, Mapping):
            return [copy(each, depth + 1) for each in value]
        if not all(isinstance(key, str) for key in value):
            raise InvalidInput(f"{what} has a key that is not a string, which JSON cannot hold. Use string keys.")
        return {copy(key, depth): copy(each, depth + 1) for key, each in value.items()}

    return copy(value, 0)
