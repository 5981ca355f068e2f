"""Joining the three tiers inside a token budget."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, zip_longest

from tiered_memory.archive.filters import Filters
from tiered_memory.archive.heads import MESSAGE
from tiered_memory.long_term import profile
from tiered_memory.long_term.profile import Profile
from tiered_memory.recall import pipeline
from tiered_memory.recall.pipeline import Card
from tiered_memory.runtime.scope import Scope
from tiered_memory.short_term import summary, transcript
from tiered_memory.short_term.summary import Digest
from tiered_memory.short_term.window import Window
from tiered_memory.storage import sessions, users
from tiered_memory.storage.columns import moment
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.users import User
from tiered_memory.text.tokens import cut_end
from tiered_memory.turn.block import Block
from tiered_memory.types import Context
from tiered_memory.worker.catch_up import catch_up

_NEWEST_TURNS = 2
_FACT_TOKENS = 200
_CARD_OVERHEAD = 10


def build(
    scope: Scope, session_id: str, query: str | None, *, budget: int, shared: Sequence[Scope], note_use: bool
) -> Context:
    store, session = scope.store, sessions.key_of(session_id)
    catch_up(scope, in_session=session, embedded_too=True)
    now = store.now()
    found, row = sessions.read_with_user(scope.sql, session) or (None, None)
    user = profile.settled(scope, found)
    stored = transcript.newest_first(scope, session, row.stamp, now) if row and row.stamp else ()
    window = Window(
        stored,
        query,
        stored_as=query and store.redact(query),
        max_turns=store.policy.max_turns,
        count=store.policy.token_counter,
    )
    working = Digest(**row.digest) if row and row.digest else Digest()
    if working.expires_at is not None and working.expires_at <= now:
        working = Digest()
    context = _Assembly(scope, user, window, budget, now).run(row.goal if row else None, working, shared)
    if note_use and (used := [hit.id for hit in context.hits if hit.kind != MESSAGE]):
        for each in (scope, *shared):  # an id means nothing to any user but its owner
            each.store.activity.note_use(each.identity, used, now)
    return context


class _Assembly:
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
        known = profile.profile(self._scope, self._user, self._now) if self._user else Profile([], [])
        pinned = [memory for memory in known.current if memory.pinned]
        if goal:
            block.admit("goal", goal, self._block_room, goal)
        self._admit_memories("pinned", pinned, known)
        window.admit_answer(self._room, self._budget)
        window.admit_turns(self._room, self._budget, most=_NEWEST_TURNS)
        self._admit_memories("profile", known.current[len(pinned) :][: self._policy.profile_items], known)
        for card in self._cards(shared, summary_tokens=self._policy.token_counter(working.summary)):
            block.admit("cards", card.line, self._block_room, card.hit)
        if working.summary:
            block.admit("summary", working.summary.replace("\n", " | "), self._block_room, working.summary)
        if working.requests:
            block.admit("summary", "The user asked, in order: " + " → ".join(working.requests), self._block_room)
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

    def _admit_memories(self, section: str, memories: Sequence[StoredMemory], known: Profile) -> None:
        zone, count = self._scope.zone(self._user), self._policy.token_counter
        proposed = {memory.chain: memory for memory in known.pending}
        for memory in memories:
            text = memory.text if memory.pinned else cut_end(memory.text, _FACT_TOKENS, count)
            label = memory.key if memory.key and memory.kind != "instruction" else memory.kind
            line = f"[{moment(memory.valid_from).astimezone(zone).date()}] {label}: {text}"
            if change := proposed.get(memory.chain):
                line += f" (unconfirmed change: {cut_end(change.text, _FACT_TOKENS, count)})"
            self._block.admit(section, line, self._block_room, memory)

    def _cards(self, shared: Sequence[Scope], *, summary_tokens: int) -> list[Card]:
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
        found = []
        for scope, user in [(self._scope, self._user), *((other, users.read(other.sql)) for other in shared)]:
            if user is not None:
                own = scope is self._scope
                filters = Filters(now=self._now, without_items=items if own else ())
                recalled = pipeline.recall(
                    scope,
                    user,
                    window.question.text,
                    k=most,
                    filters=filters,
                    recent=recent,
                    shown=texts,
                    with_lines=True,
                )
                self._degraded += recalled.degraded
                label = "" if own else f"(shared, from {scope.identity.user_id}) "
                found.append([replace(card, line=label + card.line) for card in recalled.cards])
        # Scores of two users are not comparable, so their cards take turns.
        return [card for card in chain.from_iterable(zip_longest(*found)) if card][:most]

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
