"""Which of several fitting texts comes first."""

import pytest

from tiered_memory import Policy
from tiered_memory.policy.recall import SIGNALS
from tiered_memory.testing import ScriptedLLM


def messages(user, query, **options):
    return [hit.text for hit in user.recall(query, kinds=["message"], **options)]


@pytest.mark.parametrize("query", ["What did I cook yesterday?", "What did I cook on 7 January?", "我昨天 cook 了什么"])
def test_a_named_day_of_the_users_zone_boosts_and_does_not_exclude(sqlite_memory, clock, query):
    ana = sqlite_memory.user("ana", timezone="Asia/Shanghai")
    for dish, at in [("lentil soup", "2025-01-06T17:00Z"), ("a mushroom pie", "2025-01-07T17:00Z")]:
        ana.session(dish).add({"role": "user", "content": f"I cooked {dish}", "at": at})
    clock.set("2025-01-08T02:00Z")
    assert messages(ana, query) == ["I cooked lentil soup", "I cooked a mushroom pie"]


def test_a_day_alone_finds_what_was_said_then(sqlite_memory, say, clock):
    ana = say(sqlite_memory, "Repotted the ferns")
    clock.advance(days=1)
    say(sqlite_memory, "Sold the piano", session="later")
    assert messages(ana, "What happened yesterday?") == ["Repotted the ferns"]


@pytest.mark.parametrize(("first", "second", "query"), [("Ines", "Will", "{}'s bike"), ("李娜", "王小明", "{}的bike")])
def test_the_speaker_who_is_named_comes_first(sqlite_memory, say, first, second, query):
    ana = say(sqlite_memory, (first, "My bike is green"), (second, "My bike is orange"))
    assert messages(ana, "Describe " + query.format(first))[0] == "My bike is green"
    assert messages(ana, "Describe " + query.format(second))[0] == "My bike is orange"


def test_an_answer_is_found_by_the_question_before_it(sqlite_memory, say):
    say(sqlite_memory, ("assistant", "Which breed is the dog?"))
    say(sqlite_memory, "The tap drips", session="meanwhile")
    ana = say(sqlite_memory, "A beagle")
    assert set(messages(ana, "dog breed")) == {"Which breed is the dog?", "A beagle"}


def test_an_answer_beats_the_thanks_that_follow_it(sqlite_memory, say):
    ana = say(sqlite_memory, ("assistant", "The router password resets from the admin page."), "Great, I will try soon")
    assert "admin page" in messages(ana, "router password reset")[0]


def test_the_assistants_turn_comes_first_when_it_is_asked_for(sqlite_memory, say):
    ana = say(sqlite_memory, "I enjoyed the novel Piranesi", ("assistant", "Try the novel Kindred next"))
    assert "Piranesi" in messages(ana, "Which novel?")[0]
    assert "Kindred" in messages(ana, "Which novel did you mention?")[0]


def test_the_newer_of_two_conflicting_statements_comes_first(sqlite_memory, say):
    ana = say(sqlite_memory, "The team meeting room is B12", "The team meeting room is now on floor 3")
    assert "floor 3" in messages(ana, "Which is the team meeting room?")[0]
    assert "B12" in messages(ana, "Is the team meeting room B12?")[0]


def test_a_superseded_fact_never_shows_as_current(by_meaning, say):
    memory = by_meaning()
    say(memory, "I live in Porto.")
    ana = say(memory, "I moved to Graz.", session="later")
    assert messages(ana, "Where do I live?") == ["I moved to Graz.", "I live in Porto."]
    assert not any("Porto" in hit.text for hit in ana.recall("Where do I live?", kinds=["fact"]))
    lines = ana.session("now").context("Where do I live?").text.splitlines()
    assert all("since changed" in line for line in lines if "Porto" in line)


def test_a_detail_is_found_among_long_technical_turns(by_meaning, say):
    code = (
        "```python\n"
        + "\n".join(f"def step_{n}(session):\n    return session.get(Job, {n})" for n in range(25))
        + "\n```"
    )
    facts = {
        "How long do my login tokens last?": "My access tokens expire after 15 minutes",
        "What can I spend on servers?": "My hosting budget is 25 euros a month",
        "Which port does my service use?": "The app listens on port 8443 behind Caddy",
        "How slow was my search?": "The search query takes 850ms on 40,000 rows",
    }
    memory = by_meaning()
    for number, fact in enumerate(facts.values()):
        advice = "Check the tokens, the port, the hosting and each query, then measure again. " * 12
        turns = f"{code}\n\n{fact}. Can you review this?", ("assistant", f"Let's go through it.\n\n{advice}\n\n{code}")
        ana = say(memory, *turns, session=f"topic {number}")
    for question, fact in facts.items():
        assert fact in messages(ana, question)[0]


def test_a_signal_that_is_switched_off_leaves_the_score(open_store, say):
    ana = say(open_store(":memory:", policy=Policy(recall_signals=["keywords", "age"])), "The tap drips")
    assert set(ana.recall("tap")[0].why) == {"keywords", "age"}
    ana = say(open_store(":memory:"), "The tap drips")
    assert set(ana.recall("tap")[0].why) == set(SIGNALS)


def test_a_reranker_reorders_the_top(open_store, say):
    def prefers_oolong(query, texts):
        return [float("oolong" in text) for text in texts]

    turns = "Tea, green tea", "There was some oolong tea left in the cupboard at work"
    assert "oolong" not in messages(say(open_store(":memory:"), *turns), "green tea")[0]
    first = say(open_store(":memory:", reranker=prefers_oolong), *turns).recall("green tea", kinds=["message"])[0]
    assert "oolong" in first.text
    assert first.why["reranker"] > 0


def test_failing_models_degrade_and_still_recall(open_store, say):
    llm, policy = ScriptedLLM(RuntimeError("down")), Policy(query_variants=2)
    memory = open_store(":memory:", reranker=lambda query, texts: 1 / 0, llm=llm, policy=policy)
    memory.user("ana").session("s").add([{"role": "user", "content": text} for text in ("Green tea", "Black tea")])
    context = memory.user("ana").session("now").context("Which tea?")
    assert len(context.hits) == 2
    assert any("reranker" in reason for reason in context.degraded)
    assert any("LLM" in reason for reason in context.degraded)


@pytest.mark.parametrize("reply", ['["bicycle colour"]', "<think>[1]</think>Sure:\n1. bicycle colour"])
def test_query_variants_are_asked_for_only_when_switched_on(open_store, reply):
    for count, expected in [(0, []), (1, ["The bicycle is green"])]:
        llm = ScriptedLLM(reply)
        ana = open_store(":memory:", embedder=None, llm=llm, policy=Policy(query_variants=count)).user("ana")
        ana.session("s").add({"role": "user", "content": "The bicycle is green"})
        assert messages(ana, "my bike") == expected
        assert len(llm.prompts) == count


def test_a_message_with_a_fact_that_still_holds_is_marked_as_changed_only_in_part(sqlite_memory, say):
    say(sqlite_memory, "I live in Lyon and I am allergic to walnuts. The bakery there uses them in everything.")
    ana = say(sqlite_memory, "I moved to Nice.", session="later")

    assert "user (some of it since changed): I live in Lyon" in ana.session("now").context("Which bakery was it?").text
