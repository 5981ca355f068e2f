"""A JSON object or a row, whose fields are taken by their meaning, whatever they are called."""

from collections.abc import Mapping
from typing import Any

from tiered_memory.inputs import checks
from tiered_memory.language import labels
from tiered_memory.text.strings import map_strings
from tiered_memory.transfer.entries import Reading
from tiered_memory.transfer.times import When


class Record:
    """The fields that are left become metadata."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        self.left = {name: value for name, value in fields.items() if value is not None}
        self._names = labels.meanings(fields)

    def has(self, meaning: str) -> bool:
        return meaning in self._names

    @property
    def is_pair(self) -> bool:
        """A question and its answer, in place of a role and content."""
        if self.has("role") and self.has("content"):
            return False
        return self.has("answer") and any(map(self.has, ("question", "instruction", "content", "rejected")))

    @property
    def is_message(self) -> bool:
        return not self.is_pair and self.has("content") and bool(self.has("role") or self.account_fields())

    @property
    def is_memory(self) -> bool:
        return self.has("memory") and not self.has("content") and not self.is_pair

    def account_fields(self) -> list[str]:
        """Those that may say who wrote, where no field says so outright."""
        users = [name for name in self._names.get("question", ()) if labels.plain(name) in labels.SPEAKER_OR_QUESTION]
        return [*self._names.get("account", ()), *users, *self._names.get("name", ())]

    def filled(self, meaning: str) -> list[str]:
        """The names of the fields that have this meaning and a value, the likeliest first."""
        return [name for name in self._names.get(meaning, ()) if name in self.left]

    def values(self, meaning: str) -> list[Any]:
        return [self.left[name] for name in self.filled(meaning)]

    def take(self, meaning: str) -> Any:
        names = self.filled(meaning)
        return self.left.pop(names[0]) if names else None

    def take_id(self, meaning: str) -> str | None:
        value = self.take(meaning)
        if isinstance(value, float) and value.is_integer():  # as data frames write a column with gaps
            value = int(value)
        return None if value == "" else checks.optional_identifier(value, f"its {meaning}")

    def take_time(self, reading: Reading, line: int) -> When:
        time = self.take("time")
        if time is None or (self.values("date") and isinstance(time, str) and _is_time_of_day(time)):
            time = " ".join(str(part) for part in (self.take("date"), time) if part is not None)
        return reading.times.read(time, line)

    def take_metadata(self, reading: Reading) -> dict[str, Any]:
        """Call it last."""
        own = self.take("metadata") if all(isinstance(each, dict) for each in self.values("metadata")) else None
        metadata = self.left | (own or {})
        if reading.redact:  # any column may hold what the policy is there to remove
            metadata = map_strings(checks.metadata(metadata, "its metadata"), reading.redact)
        return metadata


def _is_time_of_day(text: str) -> bool:
    return sum(map(str.isdigit, text.partition(":")[0])) <= 2
