"""Checks of what is passed to a `TieredStore`. They run before anything is written."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

from langgraph.store.base import InvalidNamespaceError, MatchCondition, TTLConfig

from tiered_memory import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.storage.items import Namespace
from tiered_memory.text.strings import well_formed

MAX_NAMESPACE_BYTES = 2000
"""PostgreSQL indexes no more than about 2,700."""
_RESERVED_ROOT = "langgraph"
_LONGEST_MINUTES = 60 * 24 * 365 * 1000
_MOST = 2**61


class BadNamespace(InvalidInput, InvalidNamespaceError):
    """Code written for LangGraph's stores catches it too."""

    def __str__(self) -> str:
        return (
            "A namespace is a tuple of one or more non-empty strings, with no dot or NUL in them, of at most "
            f"{MAX_NAMESPACE_BYTES} bytes, and does not start with the reserved label '{_RESERVED_ROOT}'. "
            "Nothing was written. Use one such as ('memories', 'ana')."
        )


def namespace(given: object, *, to_write: bool = False) -> Namespace:
    if not isinstance(given, tuple | list) or not all(map(_is_label, given)):
        raise BadNamespace
    if len(".".join(given).encode()) > MAX_NAMESPACE_BYTES:
        raise BadNamespace
    if to_write and (not given or given[0] == _RESERVED_ROOT):
        raise BadNamespace
    return tuple(given)


def key(given: object) -> str:
    if not isinstance(given, str) or checks.text(given, "The item's key", may_be_blank=True) != given:
        raise InvalidInput("The item's key must be a string of valid Unicode.")
    return given


def count(given: object, what: str) -> int:
    """`sys.maxsize` is a common way to ask for everything."""
    return checks.count(min(given, _MOST) if type(given) is int else given, what, most=_MOST)


def paths(given: object, what: str) -> list[str]:
    if not isinstance(given, list | tuple) or not all(isinstance(path, str) for path in given):
        raise InvalidInput(f"{what} must be a list of JSON paths, such as ['text', 'chapters[*].title'].")
    return list(given)


def minutes(given: object, what: str) -> timedelta | None:
    if given is None:
        return None
    if isinstance(given, bool) or not isinstance(given, int | float) or not 0 < given <= _LONGEST_MINUTES:
        raise InvalidInput(f"{what} must be a positive number of minutes, of at most 1,000 years, or None.")
    return timedelta(minutes=given)


def ttl_config(given: TTLConfig | None) -> TTLConfig | None:
    """Expired items are always left out and are swept by the worker, whatever the other two settings say."""
    if given is None:
        return None
    if not isinstance(given, Mapping) or not given.keys() <= TTLConfig.__annotations__.keys():
        raise InvalidInput("ttl must be LangGraph's TTLConfig, such as {'default_ttl': 60, 'refresh_on_read': False}.")
    minutes(given.get("default_ttl"), "default_ttl")
    checks.flag(given.get("refresh_on_read", True), "refresh_on_read")
    return given.copy()


def conditions(given: Sequence[MatchCondition] | None) -> list[MatchCondition]:
    if any(condition.match_type not in ("prefix", "suffix") for condition in given or ()):
        raise InvalidInput("A condition on namespaces matches by 'prefix' or by 'suffix'.")
    return [MatchCondition(condition.match_type, namespace(condition.path)) for condition in given or ()]


def _is_label(label: object) -> bool:
    return isinstance(label, str) and label != "" and not {".", "\0"} & set(label) and well_formed(label) == label
