"""LangGraph's filters on values and namespaces, with the meaning that its own stores give them."""

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any

from langgraph.store.base import MatchCondition

from tiered_memory import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.inputs.where import ORDERINGS
from tiered_memory.storage.items import Namespace

Test = Callable[[Any], bool]
_ANY_LABEL = "*"


def value_filter(given: object) -> Test | None:
    """Unlike `where`, a dict matches a value that has more fields too, and a missing field equals None."""
    wanted = checks.metadata(given, "filter")
    if _has_operators(wanted):
        raise InvalidInput('filter has an operator in place of a field. Write {"price": {"$lt": 9}}.')
    return _test(wanted) if wanted else None


def fixed_prefix(conditions: Sequence[MatchCondition]) -> Namespace:
    """What every namespace that fits begins with."""
    prefix = next((condition.path for condition in conditions if condition.match_type == "prefix"), ())
    return tuple(takewhile(lambda label: label != _ANY_LABEL, prefix))


def fits_conditions(namespace: Namespace, conditions: Sequence[MatchCondition]) -> bool:
    def fits(condition: MatchCondition) -> bool:
        spare = len(namespace) - len(condition.path)
        labels = namespace if condition.match_type == "prefix" else namespace[spare:]
        return spare >= 0 and all(
            wanted in (_ANY_LABEL, label) for wanted, label in zip(condition.path, labels, strict=False)
        )

    return all(map(fits, conditions))


def _has_operators(wanted: Any) -> bool:
    return isinstance(wanted, dict) and any(name.startswith("$") for name in wanted)


def _test(wanted: Any) -> Test:
    if _has_operators(wanted):
        operators = [_operator(name, operand) for name, operand in wanted.items()]
        return lambda value: all(test(value) for test in operators)
    if isinstance(wanted, dict):
        fields = {name: _test(each) for name, each in wanted.items()}
        return lambda value: isinstance(value, dict) and all(test(value.get(name)) for name, test in fields.items())
    if isinstance(wanted, list):
        parts = [_test(each) for each in wanted]
        return lambda value: (
            isinstance(value, list)
            and len(value) == len(parts)
            and all(test(each) for test, each in zip(parts, value, strict=True))
        )
    return lambda value: bool(value == wanted)


def _operator(name: str, operand: Any) -> Test:
    if name in ("$eq", "$ne"):
        return lambda value: bool(value == operand) == (name == "$eq")
    if name in ("$in", "$nin") and isinstance(operand, list):
        return lambda value: (value in operand) == (name == "$in")
    if name in ORDERINGS and (bound := _number(operand)) is not None:
        return lambda value: (number := _number(value)) is not None and ORDERINGS[name](number, bound)
    if name in ORDERINGS and isinstance(operand, str):
        return lambda value: isinstance(value, str) and ORDERINGS[name](value, operand)
    raise InvalidInput(
        f"filter cannot use {name[:20]!r} so. $eq and $ne take any value, $in and $nin a list, "
        f"and {' '.join(ORDERINGS)} a number or a string."
    )


def _number(value: Any) -> float | None:
    """LangGraph compares "5" as 5."""
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return None
