"""Whatever happens in whatever order: one active value for each key, a gapless history, no trace of the forgotten."""

import itertools
from datetime import timedelta

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from tiered_memory import Policy
from tiered_memory.storage.sql import mine
from tiered_memory.storage.tables import PER_USER

SENTENCES = {"city": ["I live in {}", "I moved to {}", "I don't live in {} any more"], "employer": ["I work at {}"]}
KEYS = st.sampled_from(sorted(SENTENCES))
NUMBERS = st.integers(0, 50)
DAYS_AGO = st.sampled_from([0, 0, 0, 1, 5])
USERS = itertools.count()


class AnyOrder(RuleBasedStateMachine):
    def __init__(self, memory, clock):
        super().__init__()
        self.memory, self.clock = memory, clock
        self.user = memory.user(next(USERS))
        self.messages = {}
        self.serial = itertools.count()
        self.forgotten_words, self.forgotten_ids = set(), set()

    def new_word(self):
        return f"Zq{chr(97 + next(self.serial))}ville"

    def pick(self, number, **filters):
        found = [each for each in self.user.memories(limit=None, **filters) if each.key]
        return found[number % len(found)] if found else None

    @rule(
        key=KEYS, number=NUMBERS, session=st.sampled_from("abc"), ago=DAYS_AGO, again=st.booleans(), flush=st.booleans()
    )
    def add(self, key, number, session, ago, again, flush):
        earlier = list(self.messages.values())
        word = earlier[number % len(earlier)] if again and earlier else self.new_word()
        text = SENTENCES[key][number % len(SENTENCES[key])].format(word)
        (message,) = self.user.session(session).add(
            {"role": "user", "content": text, "at": self.clock() - timedelta(ago)}
        )
        self.messages[session, message.id] = word
        if flush:
            assert self.memory.flush()

    @rule(key=KEYS, ago=DAYS_AGO, ttl=st.sampled_from([None, timedelta(days=2)]), pinned=st.booleans())
    def remember(self, key, ago, ttl, pinned):
        self.user.remember(self.new_word(), key=key, ttl=ttl, pinned=pinned, at=self.clock() - timedelta(ago))

    @rule(number=NUMBERS)
    def correct(self, number):
        if (wrong := self.pick(number)) and wrong.status != "rejected":
            self.user.correct(wrong.id, self.new_word())
            assert self.user.get(wrong.id).status == "rejected"

    @rule(number=NUMBERS, accept=st.booleans())
    def resolve(self, number, accept):
        if change := self.pick(number, status="pending"):
            self.user.resolve(change.id, accept=accept)

    @rule(number=NUMBERS)
    def forget_a_memory(self, number):
        if memory := self.pick(number):
            history = self.user.history(memory.key)
            self.user.forget(memory.id)
            self.forgotten_ids |= {each.id for each in history}
            self.forgotten_words |= {each.text for each in history if " " not in each.text}
            assert self.user.history(memory.key) == []

    @precondition(lambda self: self.messages)
    @rule(number=NUMBERS)
    def forget_a_message(self, number):
        session, id = list(self.messages)[number % len(self.messages)]
        word = self.messages.pop((session, id))
        self.user.session(session).forget(id)
        if word not in self.messages.values():
            self.forgotten_words.add(word)

    @rule(days=st.sampled_from([0, 1, 3]))
    def let_time_pass(self, days):
        self.clock.advance(days=days)
        assert self.memory.flush()
        self.memory.maintain()

    @invariant()
    def each_key_has_one_gapless_history(self):
        facts = self.user.facts()
        for key in SENTENCES:
            values = [each for each in self.user.history(key) if each.status in ("active", "superseded")]
            for earlier, later in itertools.pairwise(values):
                is_an_ending = earlier.text.startswith("No longer")
                assert earlier.status == "superseded"
                assert earlier.valid_to == (earlier.valid_from if is_an_ending else later.valid_from)
            holds = bool(values) and not values[-1].text.startswith("No longer")
            assert facts.get(key) == (values[-1] if holds else None)
            assert not holds or (values[-1].status, values[-1].valid_to) == ("active", None)

    @invariant()
    def nothing_forgotten_or_expired_is_left(self):
        memories = self.user.memories(limit=None)
        assert not self.forgotten_ids & {each.id for each in memories}
        assert all(each.expires_at is None or each.expires_at > self.clock() for each in memories)
        assert all(source in self.messages for each in memories for source in each.sources)

    def teardown(self):
        self.memory.flush()
        sql = self.user._scope.sql
        everything = repr([[tuple(row) for row in sql.rows(table.select().where(mine(table)))] for table in PER_USER])
        for word in self.forgotten_words:
            assert word not in everything
            assert not any(word in hit.text for hit in self.user.recall(word))
        assert all(word in everything for word in self.messages.values())
        self.user.erase()


def test_the_history_stays_whole_in_any_order(open_memory, clock):
    memory = open_memory(embedder=None, policy=Policy(summary_tokens=0))
    quick = settings(
        derandomize=True,
        max_examples=20,
        stateful_step_count=25,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: AnyOrder(memory, clock), settings=quick)
