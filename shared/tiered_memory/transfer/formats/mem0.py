"""The memories that mem0's `get_all` and `search` give, and the relations of its graph."""

import json
from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from tiered_memory.errors import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.transfer.entries import Reading, Remembered
from tiered_memory.transfer.formats.record import Record

_THE_USER = "user_id:_"  # so begins the name of the user's own node
_OF_MEM0_ALONE = ("hash", "score", "structured_attributes")


def remembered(record: Record, reading: Reading, line: int) -> Remembered:
    """It is dated by its last update, since mem0 rewrites a memory in place when the fact changes."""
    text = reading.clean(checks.text(record.take("memory"), "its memory"))
    if users := record.values("user_id"):
        reading.note_user(users[0])
    when = reading.times.read(record.left.pop("updated_at", None), line) or record.take_time(reading, line)
    last_day = checks.optional_moment(record.left.pop("expiration_date", None), "its expiration_date")
    for name in _OF_MEM0_ALONE:
        record.left.pop(name, None)
    return Remembered(
        identity=json.dumps([record.take_id("id") or text, *record.values("user_id")]),
        text=text,
        when=when,
        metadata=checks.metadata(record.take_metadata(reading), "its metadata"),
        expires_at=last_day and last_day + timedelta(days=1),
    )


def relations(beside: dict[str, Any], reading: Reading) -> Iterator[Remembered]:
    listed = beside.get("relations")
    for each in listed if isinstance(listed, list) else ():
        if not isinstance(each, dict) or "relationship" not in each:
            continue  # some other producer's field of that name
        parts = [each.get("source"), each["relationship"], each.get("target") or each.get("destination")]
        if not all(isinstance(part, str) and part.strip() for part in parts):
            raise InvalidInput("one of its relations lacks a source, a relationship or a target. Mend or remove it.")
        words = [reading.clean(str(part).removeprefix(_THE_USER).replace("_", " ")) for part in parts]
        yield Remembered(json.dumps(words), " ".join(words), None, {}, kind="relation", value=words)
