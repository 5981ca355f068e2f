"""Whatever quotes a message goes with it, and does not come back."""

import pytest

from tests.core.test_erasing import rows_by_table
from tests.support.chat import assistant, calling, exchanges, result, texts, user
from tiered_memory import NotFound, Policy
from tiered_memory.language.notes import KINDS
from tiered_memory.runtime.scope import Scope
from tiered_memory.short_term.job import keep_episodes
from tiered_memory.storage.users import Identity


@pytest.fixture
def ana(memory):
    return memory.user("ana")


def is_stored(memory, word):
    return word.lower() in str(rows_by_table(memory)).lower()


def fall_silent(memory, clock):
    memory.flush()
    clock.advance(hours=2)
    memory.maintain()


def test_two_workers_that_sum_up_one_conversation_leave_nothing_after_its_delete(memory, ana, clock):
    ana.session("s").add([user("The Zanzibar ferry leaves at 9."), *exchanges(3)])
    clock.advance(hours=2)
    scope = Scope(memory._store, Identity(memory._tenant, "ana"))
    for step in [keep_episodes(scope), keep_episodes(scope)]:
        scope.write(step.commit)
    assert len(ana.memories(kind="summary")) == 1

    ana.session("s").delete()

    assert not is_stored(memory, "Zanzibar")


def test_a_forgotten_episode_is_not_rebuilt_even_in_a_copy_of_the_user(memory, ana, clock, tmp_path):
    ana.session("s").add([user("The Zanzibar ferry leaves at 9."), *exchanges(30)])
    fall_silent(memory, clock)
    (episode,) = ana.memories(kind="summary")
    assert "Zanzibar" in episode.text

    ana.forget(episode.id)
    ana.export(tmp_path / "ana.jsonl")
    memory.user("bea").restore(tmp_path / "ana.jsonl")

    for person in (ana, memory.user("bea")):
        person.session("s").add([user("The Mombasa train leaves at 11."), *exchanges(30, start=30)])
        fall_silent(memory, clock)
        summaries = [person.session("s").context().summary, *texts(person.memories(kind="summary"))]
        assert [("Mombasa" in each, "Zanzibar" in each) for each in summaries] == [(True, False)] * 2


@pytest.mark.parametrize("forgotten", ["first", "correction"])
def test_a_corrected_sentence_goes_with_either_of_its_messages(memory, ana, forgotten):
    chat = ana.session("s")
    chat.add([user("My hearing is on Friday", id="first"), assistant("Noted.")])
    memory.flush()
    chat.add(user("No, I meant Saturday", id="correction"))
    memory.flush()
    assert any("hearing" in text and "Saturday" in text for text in texts(ana.memories()))

    chat.forget(forgotten)

    assert not is_stored(memory, "hearing" if forgotten == "first" else "Saturday")


def test_a_fact_said_twice_takes_the_words_of_the_message_that_is_left(memory, ana):
    ana.session("s").add([user("I love Fado.", id="a"), user("I love FADO.", id="b")])
    memory.flush()

    ana.session("s").forget("a")

    (left,) = (each for each in ana.memories() if each.sources)
    assert "FADO" in left.text and left.sources == (("s", "b"),)


def test_a_corrected_fact_keeps_nothing_of_its_forgotten_message(memory, ana):
    ana.session("s").add(user("I'm allergic to peanuts.", id="m"))
    memory.flush()
    ana.correct(ana.facts()["allergy:peanuts"].id, "Has a mild allergy")

    ana.session("s").forget("m")

    assert texts(ana.memories()) == ["Has a mild allergy"]
    assert not is_stored(memory, "peanut")


