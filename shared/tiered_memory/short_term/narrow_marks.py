"""The first schema kept 16 bits of a forgotten message. Among 2,000 such marks, one new message in 33 finds its own.

So a narrow mark alone decides nothing. Where its neighbours match too, it is replaced by the whole fingerprint.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from tiered_memory.short_term.alignment import Line
from tiered_memory.storage import outlines, tombstones
from tiered_memory.storage.outlines import Outline
from tiered_memory.storage.tombstones import Tombstone, narrow_mark
from tiered_memory.storage.write import Write

_START = -1


def widen(write: Write, session: str, history: Sequence[Line]) -> None:
    fingerprints = [line.fingerprint or 0 for line in history if line.role != "system"]
    sent = [narrow_mark(each) for each in fingerprints]
    if set(sent).isdisjoint(stone.mark for stone in tombstones.narrow(write, session)):
        return
    said = [each for each in outlines.of_session(write, session) if each.role != "system"]
    places: list[Outline | Tombstone] = [*said, *tombstones.of_session(write, session)]
    places.sort(key=lambda each: each.item or 0)
    for here, there in dict(_recognised(places, sent)).items():
        stone = places[here]
        if isinstance(stone, Tombstone) and stone.wide_mark is None:
            tombstones.save(write, stone._replace(wide_mark=fingerprints[there]))


def _recognised(places: Sequence[Outline | Tombstone], sent: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Places of the conversation and of the history that hold the same message."""
    stored = [_mark(each) for each in places]
    # A reply that is always the same stands beside every message, so it vouches for none.
    common = {mark for mark, count in Counter(stored).items() if count > 1}
    stored_pairs = dict(_neighbours(stored, common))
    for marks, (first, second) in _neighbours(sent, common):
        if marks not in stored_pairs:
            continue
        earlier, later = stored_pairs[marks]
        follows_a_forgotten_one = earlier != _START and isinstance(places[earlier], Tombstone)
        ends_the_same_run = follows_a_forgotten_one and later == len(places) - 1
        anchors = [] if earlier == _START else [(earlier, first)]
        if second < len(sent) - 1 or ends_the_same_run or isinstance(places[later], Outline):
            anchors.append((later, second))  # else it is the history's last message, where a new one stands
        for here, there in anchors:
            yield here, there
            for step in (-1, 1):
                beside = zip(_onwards(here, step, stored), _onwards(there, step, sent), strict=False)
                yield from takewhile(lambda pair: stored[pair[0]] == sent[pair[1]] in common, beside)


def _neighbours(marks: Sequence[int], common: set[int]) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """Each two telling marks that follow one another, with their places."""
    telling = [(_START, _START), *((mark, place) for place, mark in enumerate(marks) if mark not in common)]
    for (mark, place), (next_mark, next_place) in pairwise(telling):
        yield (mark, next_mark), (place, next_place)


def _onwards(place: int, step: int, marks: Sequence[int]) -> range:
    return range(place + step, len(marks) if step > 0 else -1, step)


def _mark(place: Outline | Tombstone) -> int:
    if isinstance(place, Outline):
        return narrow_mark(place.fingerprint)
    return narrow_mark(place.wide_mark or place.mark or 0)
