"""Who speaks in a record, if anybody does."""

from typing import Any, NamedTuple

from tiered_memory.errors import InvalidInput
from tiered_memory.language import labels
from tiered_memory.text.strings import well_formed
from tiered_memory.transfer.entries import Reading
from tiered_memory.transfer.formats.record import Record

CALL = "function_call"
RESULT = "observation"
_SHAREGPT_STEPS = {CALL: CALL, RESULT: RESULT, "function_response": RESULT}
_IN_AN_ACCOUNT = ("role", "name", "username", "nickname", "displayname", "realname", "globalname", "id")


class Speaker(NamedTuple):
    role: str
    """Or one of ShareGPT's steps, `CALL` and `RESULT`."""
    name: str | None = None


def take_speaker(record: Record, reading: Reading) -> Speaker | None:
    """None if the record names nobody. A `type` names the speaker only if it is a known role."""
    typed = [name for name in record.filled("role") if labels.plain(name) == "type"]
    stated = [name for name in record.filled("role") if name not in typed]
    if zep := _as_zep_has_it(record, reading, stated):
        return zep
    if stated:
        return _known(record.left.pop(stated[0]), reading) or _refuse(stated[0])
    if typed and (speaker := _known(record.left[typed[0]], reading)):
        reading.type_names_speakers = True
        del record.left[typed[0]]
        return speaker
    accounts = [name for name in record.account_fields() if name in record.left]
    for name in accounts:
        if speaker := _known(record.left[name], reading):
            del record.left[name]
            return speaker
    return _refuse(accounts[0]) if accounts and any(record.values("content")) else None


def _as_zep_has_it(record: Record, reading: Reading, stated: list[str]) -> Speaker | None:
    """Its role_type is the role, and its role any name."""
    if not (fields := record.filled("role_type")):
        return None
    label = labels.label(str(record.left[fields[0]]))
    role = labels.ROLES.get(label) or reading.roles.get(label)
    if role is None:
        return None if stated and record.left[stated[0]] else _refuse(fields[0])
    record.take("role_type")
    called = record.left.pop(stated[0]) if stated else ""
    return _known(called, reading) or Speaker(role, well_formed(str(called).strip()) or None)


def _known(value: Any, reading: Reading) -> Speaker | None:
    """With a name if the caller had to say whose role it is."""
    if isinstance(value, dict):
        fields = {labels.plain(name): each for name, each in value.items() if isinstance(each, str | int)}
        found = (_known(fields[name], reading) for name in _IN_AN_ACCOUNT if name in fields)
        return next(filter(None, found), None)
    label = labels.label(str(value))
    if label in reading.roles:
        return Speaker(reading.roles[label], None if label in labels.ROLES else well_formed(str(value).strip()))
    role = labels.ROLES.get(label) or _SHAREGPT_STEPS.get(label)
    return Speaker(role) if role else None


def _refuse(field: str) -> Speaker:
    raise InvalidInput(
        f"its role is not user, assistant, system or tool. If the field {field!r} holds a speaker's name, "
        "set roles to say who is who, such as Ana=user and Support=assistant."
    )
