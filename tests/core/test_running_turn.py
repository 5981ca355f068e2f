"""Requests within one turn, read as a provider with signed thinking reads them."""

import json
import random
from datetime import timedelta
from itertools import count, pairwise

import pytest

from tests.support.chat import assert_valid_request, assistant, calling, exchanges, result, texts, user
from tiered_memory import Policy
from tiered_memory.text.tokens import estimate_tokens

FOLDED = "<earlier_steps>"


class SigningModel:
    """Its thinking is valid only after the very messages, and the very thinking, that it was made from."""

    def __init__(self):
        self.requests = []
        self._signed = {}
        self._numbers = count(1)

    def read(self, context):
        assert_valid_request(context.to_openai())
        self._seen, self._last_thought = [], None
        request = []
        for message in context.to_messages():
            parts = message.content if isinstance(message.content, list) else []
            signatures = [part["signature"] for part in parts if part["type"] == "thinking"]
            for signature in signatures:
                prefix, previous = self._signed[signature]
                assert prefix == self._seen and self._last_thought in (None, previous)
                self._last_thought = signature
            self._seen.append((message.role, message.text, json.dumps(message.tool_calls)))
            request.append((*self._seen[-1], signatures))
        self.requests.append(request)
        return request

    def step(self, *outputs, arguments="{}", thought="Let me look."):
        """Calls that answer the last request, and their results."""
        number = next(self._numbers)
        self._signed[f"s{number}"] = self._seen, self._last_thought
        thinking = {"type": "thinking", "thinking": thought, "signature": f"s{number}"}
        ids = [f"c{number}.{place}" for place in range(len(outputs))]
        return [calling(*ids, arguments=arguments, content=[thinking]), *map(result, ids, outputs)]

    def breaks(self):
        return sum(not extends(later, earlier) for earlier, later in pairwise(self.requests))


def extends(later, earlier):
    return later[: len(earlier)] == earlier


def page(number, size=1600):
    return f"Page {number}. {'some words ' * (size // 11)}Status {number}: fine"


def prepared(memory, name="ana"):
    ana = memory.user(name)
    ana.remember("Never ring after nine", pinned=True)
    ana.remember("Answer in French", kind="instruction")
    ana.remember("Lives in Porto", key="city")
    chat = ana.session("s")
    chat.set_goal("Audit the pages")
    chat.add(exchanges(12))
    return ana, chat


def run_loop(chat, model, steps, **options):
    """As an agent does, it stores the question only once the model has answered."""
    context = chat.context("Read them all", **options)
    model.read(context)
    chat.add(user("Read them all"))
    for number in range(1, steps + 1):
        chat.add(model.step(page(number), arguments=json.dumps({"page": number})))
        context = chat.context(**options)
        request = model.read(context)
        assert request[-1][1] == page(number)
        assert all(words in context.text for words in ("Audit the pages", "Never ring", "Answer in French"))
    return context


def test_forty_steps_only_add_to_the_request_and_all_their_thinking_returns(memory):
    model = SigningModel()

    context = run_loop(prepared(memory)[1], model, 40)

    assert model.breaks() == 0 and not context.degraded
    assert sum(len(signatures) for *_, signatures in model.requests[-1]) == 40


def test_a_long_loop_is_folded_seldom_and_to_a_line_a_step(sqlite_memory):
    model = SigningModel()

    context = run_loop(prepared(sqlite_memory)[1], model, 120)

    assert 1 <= model.breaks() <= 3
    assert context.tokens <= 36_000 and not context.degraded
    [note] = [text for text in texts(context.messages) if text.startswith(FOLDED)]
    lines = note.splitlines()[2:-1]
    whole = sum(message.role == "tool" for message in context.messages)
    assert len(lines) + whole == 120
    assert lines[6].startswith('7. look_up({"page": 7}) → Page 7. some') and lines[6].endswith("Status 7: fine")


@pytest.mark.parametrize(("policy", "options"), [("chat", {}), ("auto", {"max_tokens": 2000})])
def test_under_the_callers_budget_old_steps_go_first_and_it_is_said(open_store, policy, options):
    chat = prepared(open_store(":memory:", policy=policy))[1]

    context = run_loop(chat, SigningModel(), 40, **options)

    assert context.tokens <= 2000
    assert any("steps were folded, to fit the budget of 2000" in reason for reason in context.degraded)


@pytest.mark.parametrize("policy", ["auto", "minimal", "task"])
@pytest.mark.parametrize("large", ["arguments", "thought"])
def test_the_newest_step_is_sent_however_large(open_store, policy, large):
    chat, model = prepared(open_store(":memory:", policy=policy))[1], SigningModel()
    run_loop(chat, model, 0)
    step = model.step("Saved.", **{large: json.dumps("word " * 3400)})
    chat.add(step)

    context = chat.context()
    model.read(context)

    assert context.messages[-2].tool_calls == step[0]["tool_calls"] and context.messages[-1].text == "Saved."
    assert "Answer in French" in context.text
    over_budget = context.tokens > Policy.preset(policy).max_tokens and policy != "auto"
    assert over_budget == any("always sent" in reason for reason in context.degraded)


def test_an_unread_result_is_whole_up_to_the_limit_and_a_cut_is_said(sqlite_memory):
    chat = sqlite_memory.user("ana").session("s")
    chat.add([user("Read them"), calling("a"), result("a", page(1, 350_000))])
    assert chat.context().messages[-1].text == page(1, 350_000)

    chat.add([calling("b", "c"), result("b", page(2, 900_000)), result("c", page(3))])
    context = chat.context()

    *_, cut, whole = texts(context.messages)
    assert cut.startswith("Page 2") and cut.endswith("Status 2: fine") and whole == page(3)
    assert 80_000 < context.tokens < 100_100
    assert context.degraded == (
        "The output of look_up was cut in the middle, to fit the limit of 100000 tokens a step",
    )


