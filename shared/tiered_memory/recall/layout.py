"""What recall works out once for a snapshot of the archive."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tiered_memory.archive.heads import ROLES
from tiered_memory.archive.index import UserIndex
from tiered_memory.language.traits import INSTRUCTION
from tiered_memory.recall.rewrite import Names

Rows = NDArray[np.intp]
Values = NDArray[np.float64]

REACH = 2
"""How many turns before and after a turn count as its surroundings."""
_USERS_HEAD_START = 0.3
_LONGEST_INSTRUCTION = 80  # keywords
_CENTRE_SAMPLE = 256
_FEWEST_FOR_A_CENTRE = 30


class Layout:
    """Turns are numbered conversation by conversation, so that neighbours in talk are neighbours in number.

    A memory is a conversation of one turn. `REACH` empty turns pad both ends.
    """

    def __init__(self, index: UserIndex) -> None:
        heads = index.heads
        sessions = np.ascontiguousarray(heads["session"])
        order = np.argsort(sessions, kind="stable")
        starts = np.flatnonzero(_changes(heads["item"][order]))
        first_rows = order[starts]
        self.turn_of_row: Rows = np.empty(len(index), np.intp)
        self.turn_of_row[order] = np.repeat(np.arange(len(starts)) + REACH, np.diff(starts, append=len(index)))
        self.first_row: Rows = _padded(first_rows)
        self.last_row: Rows = _padded(order[np.append(starts[1:], len(index)) - 1])
        self.conversation: Rows = _padded(np.cumsum(_changes(sessions[first_rows]) | (sessions[first_rows] == 0)))
        roles = np.ascontiguousarray(heads["role"])
        self.memories: Rows = np.flatnonzero(roles == ROLES[None])
        self.head_start = ((roles == ROLES["user"]) | (roles == ROLES[None])) * np.float32(_USERS_HEAD_START)
        self.lengths: Values = heads["length"].astype(np.float64)
        self.mean_length = max(float(self.lengths.mean()), 1.0)
        # Not the index itself, whose memo holds this: the cycle would keep an evicted index in memory.
        self._heads, self._vectors, self._scales = heads, index.vectors, index.scales

    def beside(self, turns: Rows, step: int) -> Rows:
        """The turns `step` further on, or the empty turn 0 where the conversation has none."""
        return np.where(self.conversation[turns + step] == self.conversation[turns], turns + step, 0)

    @cached_property
    def speakers(self) -> Names:
        rows = np.flatnonzero(self._heads["speaker"])
        rows = rows[self._heads["role"][rows] != ROLES["tool"]]
        first, second = (np.unique(self._heads[column][rows]).tolist() for column in ("speaker", "second_name"))
        return Names(frozenset(first), frozenset(second))

    @cached_property
    def instructions(self) -> Rows:
        """The user's messages that say how to answer from then on. A long one is more likely a pasted prompt."""
        rows: Rows = np.flatnonzero(self._heads["traits"] & INSTRUCTION)
        turns = self.turn_of_row[rows]
        is_short = (self.first_row[turns] == self.last_row[turns]) & (self.lengths[rows] <= _LONGEST_INSTRUCTION)
        return np.compress(is_short & (self._heads["role"][rows] == ROLES["user"]), rows)

    @cached_property
    def centre(self) -> NDArray[np.float32] | None:
        """The user's mean vector: what all of their texts have in common, and so tells none apart."""
        rows = np.flatnonzero(self._scales)
        if len(rows) < _FEWEST_FOR_A_CENTRE:
            return None
        rows = rows[:: -(-len(rows) // _CENTRE_SAMPLE) | 1]  # an odd stride meets both sides of a dialogue
        return np.asarray(self._scales[rows] @ self._vectors[rows].astype(np.float32) / len(rows), np.float32)


def layout_of(index: UserIndex) -> Layout:
    if "layout" not in index.memo:
        index.memo["layout"] = Layout(index)
    layout: Layout = index.memo["layout"]
    return layout


def _changes(values: NDArray[np.uint32]) -> NDArray[np.bool_]:
    changes = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=changes[1:])
    return changes


def _padded(values: Rows) -> Rows:
    return np.concatenate([np.zeros(REACH, np.intp), values, np.zeros(REACH, np.intp)])
