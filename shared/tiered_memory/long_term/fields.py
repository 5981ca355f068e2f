"""A pydantic model whose fields are keys: checking a value for one, and filling the model from the facts."""

import json
import logging
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from tiered_memory.errors import InvalidInput
from tiered_memory.types import Memory

if TYPE_CHECKING:
    from pydantic import BaseModel
    from pydantic.fields import FieldInfo

Model = TypeVar("Model", bound="BaseModel")
_log = logging.getLogger(__name__)


def by_key(model: type["BaseModel"]) -> dict[str, "FieldInfo"]:
    """A field's key is its alias, if it has one, so that a field can stand for "favorite:color"."""
    return {
        field.validation_alias if isinstance(field.validation_alias, str) else name: field
        for name, field in model.model_fields.items()
    }


def validated(model: type["BaseModel"], key: str, value: object) -> Any:
    """`value` as the JSON of the field's type, or None if the field refuses it."""
    from pydantic import TypeAdapter, ValidationError

    field = by_key(model)[key]
    constrained: Any = Annotated[field.annotation, *field.metadata, None]
    adapter: TypeAdapter[Any] = TypeAdapter(constrained)
    try:
        typed = adapter.dump_python(adapter.validate_json(json.dumps(value)), mode="json")
        # Only the model knows its own validators.
        return None if key in _refused(model, {key: typed}) else typed
    except (ValidationError, TypeError, AttributeError):  # a validator may not expect the other fields to be absent
        return None


def filled(model: type[Model], facts: Mapping[str, Memory]) -> Model:
    from pydantic import BaseModel, ValidationError

    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        raise InvalidInput("profile() takes a pydantic model's class, whose fields are named for keys.")
    values = {key: value for key in by_key(model) if (value := _value_of(key, facts)) is not None}
    for key in _refused(model, values) & values.keys():
        _log.warning("The value of the key %r does not fit %s, so profile() leaves it out.", key, model.__name__)
        del values[key]
    try:
        return model.model_validate_json(json.dumps(values))
    except ValidationError as error:
        names = sorted({str(each["loc"][0]) for each in error.errors() if each["loc"]})
        raise InvalidInput(
            f"This user's facts do not fill {model.__name__}: {', '.join(names) or 'one of its validators'} "
            "has no value that fits. Give a default to each field that may be unknown."
        ) from None


def _value_of(key: str, facts: Mapping[str, Memory]) -> Any:
    """The field "allergy" gathers the keys "allergy:…"."""
    if key in facts:
        return facts[key].text if facts[key].value is None else facts[key].value
    members = [
        fact.value if isinstance(fact.value, str) else name.removeprefix(f"{key}:").replace("_", " ")
        for name, fact in facts.items()
        if name.startswith(f"{key}:") and fact.value is not False
    ]
    return members or None


def _refused(model: type["BaseModel"], values: Mapping[str, Any]) -> set[str]:
    from pydantic import ValidationError

    try:
        model.model_validate_json(json.dumps(values))
    except ValidationError as error:
        return {str(each["loc"][0]) for each in error.errors() if each["loc"]}
    return set()
