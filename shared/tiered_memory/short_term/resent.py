"""Knowing again, in the new end of a history, the messages that were cleared or forgotten."""

from collections import defaultdict, deque
from collections.abc import Sequence

from tiered_memory.language.cues import is_small_talk
from tiered_memory.short_term.alignment import Line
from tiered_memory.storage import outlines, tombstones
from tiered_memory.storage.outlines import Outline
from tiered_memory.storage.sql import Sql
from tiered_memory.storage.tombstones import Tombstone
from tiered_memory.types import Message

Earlier = Outline | Tombstone
_LONGEST_SMALL_TALK = 40


def is_commonplace(message: Message) -> bool:
    """People say "yes" and "thanks" again and again, so such words alone don't show that a message is an old one."""
    text = message.text
    return bool(text) and len(text) <= _LONGEST_SMALL_TALK and is_small_talk(text)


def recognise(
    sql: Sql, session: str, messages: Sequence[Message], lines: Sequence[Line], *, after: int
) -> list[Earlier | None]:
    """For each message, the one that it is a repeat of. Each stands for one repeat, and only if written `after`."""
    waiting = _out_of_the_transcript(sql, session, {line.fingerprint or 0 for line in lines}, after=after)
    seen_before = [line.fingerprint in waiting for line in lines]
    found: list[Earlier | None] = []
    for place, (message, line) in enumerate(zip(messages, lines, strict=True)):
        alike = waiting.get(line.fingerprint)
        if alike and is_commonplace(message):
            stands_alone = sum(seen_before[max(0, place - 1) : place + 2]) == 1
            # Of the two, the one that keeps the words: there is nothing in them to forget.
            if isinstance(alike[-1], Outline):
                found.append(alike.pop())
            else:
                found.append(None if stands_alone else alike.popleft())
        else:
            found.append(alike.popleft() if alike else None)
    return found


def _out_of_the_transcript(
    sql: Sql, session: str, fingerprints: set[int], *, after: int
) -> dict[int | None, deque[Earlier]]:
    """By fingerprint, oldest first. A message and its copies count as one."""
    cleared = sorted(outlines.cleared(sql, session, fingerprints))
    latest = {each.original: each for each in cleared}
    for copy in outlines.copies_of(sql, list(latest)):
        if not copy.cleared:
            latest.pop(copy.original, None)
    marked: list[tuple[int | None, Earlier]] = [(each.fingerprint, each) for each in latest.values()]
    marked += [(stone.wide_mark, stone) for stone in tombstones.marked(sql, session, fingerprints) if stone.cleared]
    waiting: dict[int | None, deque[Earlier]] = defaultdict(deque)
    for fingerprint, earlier in sorted(marked, key=lambda pair: pair[1].item or 0):
        if (earlier.item or 0) > after:
            waiting[fingerprint].append(earlier)
    return waiting
