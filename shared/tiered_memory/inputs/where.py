"""`where`: a condition on metadata, checked once and then tested on many values."""

import json
import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from tiered_memory.errors import InvalidInput
from tiered_memory.inputs import checks

MISSING: Any = object()
"""Stands for the value of a field that the metadata lacks."""

ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_FIELD_OPERATORS = ("$eq", "$ne", *ORDERINGS, "$in", "$nin")
_CURE = (
    f"A field takes a value or {' '.join(_FIELD_OPERATORS)}, and $and and $or take a list of conditions. "
    'To match a name or a dict that holds a $, write {"field": {"$eq": value}}.'
)


class Comparison(NamedTuple):
    field: str
    accepts: Callable[[Any], bool]
    """Takes the field's value in its `comparable` form."""


class Where(NamedTuple):
    parts: tuple["Where | Comparison", ...]
    needs_all: bool = True
    spelled: str = ""
    """As JSON, by which two conditions are known to be the same."""

    def matches(self, metadata: Mapping[str, Any]) -> bool:
        outcomes = (
            part.matches(metadata)
            if isinstance(part, Where)
            else part.accepts(comparable(metadata.get(part.field, MISSING)))
            for part in self.parts
        )
        return all(outcomes) if self.needs_all else any(outcomes)

    def spares(self, metadata: Mapping[str, Any]) -> bool:
        """True also of what has none of the fields asked about."""
        return self.fields().isdisjoint(metadata) or self.matches(metadata)

    def fields(self) -> set[str]:
        return {name for part in self.parts for name in (part.fields() if isinstance(part, Where) else [part.field])}


def checked_where(where: object) -> Where | None:
    """None if it rules nothing out."""
    given = checks.metadata(where, "where")
    return _where(given)._replace(spelled=json.dumps(given)) if given else None


def comparable(value: Any) -> Any:
    """A hashable form in which 1 equals 1.0 but not True, as in JSON."""
    if isinstance(value, bool):
        return ("bool", value)
    if isinstance(value, list):
        return ("list", *map(comparable, value))
    if isinstance(value, dict):
        return frozenset((name, comparable(each)) for name, each in value.items())
    return value


def _where(given: dict[str, Any]) -> Where:
    return Where(tuple(part for name, wanted in given.items() for part in _parts(name, wanted)))


def _parts(name: str, wanted: Any) -> Iterator[Where | Comparison]:
    has_operators = isinstance(wanted, dict) and any(key.startswith("$") for key in wanted)
    if name in ("$and", "$or"):
        if not isinstance(wanted, list) or not wanted or not all(isinstance(each, dict) for each in wanted):
            raise InvalidInput(f'In where, {name} takes a list of one or more conditions, such as [{{"a": 1}}].')
        yield Where(tuple(map(_where, wanted)), needs_all=name == "$and")
    elif name.startswith("$") and (not has_operators or name == "$not"):
        raise InvalidInput(f"where has {name[:20]!r} in place of a field. {_CURE}")
    else:
        for operator_name, operand in (wanted if has_operators else {"$eq": wanted}).items():
            yield Comparison(name, _test(operator_name, operand))


def _test(name: str, operand: Any) -> Callable[[Any], bool]:
    if name not in _FIELD_OPERATORS:
        raise InvalidInput(f"where has the unknown operator {name[:20]!r}. {_CURE}")
    if name in ORDERINGS:
        if isinstance(operand, bool) or not isinstance(operand, str | int | float):
            raise InvalidInput(f"In where, {name} takes a number, or a string such as an ISO date.")
        same_type = str if isinstance(operand, str) else int | float
        return lambda value: isinstance(value, same_type) and ORDERINGS[name](value, operand)
    takes_list = name in ("$in", "$nin")
    if takes_list and not isinstance(operand, list):
        raise InvalidInput(f'In where, {name} takes a list of values, such as ["a", "b"].')
    listed = set(map(comparable, operand if takes_list else [operand]))
    return listed.__contains__ if name in ("$eq", "$in") else lambda value: value not in listed
