"""Sharing a token budget between the question, the block and the window."""

from collections.abc import Sequence
from typing import NamedTuple

from tiered_memory.archive.heads import MESSAGE
from tiered_memory.inputs.where import Where
from tiered_memory.runtime.scope import Scope
from tiered_memory.short_term import summary
from tiered_memory.short_term.summary import Digest
from tiered_memory.short_term.turns import Turn
from tiered_memory.short_term.window import Window
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.users import User
from tiered_memory.turn import about_user, past
from tiered_memory.turn.block import Block, Line
from tiered_memory.turn.opening import Opening

_CARD_OVERHEAD = 10
_USUAL_CARDS = 4
_USUAL_QUESTION_TOKENS = 60
_READ_CHARACTERS = 2000


class Setting(NamedTuple):
    """What an opening is made for, and from."""

    budget: int
    question_tokens: int
    goal: str | None
    working: Digest
    shared: Sequence[Scope]
    where: Where | None
    shown_elsewhere: Sequence[Turn]
    """What the request holds besides the window, newest first: the running turn, or the application's own history."""


class Assembly:
    """Admits in turn: goal, pins and instructions; newest turns; profile; notes and cards; summary; older turns."""

    def __init__(self, scope: Scope, user: User | None, window: Window, setting: Setting, now: int) -> None:
        self._scope = scope
        self._user = user
        self._window = window
        self._setting = setting
        self._now = now
        self._policy = scope.store.policy
        self._block = Block(self._policy.token_counter)
        self._room = setting.budget - setting.question_tokens
        self._degraded: list[str] = []

    def run(self) -> Opening:
        window, block, goal = self._window, self._block, self._setting.goal
        told = about_user.lines(self._scope, self._user, window, self._setting.where, self._now)
        self._admit([Line("goal", goal, goal), *told.essential] if goal else told.essential, self._room)
        waiting = self._admit(told.binding, self._room // 2)
        essential_lines = len(block)

        window.admit_newest(self._room - block.tokens)
        block_room = self._room - window.tokens
        self._admit([*waiting, *told.helpful], block_room)
        profile_lines = len(block)

        summary_lines = _summary_lines(self._setting.working)
        summary_tokens = sum(self._policy.token_counter(line.text) + _CARD_OVERHEAD for line in summary_lines)
        # The window starts where it would beside an ordinary question's cards, so that it stays put from turn to turn.
        usual_room = self._setting.budget - (block.tokens or block.frame_tokens) - summary_tokens - self._usual_tokens()
        found, certain = self._recall(usual_room, summary_tokens)
        staying = max(certain, window.size)
        in_view = [
            message for turn in (*self._setting.shown_elsewhere, *window.turns_of(staying)) for message in turn.messages
        ]
        self._admit(told.around(found, in_view), self._room - window.tokens_of(staying))
        self._admit(summary_lines, block_room)
        block.settle(block_room)

        window.size = max(certain, self._window_size(usual_room, self._room - block.tokens))
        self._drop_cards_in_view()
        if window.newest_is_cut:
            self._degraded.append(f"The previous turn was cut to fit the budget of {self._setting.budget}")
        return Opening(window.shown, block, essential_lines, profile_lines, self._entities(), tuple(self._degraded))

    def _admit(self, lines: Sequence[Line], room: int) -> list[Line]:
        """Gives those that did not fit."""
        return [line for line in lines if not self._block.admit(line, room)]

    def _usual_tokens(self) -> int:
        """What an ordinary question and its cards take."""
        tokens = _USUAL_QUESTION_TOKENS + min(self._policy.cards, _USUAL_CARDS) * self._card_tokens
        return min(tokens, self._setting.budget // 6)

    @property
    def _card_tokens(self) -> int:
        return self._policy.card_tokens + _CARD_OVERHEAD

    def _window_size(self, usual_room: int, room: int) -> int:
        return self._window.size_for(min(usual_room, room))

    def _recall(self, usual_room: int, summary_tokens: int) -> tuple[past.Past, int]:
        """Cards may take half of the budget from the window. Also gives the turns that stay whatever is found."""
        window = self._window
        free = self._room - (self._block.tokens or self._block.frame_tokens)
        usual_size = self._window_size(usual_room, free)
        beside_window = free - window.tokens_of(usual_size)
        room = min(free - window.tokens, max(beside_window, self._setting.budget // 2))
        if not self._policy.cards or window.question is None or room <= 0:
            return past.Past([], []), 0
        most_taken = min(room, self._policy.cards * self._card_tokens) + summary_tokens
        certain = min(usual_size, self._window_size(usual_room, free - most_taken))
        found = past.lines(
            self._scope,
            self._user,
            window.question.text,
            self._in_view(window.question.text, certain),
            shared=self._setting.shared,
            where=self._setting.where,
            now=self._now,
            room=room,
        )
        self._degraded += found.degraded
        return found, certain

    def _in_view(self, question: str, turns: int) -> past.InView:
        elsewhere = self._setting.shown_elsewhere
        memories: list[StoredMemory] = self._block.subjects("pinned", "profile")
        answered = [message for turn in reversed(elsewhere) if turn.answered for message in turn.messages]
        recent = self._window.messages_of(turns) or answered
        texts = [question, *(message.text for message in recent), *(memory.text for memory in memories)]
        items = [item for turn in (*elsewhere, *self._window.turns_of(turns)) for item in turn.items]
        return past.InView(recent=recent, texts=texts, items=(*items, *(memory.item for memory in memories)))

    def _drop_cards_in_view(self) -> None:
        """The cards may have left room for the very turns that they quote."""
        in_view = {(message.at, message.id) for message in self._window.earlier}
        hits = self._block.subjects("cards")
        self._block.withdraw([hit for hit in hits if hit.kind == MESSAGE and (hit.at, hit.sources[0][1]) in in_view])
        self._block.settle(self._room - self._window.tokens)

    def _entities(self) -> tuple[str, ...]:
        turns = [*self._setting.shown_elsewhere, *self._window.turns_of(self._window.size)]
        names = [name for turn in reversed(turns) for name in self._names_in(turn)]
        return tuple(summary.with_latest_last(self._setting.working.entities, names))

    def _names_in(self, turn: Turn) -> list[str]:
        if "names" not in turn.memo:
            said = [self._scope.store.mask(turn.question.text[:_READ_CHARACTERS])] if turn.question else []
            turn.memo["names"] = summary.entities([], said)
        names: list[str] = turn.memo["names"]
        return names


def _summary_lines(working: Digest) -> list[Line]:
    lines = [Line("summary", working.summary.replace("\n", " | "), working.summary)] if working.summary else []
    if working.requests:
        lines.append(Line("summary", "The user asked, in order: " + " → ".join(working.requests)))
    return lines
