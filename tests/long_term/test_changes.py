import pytest

from tiered_memory import InvalidInput, NotFound, Policy


def test_an_unannounced_change_to_an_established_fact_waits(chat):
    chat.establish("I live in Porto")
    chat.say("I live in Graz")
    chat.say("I live in Graz")

    (change,) = chat.user.pending()
    assert (change.value, len(change.sources), chat.values()) == ("Graz", 2, {"city": "Porto"})
    block = chat.user.session("new").context("Hello").text
    assert "Porto" in block
    assert "Graz" in block


@pytest.mark.parametrize(("accept", "city"), [(True, "Graz"), (False, "Porto")])
def test_the_user_settles_a_pending_change(chat, accept, city):
    chat.establish("I live in Porto")
    chat.say("I live in Graz")
    chat.say("I live in Porto")
    (change,) = chat.user.pending()

    chat.user.resolve(change.id, accept=accept)

    assert (chat.values(), chat.user.pending()) == ({"city": city}, [])
    with pytest.raises(InvalidInput, match="not pending"):
        chat.user.resolve(change.id, accept=accept)
    with pytest.raises(NotFound):
        chat.memory.user("bo").resolve(change.id, accept=accept)


def test_an_announced_change_applies_at_once_and_answers_those_that_wait(chat):
    chat.establish("I live in Porto")
    chat.say("I live in Linz")
    chat.say("I live in Graz")
    chat.say("I moved to Graz")

    assert chat.statuses("city") == [("Porto", "superseded"), ("Linz", "rejected"), ("Graz", "active")]


def test_a_pinned_value_waits_even_for_an_announced_change_and_passes_its_pin_on(chat):
    chat.say("Remember that I live in Porto")
    chat.say("I moved to Graz")

    accepted = chat.user.resolve(chat.user.pending()[0].id, accept=True)

    assert (accepted.value, accepted.status, accepted.pinned) == ("Graz", "active", True)


def test_correcting_a_pending_change_applies_the_correction(chat):
    chat.establish("I live in Porto")
    chat.say("I live in Graz")

    chat.user.correct(chat.user.pending()[0].id, "Lives in Linz")

    assert (chat.user.facts()["city"].text, chat.user.pending()) == ("Lives in Linz", [])


def test_a_fact_can_end_and_returns_if_the_ending_is_forgotten(chat):
    start = chat.say("I'm vegetarian and I live in Porto")
    ending = chat.say("I'm not vegetarian any more, and I don't live in Paris")
    assert chat.values() == {"city": "Porto"}
    assert "diet:vegetarian" in chat.values(as_of=start.at)
    assert "diet:vegetarian" not in chat.values(as_of=ending.at)

    chat.user.session("s").forget(ending.id)

    assert chat.statuses("diet:vegetarian") == [("vegetarian", "active")]


def test_forgetting_an_ended_fact_takes_both_its_messages_out_of_recall(chat):
    chat.say("I'm vegetarian")
    chat.say("I'm not vegetarian any more")

    chat.user.forget(chat.user.history("diet:vegetarian")[0].id)

    assert chat.user.recall("vegetarian") == []


def test_a_pinned_allergy_ends_only_on_the_users_word(chat):
    chat.say("Remember that I'm allergic to peanuts")
    chat.say("I'm no longer allergic to peanuts")
    assert "allergy:peanuts" in chat.values()

    chat.user.resolve(chat.user.pending()[0].id, accept=True)

    assert chat.values() == {}


