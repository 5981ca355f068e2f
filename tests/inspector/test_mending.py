"""Forgetting, correcting, deciding and pinning: nothing happens unannounced, and nothing happens twice."""

from datetime import timedelta

import pytest

from tests.inspector.support import said, send
from tiered_memory import Policy


def question_before_forgetting(client, id):
    return client.page("forgetting", user="mei", id=id)


@pytest.mark.parametrize("status", ["pending", "rejected", "corrected"])
def test_forgetting_a_value_that_is_not_true_leaves_the_current_one(client, mei, status):
    (wrong,) = mei.pending()
    if status == "rejected":
        mei.resolve(wrong.id, accept=False)
    if status == "corrected":
        mei.correct(wrong.id, "Works at Globex")
    current = mei.facts()["employer"]

    question = question_before_forgetting(client, wrong.id)
    send(client, "forget", id=wrong.id)

    assert current.text in question.region("The current value stays")
    assert mei.facts()["employer"].id == current.id
    assert wrong.id not in [each.id for each in mei.history("employer")]


def test_all_that_a_forget_takes_is_named_beforehand(client, mei):
    porto, graz = mei.history("city")
    guess = mei.remember("Probably speaks German", kind="inference", derived_from=[graz.id])
    before = mei.memories(limit=None)

    question = question_before_forgetting(client, porto.id)

    assert mei.memories(limit=None) == before
    assert all(each.text in question.region("Destroyed with it") for each in (graz, guess))
    assert "current" in question.region("Destroyed with it")
    assert "I moved to Graz." in question.region("Kept in the transcript, but never recalled again")
    send(client, "forget", id=porto.id)
    left = {each.id for each in mei.memories(limit=None)}
    assert all((f"./memory?user=mei&id={each.id}" in question.links()) != (each.id in left) for each in before)


def test_forgetting_a_message_names_the_value_that_goes_and_the_one_that_returns(client, mei):
    (moved,) = mei.browse().messages(containing="moved to Graz").rows

    question = question_before_forgetting(client, moved.id)

    assert "Graz" in question.region("Destroyed with it")
    assert "Porto" in question.region("Current again")


def test_correcting_a_pending_change_says_that_it_is_accepted_too(client, mei):
    current = mei.facts()["employer"]

    waiting = client.page("memory", user="mei", id=mei.pending()[0].id)

    assert f"also accepts this change: your wording becomes the current value, in place of “{current.text}”" in waiting
    assert "also accepts" not in client.page("memory", user="mei", id=current.id)


@pytest.mark.parametrize(
    ("fields", "key", "value"),
    [
        ({}, "city", "Linz"),
        ({"key": "", "value": " "}, "city", "Linz"),
        ({"key": " home ", "value": "林茨"}, "home", "林茨"),
        ({"value": '{"zip": 4020}'}, "city", {"zip": 4020}),
        ({"value": '"4020"'}, "city", "4020"),
        ({"value": "NaN"}, "city", "NaN"),
        ({"keyless": "yes", "value": "null"}, None, None),
    ],
)
def test_a_correction_takes_a_key_and_a_value(client_of, sqlite_memory, fields, key, value):
    mei = sqlite_memory.user("mei")
    wrong = mei.remember("Lives in Graz", key="city", value="Graz")

    send(client_of(sqlite_memory), "correct", {"text": "Lives in Linz", **fields}, id=wrong.id)

    assert [(each.key, each.value) for each in mei.memories(status="active")] == [(key, value)]


@pytest.mark.parametrize("fields", [{"value": '{"zip": 40'}, {"key": "home", "keyless": "yes"}])
def test_an_unclear_correction_changes_nothing(client_of, sqlite_memory, fields):
    wrong = sqlite_memory.user("mei").remember("Lives in Graz", key="city")

    answer = client_of(sqlite_memory).post(f"correct?user=mei&id={wrong.id}", data={"text": "Linz", **fields})

    assert (answer.status_code, "nothing was changed" in answer.text) == (400, True)
    assert sqlite_memory.user("mei").memories() == [wrong]


