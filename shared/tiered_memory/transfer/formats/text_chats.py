"""A chat saved as plain text, as by WhatsApp, WeChat or QQ. As a note, it would lose who spoke and when."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from tiered_memory.errors import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.language import labels
from tiered_memory.transfer.entries import BOOKKEEPING, LARGEST_RECORD, Entry, Reading, at_line
from tiered_memory.transfer.formats.records import entries_in
from tiered_memory.transfer.source import Source, fault

_DAY = r"(?P<day>\d{1,4}[-./年] ?\d\d?[-./月] ?\d{1,4}[.日]?)"
_CLOCK = r"(?P<clock>(?:[^\W\da-zA-Z]{2} ?)?\d\d?[:.]\d\d(?:[:.]\d\d)?(?: ?[AaPp]\.? ?[Mm]\.?)?)"
_STAMPS = (rf"{_DAY},? {_CLOCK}", rf"{_CLOCK}, {_DAY}")
_NAME = r"(?P<name>[^:\[\]\t]{1,40}?)"
_SHAPES = (
    r"\[?{stamp}\]?(?: -|,)?\s{name} ?:(?: |$)",
    r"{stamp} {name}(?:\(\d+\)|<\S+>)?$",
    r"{name},? [\[(]?{stamp}[\])]?:?$",
)
_LAYOUTS = [re.compile(shape.format(stamp=stamp, name=_NAME)) for shape in _SHAPES for stamp in _STAMPS]
_NOTICES = [re.compile(shape.format(stamp=stamp)) for shape in (r"\[{stamp}\] ", "{stamp} - ") for stamp in _STAMPS]
_UNDATED = re.compile(rf"{_CLOCK}\t{_NAME}\t")
_LABELLED = re.compile(rf"(?:\[?{_CLOCK}\]?(?: -)? )?[<\[*]*{_NAME}\**(?:[:>\]]|$)")
_DOT_IN_CLOCK = re.compile(r"\.(?=\d)")
_MARK = "\u200e"
_STAND_IN = re.compile(
    rf"{_MARK}.*|<(?:[^\W\d]+(?: [^\W\d]+)+|[^\x00-\x7f]+)>"
)  # WhatsApp's, for a picture or a notice
_SAME_WIDTH = str.maketrans("\u202f\xa0\u3000：（），", "   :(),")
_LINES_TRIED = 200
_READ_OF_A_LINE = 120
_OTHER_WAYS = "Save it as JSON, or as CSV with the columns time, speaker and text. To keep it as a note, "


@dataclass
class _Turn:
    line: int
    head: re.Match[str]
    lines: list[str] = field(default_factory=list)
    size: int = 0

    def add(self, text: str) -> None:
        self.size += len(text) + 1
        if self.size > LARGEST_RECORD:
            raise fault(self.line, f"the message is longer than the limit of {LARGEST_RECORD:,} characters. Split it.")
        self.lines.append(text)


def is_chat(start: str, roles: Mapping[str, str]) -> bool:
    for layout in (*_LAYOUTS, _UNDATED):
        speakers = _speakers(start, layout)
        names = {name for _, name in speakers}
        if any(labels.label(name) in roles for name in names):
            return True
        people = {name for name in names if not name.split()[0].isupper()}  # a server's log has its levels there
        if len(people) > 1 and (len(speakers) > len(names) or speakers[0][0] == 1):
            return True
    return False


def refuse_unused_roles(start: str, roles: Mapping[str, str]) -> None:
    for layout in (*_LAYOUTS, _UNDATED, _LABELLED) if roles else ():
        for line, name in _speakers(start, layout):
            if labels.label(name) in roles:
                raise fault(
                    line,
                    "it looks like a chat, and roles cannot be applied to a note. If each message has a date and a "
                    f"time, set format to chat. {_OTHER_WAYS}leave roles out and set format to text.",
                )


def read(source: Source, reading: Reading) -> Iterator[Entry]:
    layout = max(_LAYOUTS, key=lambda each: len(_speakers(source.start, each)))
    if not _speakers(source.start, layout):
        raise fault(
            1, f"it looks like a chat, but its messages have no date and time. {_OTHER_WAYS}set format to text."
        )
    for turn in _turns(source, layout, reading):
        text = "\n".join(turn.lines).strip()
        if _STAND_IN.fullmatch(text):
            reading.skipped[BOOKKEEPING] += 1
            continue
        name = turn.head["name"]
        time = f"{turn.head['day']} {_DOT_IN_CLOCK.sub(':', turn.head['clock'])}"
        with at_line(turn.line):
            if not _has_role(name, reading):
                raise InvalidInput(
                    "it looks like a chat, and the role of this speaker is not known. Set roles to say who is who, "
                    "such as Ana=user and Support=assistant. To keep it as a note, set format to text."
                )
            yield from entries_in({"speaker": name, "time": time, "text": text}, reading, turn.line, 0)


def _turns(source: Source, layout: re.Pattern[str], reading: Reading) -> Iterator[_Turn]:
    turn: _Turn | None = None
    for number, whole in source.lines(checks.MAX_TEXT_BYTES):
        line = whole.lstrip(f"{_MARK} ")
        start = _start_of(line)
        head = layout.match(start)
        # Under a line that has only the speaker and the time come words, even if they end in a date.
        awaits_words = turn is not None and not turn.lines and head is not None and head.end() == len(start)
        if head and (not awaits_words or _has_role(head["name"], reading)):
            if turn:
                yield turn
            turn = _Turn(number, head)
            if words := line[head.end() :].strip():
                turn.add(words)
        elif turn and not _is_notice(start, turn):
            turn.add(whole)
        elif start:
            reading.skipped[BOOKKEEPING] += 1
    if turn:
        yield turn


def _is_notice(start: str, before: _Turn) -> bool:
    """It begins as the messages do, but names no speaker."""
    return any(notice.match(start) and notice.match(before.head[0]) for notice in _NOTICES)


def _speakers(start: str, layout: re.Pattern[str]) -> list[tuple[int, str]]:
    lines = enumerate(start.split("\n", _LINES_TRIED)[:_LINES_TRIED], 1)
    heads = ((number, layout.match(_start_of(line.lstrip(f"{_MARK} ")))) for number, line in lines)
    return [(number, head["name"]) for number, head in heads if head and head["name"].strip()]


def _start_of(line: str) -> str:
    """Each character keeps its place."""
    return line[:_READ_OF_A_LINE].translate(_SAME_WIDTH).rstrip()


def _has_role(name: str, reading: Reading) -> bool:
    return labels.label(name) in reading.roles or labels.label(name) in labels.ROLES