@pytest.mark.parametrize(
    ("slip", "correction", "values"),
    [
        ("I live in Linz", "No, I meant Graz", {"city": "Graz"}),
        ("I live in Linz", "Sorry, I meant I live in Graz", {"city": "Graz"}),
        ("I live in Linz and work at Acme", "Oops, I meant Graz, not Linz", {"city": "Graz", "employer": "Acme"}),
        ("I'm allergic to peanuts", "No, I meant cashews", {"allergy:cashews": "cashews"}),
        ("Find a bike, my budget is $500", "Sorry, I meant $600", {"budget": "$600"}),
        ("我住在杭州", "不对，是苏州", {"city": "苏州"}),
        ("我住在杭州", "不对，我住在苏州", {"city": "苏州"}),
    ],
)
def test_a_correction_rejects_the_slip(chat, slip, correction, values):
    wrong = chat.say(slip)
    chat.say("Noted.", role="assistant")
    chat.say(correction)

    assert chat.values() == values
    (rejected,) = chat.learned(status="rejected")
    assert rejected.value not in chat.values(as_of=wrong.at).values()


def test_a_correction_of_something_else_leaves_the_allergy(chat):
    chat.say("I'm allergic to peanuts, suggest a snack")
    chat.say("No, I meant salty snacks")

    assert chat.values() == {"allergy:peanuts": "peanuts"}


def test_a_corrected_turn_ranks_lower(chat):
    def score():
        hits = chat.user.recall("live in Linz", kinds=["message"])
        return {hit.text: hit.score for hit in hits}

    chat.say("We live in Linz", session="other")
    chat.say("I live in Linz")
    assert score()["I live in Linz"] >= 0.9 * score()["We live in Linz"]

    chat.say("No, I meant Graz")

    assert score().get("I live in Linz", 0) < 0.9 * score()["We live in Linz"]


def test_i_told_you_before_settles_a_change_that_has_a_source(chat):
    chat.establish("I live in Porto")
    chat.say("I live in Graz")
    chat.say("I told you before, I live in Graz", session="later")

    assert (chat.values(), chat.user.pending()) == ({"city": "Graz"}, [])


def test_i_told_you_before_with_no_source_replaces_nothing(chat):
    chat.say("I live in Porto")
    chat.say("I told you before, I live in Graz")

    assert (chat.values(), chat.user.pending()[0].value) == ({"city": "Porto"}, "Graz")


def remember_in_turn(chat, *texts):
    return [chat.clock.advance(minutes=1) or chat.user.remember(text).id for text in texts]


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("Lives in Porto", "The user lives in Graz"),
        ("Maria works at Acme", "Maria works at Initech"),
        ("Owns a boat", "Does not own a boat"),
        ("住在杭州", "住在苏州"),
    ],
)
def test_maintenance_makes_a_contradiction_pending(chat, older, newer):
    first, second = remember_in_turn(chat, older, newer)

    chat.memory.maintain()
    assert [memory.id for memory in chat.user.pending()] == [second]

    chat.user.resolve(second, accept=True)
    assert [chat.user.get(id).status for id in (first, second)] == ["superseded", "active"]


def test_maintenance_leaves_what_can_be_true_together(chat):
    texts = ("Lives in Porto", "Lives in Porto, Portugal", "Maria lives in Graz", "Likes tea", "Does not like coffee")
    remember_in_turn(chat, *texts, "Allergic to eggs", "Allergic to soy")

    chat.memory.maintain()

    assert {memory.status for memory in chat.learned()} == {"active"}


@pytest.mark.parametrize(
    ("verifier", "statuses"),
    [
        (lambda older, newer: "Graz" in newer.text, ["superseded", "active"]),
        (lambda older, newer: False, ["active", "rejected"]),
        (lambda older, newer: None, ["active", "pending"]),
        (lambda older, newer: 1 / 0, ["active", "pending"]),
    ],
)
@pytest.mark.parametrize("learned", [True, False])
def test_a_verifier_decides(open_chat, verifier, statuses, learned):
    chat = open_chat(policy=Policy(verifier=verifier))
    if learned:
        chat.establish("I live in Porto")
        chat.say("I live in Graz")
    else:
        remember_in_turn(chat, "Lives in Porto", "Lives in Graz")

    chat.memory.maintain()

    assert [memory.status for memory in chat.learned()] == statuses
