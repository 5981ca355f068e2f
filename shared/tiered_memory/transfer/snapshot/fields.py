"""The types of an export's fields. Text and JSON are held to the same checks as the arguments of a call."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    StringConstraints,
    ValidationError,
    model_validator,
)

from tiered_memory.errors import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.storage.columns import micros, moment


class Record(BaseModel):
    """An unknown field is refused: dropping it would restore less than the file holds."""

    model_config = ConfigDict(strict=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_left_out(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: value for name, value in given.items() if value is not None}

    @classmethod
    def read(cls, given: dict[str, Any], what: str) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            first = error.errors(include_input=False)[0]
        if first["type"] == "extra_forbidden":  # its name is not repeated: it could be anyone's words
            raise InvalidInput(f"{what} has a field that this version of the format does not have.")
        place = ".".join(map(str, (what, *first["loc"])))
        raise InvalidInput(f"{place}: {first['msg'].removeprefix('Value error, ').rstrip('.')}.")

    def written(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)


def iso(time: int) -> str:
    return moment(time).isoformat().replace("+00:00", "Z")


def time(value: object, what: str) -> int:
    return micros(checks.moment(value, what))


def _any_text(value: object, what: str) -> str:
    return checks.text(value, what, may_be_blank=True)


def _checked_by(check: Callable[[object, str], Any]) -> PlainValidator:
    def validate(value: object) -> Any:
        return check(value, "it")

    return PlainValidator(validate)


Time = Annotated[int, _checked_by(time), PlainSerializer(iso)]
Identifier = Annotated[str, _checked_by(checks.identifier)]
Text = Annotated[str, _checked_by(checks.text)]
AnyText = Annotated[str, _checked_by(_any_text)]
JsonObject = Annotated[dict[str, Any], _checked_by(partial(checks.metadata, limit=checks.MAX_TEXT_BYTES))]
JsonValue = Annotated[Any, _checked_by(checks.json_value)]
Metadata = Annotated[dict[str, Any], _checked_by(checks.metadata)]
Zone = Annotated[str, PlainValidator(checks.zone_name)]
Position = Annotated[int, Field(ge=1, le=2**48)]
Share = Annotated[float, Field(ge=0, le=1)]
MemoryId = Annotated[str, StringConstraints(pattern=r"^mem_[0-9a-f]{32}$")]
ItemId = Annotated[str, StringConstraints(pattern=r"^item_[0-9a-f]{32}$")]
Label = Annotated[str, StringConstraints(pattern=r"^[^.\x00]+$")]
Hash = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{32}$")]
NarrowMark = Annotated[int, Field(ge=0, le=0xFFFF)]
WideMark = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{14}$")]
