"""`context`: what one model call needs of the three tiers. Within a turn, each request extends the one before."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tiered_memory.archive import cache as index_cache
from tiered_memory.archive.heads import MESSAGE, NEVER
from tiered_memory.inputs.where import Where
from tiered_memory.language.salience import looks_back
from tiered_memory.long_term import profile
from tiered_memory.policy import Policy
from tiered_memory.policy.defaults import Default
from tiered_memory.runtime.scope import Scope
from tiered_memory.short_term import tail
from tiered_memory.short_term.sizes import message_tokens
from tiered_memory.short_term.summary import Digest
from tiered_memory.short_term.window import Earlier, Window
from tiered_memory.storage import messages, sessions, users
from tiered_memory.storage.columns import has_expired
from tiered_memory.storage.sql import Sql
from tiered_memory.turn import place, report, running
from tiered_memory.turn.budget import Assembly, Setting
from tiered_memory.turn.opening import Opening
from tiered_memory.turn.running import Basis, Key, Sent
from tiered_memory.turn.steps import Room
from tiered_memory.types import Context, Message

_LONGEST_UNREAD_STEP = 100_000
_UNBOUNDED = 2**62
_WIDENING = 2


@dataclass(frozen=True, kw_only=True)
class Options:
    max_tokens: int | None = None
    shared: Sequence[Scope] = ()
    where: Where | None = None
    note_use: bool = True
    window: bool = True
    """False if the application sends its own history: there are then no earlier turns, and no step is folded."""
    turn: str | None = None
    """The name of a turn that is not stored, whose question is the query."""
    steps: Sequence[Message] = ()
    """What the caller holds of the turn. It follows what is stored."""
    continued: bool = False
    """If the turn is stored or named, the model has been called for it and is called again, whatever its steps show."""


def build(scope: Scope, session_id: str, query: str | None, options: Options) -> Context:
    session = sessions.key_of(session_id)

    def after_the_user(sql: Sql) -> None:
        sessions.read(sql, session)
        tail.first_reads(scope, sql, session)
        index_cache.first_reads(scope, sql)

    return _Call(scope.reading_ahead(after_the_user), session, query, options).context()


class _Call:
    def __init__(self, scope: Scope, session: str, query: str | None, options: Options) -> None:
        store = scope.store
        self._scope = scope
        self._session = session
        self._options = options
        self._policy = store.policy
        self._budget = options.max_tokens or store.policy.max_tokens
        self._now = store.now()
        user = users.read(scope.sql)
        self._row = sessions.read(scope.sql, session)
        self._user = profile.settled(scope, user)
        self._users = [self._user, *(users.read(other.sql) for other in options.shared)]
        self._tail = tail.read(scope, session, self._row, self._now, turns=store.policy.max_turns + 1)
        self._place = place.find(store, self._tail, query, name=options.turn, held=options.steps)
        question = self._place.question
        self._asked = question.text if question else None
        self._question_tokens = message_tokens(question, store.policy.token_counter) if question else 0
        self._has_ended = self._place.answered and not options.continued

    def context(self) -> Context:
        scope, options, here = self._scope, self._options, self._place
        sharers = tuple((other.store.id, other.owner) for other in options.shared)
        condition = options.where and options.where.spelled
        key = Key(here.position, here.as_stored, (options.max_tokens, options.window, sharers, condition))
        room = _room(self._policy, options, self._budget - self._question_tokens)
        sent = self._begun(running.last_sent(scope, self._session, key))
        is_alike = self._is_all_there_is(sent.request.full_opening)
        sent = sent.followed_by(here.replies, self._asked, room, is_alike=is_alike)
        if self._has_ended:
            sent = replace(sent, request=sent.request.unsigned(room.count))
        running.keep(scope, self._session, key, sent, latest_position=place.last_item(self._tail.turns[1:]))

        context = report.context_of(
            scope.store, sent.request, here, room, budget=self._budget, question_tokens=self._question_tokens
        )
        if options.note_use and (used := [hit.id for hit in context.hits if hit.kind != MESSAGE]):
            for each in (scope, *options.shared):  # an id means nothing to any user but its owner
                each.store.activity.note_use(each.identity, used, self._now)
        return context

    def _begun(self, last: Sent | None) -> Sent:
        """What was last sent, if the turn goes on and nothing was forgotten since. Otherwise a new beginning."""
        here = self._place
        version = self._row.version if self._row else None
        stamps = (version, *(user.state.epoch if user else None for user in self._users))
        is_under_way = here.current is not None or self._options.turn is not None
        has_replies = bool(here.replies) or (is_under_way and self._options.continued)
        if last and has_replies and not self._has_ended and last.basis.holds(stamps, self._now):
            return last
        opening = self._opening()
        expiries = (time for time in self._expiries(opening) if time is not None and time > self._now)
        basis = Basis(stamps, min(expiries, default=NEVER))
        is_first = not has_replies or (last is None and self._is_all_there_is(opening))
        return running.begun(opening, basis, self._asked, last=last, is_first=is_first)

    def _is_all_there_is(self, opening: Opening) -> bool:
        """The request shows all that the user has ever stored, so none before it can have had a block."""
        ever_stored = self._user.state.next_item - 1 if self._user else 0
        shown = sum(len(turn.stored) for turn in self._tail.turns)
        has_all_turns = len(opening.turns) == len(self._place.earlier.turns)
        return shown == ever_stored and has_all_turns and not opening.text and not self._options.shared

    def _opening(self) -> Opening:
        here, has_window = self._place, self._options.window
        earlier, most = here.earlier, self._policy.max_turns if has_window else 0
        if has_window and self._asked and looks_back(self._asked):
            earlier, most = self._widened(earlier), most * _WIDENING
        running_turn = [here.current] if here.current else []
        setting = Setting(
            budget=self._budget,
            question_tokens=self._questions_share(),
            goal=self._row.goal if self._row else None,
            working=self._digest() if has_window else Digest(),
            shared=self._options.shared,
            where=self._options.where,
            shown_elsewhere=running_turn if has_window else self._tail.turns,
        )
        window = Window(earlier, here.question, most=most, budget=self._budget, count=self._policy.token_counter)
        return Assembly(self._scope, self._user, window, setting, self._now).run()

    def _questions_share(self) -> int:
        """A pasted document must not cost the model its memory, unless the caller has bounded the whole request."""
        is_bounded = self._options.max_tokens is not None or not isinstance(self._policy.max_tokens, Default)
        if is_bounded or not self._policy.turn_tokens:
            return self._question_tokens
        return min(self._question_tokens, self._budget // 2)

    def _widened(self, earlier: Earlier) -> Earlier:
        if earlier.is_whole:
            return earlier
        longer = tail.read(
            self._scope, self._session, self._row, self._now, turns=_WIDENING * self._policy.max_turns + 1
        )
        older = [turn for turn in longer.turns if turn.items[0] < earlier.turns[-1].items[0]]
        return Earlier([*earlier.turns, *older], earlier.questions, longer.is_whole)

    def _digest(self) -> Digest:
        working = Digest(**self._row.digest) if self._row and self._row.digest else Digest()
        return Digest() if has_expired(working.expires_at, self._now) else working

    def _expiries(self, opening: Opening) -> Iterator[int | None]:
        """When something that the opening may quote expires."""
        yield self._tail.expires_at
        yield self._digest().expires_at
        yield from (user.state.memory_expiry for user in self._users if user)
        yield from (memory.expires_at for memory in opening.block.subjects("pinned", "profile"))
        quoted = [messages.key_of(*source) for hit in opening.block.subjects("cards") for source in hit.sources]
        for each in (self._scope, *self._options.shared):
            if quoted and each.store.policy.ttl.get(MESSAGE):
                yield from (stored.expires_at for stored in messages.by_keys(each.sql, quoted).values())


def _room(policy: Policy, options: Options, beside_question: int) -> Room:
    """The running turn has room of its own, unless the caller has given a budget and no such room."""
    count, tokens = policy.token_counter, policy.turn_tokens
    is_default = isinstance(tokens, Default)
    if not options.window:
        return Room(_UNBOUNDED, _UNBOUNDED, holds_opening=False, is_callers=False, count=count)
    if not tokens or (is_default and options.max_tokens is not None):
        return Room(beside_question, beside_question, holds_opening=True, is_callers=True, count=count)
    newest_step = _LONGEST_UNREAD_STEP if is_default else tokens
    return Room(tokens, newest_step, holds_opening=False, is_callers=not is_default, count=count)
