"""Telling a messenger's text export from a note. As a note, it would lose who spoke and when."""

import re
import unicodedata
from collections.abc import Mapping

from tiered_memory.language import labels
from tiered_memory.transfer.source import fault

_DAY = r"\d{1,4}[-./] ?\d\d?[-./] ?\d{1,4}\.?"
_CLOCK = r"(?:[^\W\d]{2} ?)?\d\d?[:.]\d\d(?:[:.]\d\d)?(?: ?[AaPp]\.? ?[Mm]\.?)?"
_STAMP = rf"(?:{_DAY},? {_CLOCK}|{_CLOCK}, {_DAY})"
_NAME = r"(?P<name>[^:\[\]\t]{1,40}?)"
_STAMPED = [
    re.compile(rf"\[?{_STAMP}\]?(?: -|,)?\s{_NAME} ?: "),
    re.compile(rf"{_STAMP} {_NAME}(?:\(\d+\)|<\S+>)?$"),
    re.compile(rf"{_NAME},? [\[(]?{_STAMP}[\])]?:?$"),
    re.compile(rf"{_CLOCK}\t{_NAME}\t"),
]
_LABELLED = re.compile(rf"(?:\[?(?:{_STAMP}|{_CLOCK})\]?(?: -)? )?[<\[*]*{_NAME}\**(?:[:>\]]|$)")
_LINES_TRIED = 200
_READ_OF_A_LINE = 120


def refuse_chat(start: str, roles: Mapping[str, str], *, is_said_to_be_text: bool) -> None:
    speakers: list[tuple[int, str]] = []
    for number, whole in enumerate(start.split("\n", _LINES_TRIED)[:_LINES_TRIED], 1):
        line = unicodedata.normalize("NFKC", whole[:_READ_OF_A_LINE]).replace("\u200e", "").strip()
        stamped = next(filter(None, (pattern.match(line) for pattern in _STAMPED)), None)
        named = stamped or _LABELLED.match(line)
        if named and labels.label(named["name"]) in roles:
            raise fault(number, _cause("roles cannot be applied to", "leave roles out and set format to text"))
        if stamped and not stamped["name"].split()[0].isupper():  # a server's log has its levels there
            speakers.append((number, stamped["name"]))
    names = {name for _, name in speakers}
    if not is_said_to_be_text and len(names) > 1 and (len(speakers) > len(names) or speakers[0][0] == 1):
        raise fault(speakers[0][0], _cause("speakers and times cannot be read from", "set format to text"))


def _cause(what: str, to_keep: str) -> str:
    return (
        f"it looks like a chat, and {what} plain text. Export or save it as JSON, or as CSV with the columns "
        f"time, speaker and text. To keep it as a note, {to_keep}."
    )
