from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import pytest

from tiered_memory import Finding, Policy
from tiered_memory.long_term import ledger


def test_a_repeat_adds_a_source(chat):
    said = [chat.say(text) for text in ("I live in Porto", "i live in porto", "I live in Porto")]

    (fact,) = chat.learned()
    assert (fact.status, fact.sources) == ("active", tuple(("s", message.id) for message in said))


def test_a_repeat_in_another_language_or_of_a_remembered_fact_is_no_change(chat):
    chat.user.remember("Lives in Porto, near the river", key="city", pinned=True)
    for text in ("I live in Porto", "I'm allergic to peanuts", "我对花生过敏"):
        chat.say(text)

    assert [len(memory.sources) for memory in chat.learned()] == [1, 2]


def test_a_move_supersedes(chat):
    first = chat.say("I live in Porto")
    chat.say("I moved to Graz")

    assert chat.statuses("city") == [("Porto", "superseded"), ("Graz", "active")]
    assert chat.values(as_of=first.at) == {"city": "Porto"}


def test_a_crash_in_the_middle_of_a_move_leaves_one_active_value(chat, monkeypatch):
    chat.say("I live in Porto")
    save = ledger.save

    def crash_once_the_old_value_has_ended(store, write, memory):
        save(store, write, memory)
        raise RuntimeError

    with monkeypatch.context() as patch:
        patch.setattr(ledger, "save", crash_once_the_old_value_has_ended)
        chat.say("I moved to Graz")
        assert chat.statuses("city") == [("Porto", "active")]

    assert chat.memory.flush()
    assert chat.statuses("city") == [("Porto", "superseded"), ("Graz", "active")]


def test_an_old_message_that_arrives_late_goes_into_the_past(chat, clock):
    chat.say("I live in Graz")
    chat.say("I live in Porto", at=clock() - timedelta(days=400))

    assert chat.statuses("city") == [("Porto", "superseded"), ("Graz", "active")]


def test_allergies_add_up(chat):
    chat.say("I'm allergic to peanuts")
    chat.say("I'm allergic to shellfish")

    assert chat.values() == {"allergy:peanuts": "peanuts", "allergy:shellfish": "shellfish"}


def test_a_sisters_employer_is_not_the_users(chat):
    chat.say("I work at Acme")
    chat.say("My sister works at Initech")

    assert chat.values() == {"employer": "Acme"}


def test_only_the_users_own_statements_teach(chat):
    for text in ("If I lived in Paris…", "Do I live in Paris?", "I don't live in Paris"):
        chat.say(text)
    chat.say("You live in Paris. I live in Paris too.", role="assistant")
    chat.say("I live in Paris", role="tool", tool_call_id="call")
    chat.say("I live in Paris", role="system")
    chat.user.session("s").add({"role": "user", "content": "I live in Paris"}, learn=False)
    chat.memory.flush()

    assert chat.learned() == []


def test_a_role_play_teaches_nothing_until_it_ends(chat):
    chat.say("Let's role-play. You are an innkeeper.")
    chat.say("Welcome, traveller!", role="assistant")
    chat.say("My name is Brom and I live in Camelot.")
    chat.say("OK, stop the role-play.")
    chat.say("I live in Porto.")

    assert chat.values() == {"city": "Porto"}


def test_a_card_that_the_assistant_repeats_changes_nothing(chat):
    chat.say("I'm allergic to peanuts", session="earlier")
    before, session = chat.learned(), chat.user.session("s")
    for _ in range(20):
        block = session.context("What about peanuts?").text
        assert "peanuts" in block
        session.add([{"role": "user", "content": "What about peanuts?"}, {"role": "assistant", "content": block}])
    chat.memory.flush()

    assert chat.learned() == before


def test_eight_workers_learn_one_fact(open_memory):
    stores = [open_memory() for _ in range(8)]

    def say_and_work(number):
        stores[number].user("ana").session(number).add({"role": "user", "content": "I live in Porto"})
        assert stores[number].flush()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(say_and_work, range(8)))

    (fact,) = stores[0].user("ana").history("city")
    assert len(fact.sources) == 8


def test_a_chinese_fact_is_stored_in_chinese(chat):
    chat.say("我住在杭州")

    assert chat.user.facts()["city"].text == "住在杭州"


def test_an_imported_event_is_dated_from_its_message(chat):
    chat.say("I ran a marathon yesterday", at="2024-03-10T09:00:00Z")

    (event,) = chat.learned(kind="event")
    assert event.valid_from.date() == date(2024, 3, 9)


def test_erasing_one_user_leaves_every_other_users_facts(memory):
    erased, *others = memory.user("ana"), memory.user("bo"), memory.tenant("other").user("ana")
    for user in (erased, *others):
        user.session("s").add({"role": "user", "content": "I live in Porto"})
    memory.flush()
    before = [user.facts() for user in others]

    erased.erase()

    assert erased.facts() == {}
    assert [user.facts() for user in others] == before
    assert all(before)


def test_a_second_speaker_does_not_overwrite_the_first(chat):
    chat.say("I live in Porto", name="Ana Silva")
    chat.say("I live in Graz. From now on answer in German.", name="Bo")
    chat.say("I live in Porto", name="Ana Silva")

    assert chat.values() == {"city": "Porto", "guest:bo:city": "Graz", "guest:bo:instruction:language": "German"}
    assert chat.user.facts()["guest:bo:city"].text == "Bo: Lives in Graz"
    assert chat.learned(kind="instruction") == []


def test_secrets_stay_out_of_memories(chat):
    chat.say("Remember that my wifi password is hunter2!x")

    (note,) = chat.learned()
    assert (note.text, note.pinned) == ("My wifi password is [masked]", True)


def test_learning_can_be_turned_off(open_chat):
    chat = open_chat(policy=Policy(learn=False))
    chat.say("I live in Porto")

    assert chat.learned() == []


def plan_of(message):
    if "plan" in message.text:
        yield Finding(f"Is on the {message.text.split()[-1]} plan", key="plan", value=message.text.split()[-1])


def test_an_own_extractor_works_beside_the_rules(open_chat):
    chat = open_chat(policy=Policy(extractors=[plan_of]))
    chat.say("I live in Porto and my plan is gold")

    assert chat.values() == {"city": "Porto", "plan": "gold"}


@pytest.mark.parametrize("fault", [lambda: 1 / 0, lambda: ["text"], lambda: [Finding("x", value=object())]])
def test_a_failing_extractor_blocks_nothing_and_is_tried_again(open_chat, fault):
    faults = [fault]
    chat = open_chat(policy=Policy(extractors=[lambda message: faults.pop()() if faults else plan_of(message)]))
    chat.say("I live in Porto and my plan is gold")
    assert (chat.values(), chat.memory.health().parked) == ({"city": "Porto"}, 1)

    chat.memory.maintain()
    chat.memory.flush()

    assert (chat.values(), chat.memory.health().parked) == ({"city": "Porto", "plan": "gold"}, 0)


def test_the_speaker_named_like_the_user_is_the_user_though_a_guest_teaches_first(chat):
    chat.say("Morning!", name="Ana")
    chat.say("I live in Graz", name="Bo")
    chat.say("I live in Porto", name="Ana")

    assert chat.values() == {"city": "Porto", "guest:bo:city": "Graz"}


@pytest.mark.parametrize("outing", ["I went swimming yesterday", "I took my kids to the playground yesterday"])
def test_an_everyday_outing_is_no_event(chat, outing):
    chat.say(outing)
    chat.say("I got married last week")

    assert ["married" in each.text for each in chat.learned(kind="event")] == [True]
