"""From a JSON object or a row, whatever its fields are called, to checked messages."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from tiered_memory.errors import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.inputs.messages import checked_message, checked_messages
from tiered_memory.text.strings import map_strings, well_formed
from tiered_memory.transfer.entries import Reading, Said
from tiered_memory.transfer.formats import names
from tiered_memory.transfer.times import When

_FOR_INTAKE = ("native", "refusal", "reasoning", "reasoning_content", "function_call", "annotations", "audio")


class Record:
    """Fields that are not taken by their meaning become metadata."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        self.left = {name: value for name, value in fields.items() if value is not None}
        self._names = names.meanings(fields)

    def has(self, meaning: str) -> bool:
        return meaning in self._names

    @property
    def is_pair(self) -> bool:
        """A question and its answer, in place of a role and content."""
        is_message = self.has("role") and self.has("content")
        return not is_message and self.has("answer") and (self.has("question") or self.has("content"))

    def values(self, meaning: str) -> list[Any]:
        return [self.left[name] for name in self._names.get(meaning, ()) if name in self.left]

    def take(self, meaning: str) -> Any:
        name = next((name for name in self._names.get(meaning, ()) if name in self.left), None)
        return None if name is None else self.left.pop(name)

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


def _is_time_of_day(text: str) -> bool:
    return sum(map(str.isdigit, text.partition(":")[0])) <= 2


def messages_in(record: Record, reading: Reading, line: int, conversation: int) -> Iterator[Said]:
    session, when = record.take_id("session"), record.take_time(reading, line)
    messages = _pair(record) if record.is_pair else [_message(record, reading)]
    if messages[0]["role"] == "user" and (users := record.values("user_id")):
        reading.note_user(users[0])
    own = record.take("metadata") if all(isinstance(each, dict) for each in record.values("metadata")) else None
    metadata = record.left | (own or {})
    if reading.redact:  # any column may hold what the policy is there to remove
        metadata = map_strings(checks.metadata(metadata, "its metadata"), reading.redact)
    found = (said(fields | {"metadata": metadata}, reading, session or conversation, when) for fields in messages)
    for place, each in enumerate(chain.from_iterable(found)):
        yield each._replace(is_reply=True) if place else each


def said(fields: dict[str, Any], reading: Reading, conversation: str | int, when: When) -> Iterator[Said]:
    """One message in the shape that `add` takes; none if it held only recalled text."""
    try:
        checked = checked_messages([fields], reading.redact)
    except InvalidInput:
        checked_message(fields, "the message")  # the same fault, worded for one message
        raise
    if isinstance(conversation, int):
        reading.conversations[conversation].has_messages = True
    return (Said(conversation, message, when) for message in checked)


def _pair(record: Record) -> list[dict[str, Any]]:
    sides = {
        "user": record.take("content" if record.has("content") else "question"),
        "assistant": record.take("answer"),
    }
    if all(content is None for content in sides.values()):
        raise InvalidInput("it has neither a question nor an answer. Fill it in, or remove it.")
    return [{"role": role, "content": content} for role, content in sides.items() if content is not None]


def _message(record: Record, reading: Reading) -> dict[str, Any]:
    speaker = record.take("role")
    extras = {name: record.left.pop(name) for name in _FOR_INTAKE if name in record.left}
    if speaker is None or not (record.has("content") or record.has("tool_calls") or extras):
        raise InvalidInput("it is not a message. Give it a role and content, or a question and an answer.")
    role, name = _role_of(speaker, reading)
    name = record.take_id("name") or name
    # Old function results and most logs name no call. The window leaves such a result out; recall finds it.
    answers = record.take_id("tool_call_id") or (name or "unknown" if role == "tool" else None)
    return extras | {
        "role": role,
        "content": _content(record),
        "id": record.take_id("id"),
        "name": name,
        "tool_calls": record.take("tool_calls"),
        "tool_call_id": answers,
    }


def _role_of(speaker: object, reading: Reading) -> tuple[str, str | None]:
    """The role, and the speaker's name if the caller had to say whose it is."""
    speaker = speaker.get("role") if isinstance(speaker, dict) else speaker
    label = names.label(str(speaker))
    if label in reading.roles:
        return reading.roles[label], None if label in names.ROLES else well_formed(str(speaker).strip())
    if label in names.ROLES:
        return names.ROLES[label], None
    raise InvalidInput(
        "its role is not user, assistant, system or tool. "
        "If it is a speaker's name, set roles to say who is who, such as Ana=user and Support=assistant."
    )


def _content(record: Record) -> Any:
    content = record.take("content")
    while isinstance(content, str | list) and (others := record.values("content")) and isinstance(others[0], str):
        other = record.take("content")
        if isinstance(content, str) and content and other and other != content:
            raise InvalidInput("two of its fields could be the message, such as content and text. Rename one of them.")
        content = content or other
    return str(content) if type(content) in (int, float) else content