def test_what_is_learned_waits_for_the_next_turn_and_what_is_forgotten_goes_at_once(memory):
    (ana, chat), model = prepared(memory), SigningModel()
    run_loop(chat, model, 1)

    ana.remember("Plays the oboe", key="instrument")
    chat.add(model.step("more"))
    assert "oboe" not in str(model.read(chat.context())) and model.breaks() == 0
    assert "oboe" in chat.context("Something else").text

    ana.forget(ana.facts()["city"].id)
    for _ in range(3):
        chat.add(model.step("more"))
        assert "Porto" not in str(model.read(chat.context()))
    assert model.breaks() == 1


def test_what_a_sharing_user_forgets_goes_at_once(sqlite_memory):
    team, chat = sqlite_memory.user("team"), sqlite_memory.user("ana").session("s")
    secret = team.remember("The staging server is called heron", kind="passage")
    chat.add([user("staging server name"), calling("c"), result("c")])
    assert "heron" in chat.context(shared=[team]).text

    team.forget(secret.id)

    assert "heron" not in chat.context(shared=[team]).text


@pytest.mark.parametrize("kind", ["message", "fact"])
def test_what_expires_in_the_middle_of_a_turn_goes(open_store, clock, kind):
    ana = open_store(":memory:", policy=Policy(ttl={kind: timedelta(hours=1)})).user("ana")
    said = "The zebra kettle leaks from its base"
    ana.session("old").add(user(said)) if kind == "message" else ana.remember(said, key="kettle")
    clock.advance(timedelta(minutes=50))
    chat = ana.session("s")
    chat.add([user("zebra kettle"), calling("c"), result("c")])
    assert "leaks" in chat.context().text

    clock.advance(timedelta(minutes=20))

    assert "leaks" not in chat.context().text


def test_a_step_reads_and_counts_only_what_is_new(open_store):
    counted = []
    policy = Policy(token_counter=lambda text: counted.append(len(text)) or estimate_tokens(text))
    chat = prepared(open_store(":memory:", policy=policy))[1]
    run_loop(chat, SigningModel(), 30)

    counted.clear()
    chat.add([calling("last"), result("last", page(31))])
    chat.context()

    assert len(page(31)) <= sum(counted) < 3 * len(page(31))


def test_a_caller_who_changes_a_context_does_not_change_the_next(sqlite_memory):
    chat = sqlite_memory.user("ana").session("s")
    chat.add([user([{"type": "text", "text": "Look"}]), calling("c"), result("c")])
    before = chat.context().to_openai()

    question, call, _ = chat.context().messages
    question.content.clear()
    call.tool_calls[0]["id"] = "other"

    assert chat.context().to_openai() == before


def test_folded_steps_that_come_back_as_history_are_not_stored(open_store):
    memory = open_store(":memory:", policy="chat")
    request = run_loop(prepared(memory)[1], SigningModel(), 8).to_openai()
    assert FOLDED in str(request)

    stored = memory.user("bo").session("s").add(request)

    assert FOLDED not in str(stored) and stored[-2].tool_calls


POLICIES = [Policy(), Policy(turn_tokens=3000), Policy(max_tokens=2500), Policy(max_tokens=1200, turn_tokens=1500)]


@pytest.mark.parametrize("seed", range(16))
def test_in_any_turn_each_request_extends_the_last_or_is_a_legal_fold(open_store, tmp_path, seed):
    chance, policy = random.Random(seed), POLICIES[seed % len(POLICIES)]
    users = [open_store(str(tmp_path / "m.db"), policy=policy).user("ana") for _ in range(2)]
    ana, chat = prepared(open_store(str(tmp_path / "m.db"), policy=policy))
    known, forgotten = [], []
    room = policy.turn_tokens or policy.max_tokens
    for turn in range(3):
        model, question = SigningModel(), f"Check the kettle ({turn})"
        stored_first = chance.random() < 0.5
        chat.add([user(question)] * stored_first)
        before = chat.context(question)
        model.read(before)
        chat.add([user(question)] * (not stored_first))
        for number in range(chance.randrange(1, 20)):
            outputs = [page(number, chance.choice([20, 300, 1500, 9000])) for _ in range(chance.choice([1, 1, 3]))]
            step = model.step(*outputs, arguments=json.dumps("x" * chance.choice([5, 900])))
            chat.add(step)
            event = chance.choice(["learn", "forget", "move", "retry", "preview", None, None, None])
            if event == "learn":
                known.append(ana.remember(f"Owns kettle k{turn}x{number}y", key=f"kettle:{turn}:{number}"))
            elif event == "forget" and known:
                forgotten.append(known.pop())
                chance.choice(users).forget(forgotten[-1].id)
            elif event == "move":
                chat = chance.choice(users).session("s")
            elif event in ("retry", "preview"):
                chat.context(None if event == "retry" else "Another question")

            context = chat.context()
            request = model.read(context)

            step_tokens = sum(map(estimate_tokens, [*outputs, json.dumps(step[0]["tool_calls"])])) + 40
            taken = before.token_split["window"] if policy.turn_tokens else before.tokens
            if event not in ("forget", "move") and taken + step_tokens <= room:
                assert extends(request, model.requests[-2])
            results = [text for _, text, *_ in request[-len(outputs) :]]
            assert results == outputs or (step_tokens > room - 300 and "was cut" in str(context.degraded))
            assert all(words in context.text for words in ("Audit the pages", "Never ring", "Answer in French"))
            assert not any(memory.text in str(request) for memory in forgotten)
            assert context.tokens <= policy.max_tokens + policy.turn_tokens
            before = context
        chat.add(assistant("Done."))