@pytest.mark.parametrize(
    ("route", "fields", "notice"),
    [
        ("resolve", {"accept": "yes"}, "was accepted"),
        ("resolve", {"accept": "no"}, "was rejected"),
        ("correct", {"text": "Works at Globex"}, "already been corrected"),
        ("forget", {}, "Forgotten"),
    ],
)
def test_a_form_sent_twice_is_harmless(client, mei, route, fields, notice):
    id = mei.pending()[0].id
    send(client, route, fields, id=id)
    once = (mei.memories(), mei.audit())

    again = send(client, route, fields, id=id)

    assert notice in again
    assert (mei.memories(), mei.audit()) == once


@pytest.mark.parametrize(("first", "second"), [("yes", "no"), ("no", "yes")])
def test_the_opposite_of_a_decision_is_not_reported_as_done(client, mei, first, second):
    id = mei.pending()[0].id
    send(client, "resolve", {"accept": first}, id=id)

    answer = client.post(f"resolve?user=mei&id={id}", data={"accept": second})

    assert (answer.status_code, "nothing was changed" in answer.text, "pending()" in answer.text) == (400, True, False)


def test_a_pin_that_the_budget_has_no_room_for_is_said_not_to_be_sent(open_memory, client_of, clock):
    memory = open_memory(policy=Policy(max_tokens=300))
    client = client_of(memory)
    mei = memory.user("mei")
    short = mei.remember("Hums <softly>\nall day")
    old = mei.remember("Lives in Porto", key="city")
    clock.advance(timedelta(days=1))
    mei.remember("Lives in Graz", key="city")
    long = mei.remember("Tells a story. " * 200)

    fits, too_long, past = (send(client, "pin", {"pinned": "yes"}, id=each.id) for each in (short, long, old))

    assert "not sent" not in fits
    assert "Tells a story" in too_long.region("Pinned, but not sent")
    assert "Hums" not in too_long.region("Pinned, but not sent")
    assert "is superseded, so it is not sent" in past
    assert "Tells a story" in client.page("user", user="mei").region("Pinned, but not sent")


def test_an_empty_transcript_points_to_the_archive_only_if_something_is_there(client, memory):
    mei = memory.user("mei")
    for name in ("forgotten", "cleared"):
        mei.session(name).add(said("The kettle broke"))
    mei.session("cleared").clear()

    send(client, "forget", id=mei.browse().messages(session="forgotten").rows[0].id)

    assert "still in the archive" not in client.page("conversation", user="mei", session="forgotten")
    assert "still in the archive" in client.page("conversation", user="mei", session="cleared")


def test_a_conversation_is_listed_by_its_title_and_renamed(client, mei):
    assert "The hiking boots rubbed my heel." in client.page("conversations", user="mei")

    send(client, "rename", {"title": "靴子"}, session="wednesday")

    for page in ("conversations", "user", "conversation"):
        assert "靴子" in client.page(page, user="mei", session="wednesday")
    assert "靴子" not in send(client, "rename", {"title": ""}, session="wednesday")
    assert client.post("rename?user=mei&session=never", data={"title": "A"}).status_code == 404


@pytest.mark.parametrize(
    ("user_id", "plain", "encoded"),
    [
        ("李明", "__", "%E6%9D%8E%E6%98%8E"),
        ("ana.b@example.org", "ana.b@example.org", "ana.b%40example.org"),
        ('../"a"\r\n\u202e', "..__a____", "..__a____"),
    ],
)
def test_an_export_is_named_for_its_user(client_of, sqlite_memory, user_id, plain, encoded):
    sqlite_memory.user(user_id).remember("Something")

    header = client_of(sqlite_memory).post("export", params={"user": user_id}).headers["content-disposition"]

    assert header == f"attachment; filename=\"memory-{plain}.jsonl\"; filename*=UTF-8''memory-{encoded}.jsonl"
