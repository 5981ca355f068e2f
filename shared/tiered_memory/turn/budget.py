"""Sharing a token budget between the question, the block and the window."""

from collections.abc import Sequence

from tiered_memory.archive.heads import MESSAGE
from tiered_memory.runtime.scope import Scope
from tiered_memory.short_term import summary
from tiered_memory.short_term.summary import Digest
from tiered_memory.short_term.window import Window
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.users import User
from tiered_memory.turn import about_user, past
from tiered_memory.turn.block import Block, Line
from tiered_memory.types import Context

_NEWEST_TURNS = 2
_CARD_OVERHEAD = 10


class Assembly:
    """Admits in turn: the question; goal and pinned items; newest turns; profile; cards; summary; older turns."""

    def __init__(self, scope: Scope, user: User | None, window: Window, budget: int, now: int) -> None:
        self._scope, self._user, self._window, self._budget, self._now = scope, user, window, budget, now
        self._policy = scope.store.policy
        self._block = Block(self._policy.token_counter)
        self._degraded: list[str] = []

    @property
    def _block_room(self) -> int:
        return self._budget - self._window.question_tokens - self._window.tokens

    @property
    def _room(self) -> int:
        return self._block_room - self._block.tokens

    def run(self, goal: str | None, working: Digest, shared: Sequence[Scope]) -> Context:
        window, block = self._window, self._block
        if self._room < 0:
            self._degraded.append(
                f"The question alone takes {window.question_tokens} tokens, over the budget of {self._budget}"
            )
        told = about_user.lines(self._scope, self._user, window, self._now)
        if goal:
            self._admit([Line("goal", goal, goal)])
        self._admit(told.essential)
        window.admit_answer(self._room, self._budget)
        window.admit_turns(self._room, self._budget, most=_NEWEST_TURNS)
        self._admit(told.helpful)
        self._admit(self._cards(shared, summary_tokens=self._policy.token_counter(working.summary)))
        if working.summary:
            self._admit([Line("summary", working.summary.replace("\n", " | "), working.summary)])
        if working.requests:
            self._admit([Line("summary", "The user asked, in order: " + " → ".join(working.requests))])
        block.settle(self._block_room)
        window.admit_turns(self._room, self._budget)
        self._drop_cards_in_view()
        return self._result(working)

    def _drop_cards_in_view(self) -> None:
        """The cards may have left room for the very turns that they quote."""
        in_view = {(message.at, message.id) for message in self._window.messages}
        hits = self._block.subjects("cards")
        if repeated := [hit for hit in hits if hit.kind == MESSAGE and (hit.at, hit.sources[0][1]) in in_view]:
            self._block.withdraw(repeated)
            self._block.settle(self._block_room)

    def _admit(self, lines: Sequence[Line]) -> None:
        for line in lines:
            self._block.admit(line, self._block_room)

    def _cards(self, shared: Sequence[Scope], *, summary_tokens: int) -> list[Line]:
        window, most = self._window, self._policy.cards
        if not most or window.question is None or self._room <= 0:
            return []
        # Turns that will be in the window even after the largest cards and the summary need no card.
        reserve = most * (self._policy.card_tokens + _CARD_OVERHEAD) + summary_tokens + self._block.frame_tokens
        certain = window.preview(self._room - reserve, self._budget)
        shown: list[StoredMemory] = self._block.subjects("pinned", "profile")
        recent = [*(message for turn in reversed(certain) for message in turn.messages), *window.earlier]
        texts = [window.question.text, *(message.text for message in recent), *(memory.text for memory in shown)]
        items = (
            *window.shown_items,
            *(item for turn in certain for item in turn.items),
            *(each.item for each in shown),
        )
        in_view = past.InView(recent=recent, texts=texts, items=items)
        found = past.lines(self._scope, self._user, window.question.text, in_view, shared=shared, now=self._now)
        self._degraded += found.degraded
        return found.lines

    def _result(self, working: Digest) -> Context:
        window, block, store = self._window, self._block, self._scope.store
        if store.redis and store.redis.problem:
            self._degraded.append(store.redis.problem)
        if store.llm and not (check := store.llm.check()).ok:
            self._degraded.append(check.detail)
        said = [store.mask(message.text[:2000]) for message in window.messages if message.role == "user"]
        return Context(
            messages=tuple(window.messages),
            text=block.text,
            facts={each.key: each.detached() for each in block.subjects("pinned", "profile") if each.key is not None},
            hits=tuple(block.subjects("cards")),
            summary=next(iter(block.subjects("summary")), None),
            goal=next(iter(block.subjects("goal")), None),
            entities=tuple(summary.entities(working.entities, said)),
            tokens=window.question_tokens + window.tokens + block.tokens,
            token_split={"question": window.question_tokens, "window": window.tokens, **block.split()},
            degraded=tuple(dict.fromkeys(self._degraded)),
            _unstored_question=window.unstored_question,
        )