@pytest.mark.parametrize(
    ("said", "reply", "word"),
    [
        ("I live in Porto.", "Porto is lovely in spring.", "Porto"),
        ("我对花生过敏", "好的，我不会推荐含花生的菜。", "花生"),
    ],
)
def test_replies_that_repeat_a_forgotten_fact_leave_recall(memory, ana, clock, said, reply, word):
    steps = [calling("c"), result("c", f"Saved: {word}"), assistant(reply), assistant("The kettle is on.")]
    ana.session("s").add([user(said), *steps, *exchanges(30)])
    fall_silent(memory, clock)

    (fact,) = ana.facts().values()
    ana.forget(fact.id)
    fall_silent(memory, clock)

    assert word not in str(texts(ana.recall(word))) + ana.session("s").context(word).text
    assert "The kettle is on." in texts(ana.recall("kettle"))
    assert reply in texts(ana.session("s").messages())


def test_forgetting_one_fact_of_a_message_spares_the_others(memory, ana):
    ana.session("s").add(user("I live in Porto. I work at Porto Bank."))
    memory.flush()

    ana.forget(ana.facts()["city"].id)

    assert [fact.value for fact in ana.facts().values()] == ["Porto Bank"]


def test_saying_a_fact_again_writes_one_link_and_rewrites_none(memory, ana):
    for number in range(5):
        ana.session("s").add(user("I live in Porto.", id=f"m{number}"))
    memory.flush()
    before = rows_by_table(memory)["tm_sources"]

    ana.session("s").add(user("I live in Porto.", id="m5"))
    memory.flush()

    after = rows_by_table(memory)["tm_sources"]
    assert len(after) == len(before) + 1 and all(row in after for row in before)
    assert ana.facts()["city"].sources == tuple(("s", f"m{number}") for number in range(6))


def test_a_merge_brings_back_nothing_of_an_edited_message(memory, ana, tmp_path):
    bea = memory.user("bea")
    ana.session("s").add(user("I live in Zanzibar.", id="m"))
    bea.session("s").add(user("I live in Porto.", id="m"))
    memory.flush()
    ana.export(tmp_path / "ana.jsonl")

    bea.restore(tmp_path / "ana.jsonl")

    assert [each.value for each in bea.history("city")] == ["Porto"]


@pytest.mark.parametrize("which", [0, 1])
def test_a_message_and_its_resent_copy_are_forgotten_together(memory, ana, which):
    chat = ana.session("s")
    original = chat.sync([user("hello"), user("I live in Zanzibar."), assistant("Noted.")])[1]
    copy = chat.sync([user("hello again"), user("I live in Zanzibar."), assistant("Noted.")])[1]
    memory.flush()

    chat.forget([original, copy][which].id)

    assert not is_stored(memory, "Zanzibar")
    with pytest.raises(NotFound):
        chat.forget([copy, original][which].id)


def test_forgetting_a_rejected_value_without_its_history_spares_the_right_one(memory, ana):
    wrong = ana.remember("Lives in Zanzibar", key="city")
    ana.correct(wrong.id, "Lives in Porto")

    ana.forget(wrong.id, history=False)

    assert texts(ana.history("city")) == ["Lives in Porto"]
    assert not is_stored(memory, "Zanzibar")


def test_forgetting_a_corrected_sentence_takes_its_wrong_version(memory, ana):
    for text in ("My hearing is on Friday", "No, I meant Saturday"):
        ana.session("s").add(user(text))
        memory.flush()
    (right,) = (each for each in ana.memories(status="active") if "Saturday" in each.text and "hearing" in each.text)

    ana.forget(right.id)

    assert "hearing" not in str(ana.memories())


def test_forgetting_a_note_takes_the_fact_that_was_read_from_it(open_memory):
    memory = open_memory(policy=Policy(note_filter=lambda sentence: {KINDS[0]: 1.0}))
    ana = memory.user("ana")
    ana.session("s").add([user("I live in Zanzibar, up four flights of narrow stairs."), user("I work at Initech.")])
    memory.flush()
    (note,) = (each for each in ana.memories(kind="note") if "Zanzibar" in each.text)
    assert len(ana.facts()) == 2

    ana.forget(note.id)

    assert [fact.value for fact in ana.facts().values()] == ["Initech"]
