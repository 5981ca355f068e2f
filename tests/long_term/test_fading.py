from datetime import timedelta

import pytest

from tiered_memory import InvalidInput, Policy

RUNS = [f"Ran {distance} by the river" for distance in ("a mile", "two laps", "ten sprints", "an hour", "uphill")]


def statuses_after(chat, days):
    chat.clock.advance(days=days)
    chat.memory.maintain()
    return [memory.status for memory in chat.learned()]


def test_an_unused_memory_is_archived_and_still_found(chat):
    note = chat.user.remember("Tried the ramen at Kinoko")

    assert statuses_after(chat, 45) == ["active"]
    assert statuses_after(chat, 2) == ["archived"]
    assert [hit.id for hit in chat.user.recall("ramen at Kinoko")] == [note.id]


def test_use_keeps_a_memory_alive_and_brings_it_back(chat):
    chat.user.remember("Tried the ramen at Kinoko")
    assert statuses_after(chat, 50) == ["archived"]

    assert chat.user.session("s").context("Where was that ramen, at Kinoko?").hits

    assert statuses_after(chat, 40) == ["active"]


def test_the_profile_instructions_pins_and_open_tasks_never_fade(chat):
    chat.say("I'm allergic to peanuts. Always use metric units. Remember that my locker is 318. I must renew my visa.")

    assert statuses_after(chat, 3650) == ["active"] * 4


def test_a_redundant_or_unimportant_memory_fades_sooner(open_chat):
    chat = open_chat(policy=Policy(importance=lambda memory: 0.2 if "weather" in memory.text else 1))
    for text in ("Tried the spicy ramen at Kinoko", "Tried the spicy ramen at Kinoko again", "The weather was grey"):
        chat.user.remember(text)

    assert statuses_after(chat, 20) == ["archived", "active", "archived"]


def test_nothing_fades_without_decay(open_chat):
    chat = open_chat(policy=Policy(decay=0))
    chat.user.remember("Tried the ramen at Kinoko")

    assert statuses_after(chat, 3650) == ["active"]


def test_small_faded_memories_on_one_topic_are_consolidated_once(chat):
    runs = [chat.user.remember(text, kind="event") for text in RUNS]
    chat.user.remember("Tried the ramen at Kinoko")
    statuses_after(chat, 60)
    statuses_after(chat, 1)

    (summary,) = chat.user.memories(kind="summary")
    assert summary.derived_from == tuple(run.id for run in runs)
    assert all(text in summary.text for text in RUNS)

    chat.user.forget(runs[0].id)
    assert not any("mile" in memory.text for memory in chat.user.memories())


def test_learned_memories_expire_by_kind_unless_pinned(open_chat, clock):
    chat = open_chat(policy=Policy(ttl={"fact": timedelta(days=1)}))
    chat.say("I live in Porto. I love jazz. Remember that I'm allergic to peanuts.")

    clock.advance(days=1)

    assert list(chat.values()) == ["allergy:peanuts", "likes:jazz"]


def test_a_fact_outlives_its_expired_message(open_chat):
    chat = open_chat(policy=Policy(ttl={"message": timedelta(days=1)}))
    chat.say("I live in Porto")

    assert statuses_after(chat, 2) == ["active"]
    assert chat.user.facts()["city"].sources == ()


@pytest.mark.parametrize(
    "options",
    [
        {"learn": "yes"},
        {"extractors": len},
        {"extractors": ["name"]},
        {"importance": 1},
        {"ttl": {"fact": 30}},
        {"ttl": {"fact": timedelta(0)}},
        {"decay": float("nan")},
        {"decay": -1},
        {"reminder_cooldown": 5},
    ],
)
def test_a_bad_learning_option_is_named(options):
    with pytest.raises(InvalidInput, match=next(iter(options))):
        Policy(**options)
