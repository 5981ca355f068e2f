"""`sync` never drops a new message, and never brings a forgotten one back."""

import itertools
from datetime import timedelta

import pytest
from sqlalchemy import update

from tests.support.chat import assistant, exchanges, texts, user
from tiered_memory import Message, Policy
from tiered_memory.storage import tables
from tiered_memory.storage.messages import fingerprint

HISTORY = [user("hello there"), assistant("Welcome."), user("I live in Zanzibar."), assistant("Noted.")]


@pytest.fixture
def chat(memory):
    return memory.user("ana").session("s")


def narrow_the_marks(memory):
    """As the first schema kept them."""
    columns = tables.tombstones.c
    narrowing = update(tables.tombstones).values(mark=columns.wide_mark % 0x10000, wide_mark=None)
    memory._store.database.transact(lambda connection: connection.execute(narrowing))


def sharing_16_bits(history):
    """New questions, each with the narrow mark of one of these messages."""
    marks = {fingerprint(Message(**message)) & 0xFFFF for message in history}
    new = (user(f"a new opening {number}") for number in itertools.count())
    return (message for message in new if fingerprint(Message(**message)) & 0xFFFF in marks)


@pytest.mark.parametrize("narrow", [False, True])
@pytest.mark.parametrize("goes_on", [[], [assistant("OK.")], [assistant("OK."), user("and then?")]])
def test_no_new_opening_is_dropped_after_a_large_delete(memory, chat, narrow, goes_on):
    old = [message for number in range(150) for message in (user(f"question {number}"), assistant("OK."))]
    chat.sync(old)
    chat.delete()
    if narrow:
        narrow_the_marks(memory)

    for opening in itertools.islice(sharing_16_bits(old[2:]), 3):
        chat.sync([opening, *goes_on])
        assert texts(chat.messages()) == [message["content"] for message in (opening, *goes_on)]


def test_narrow_marks_still_keep_a_resent_history_out(memory, chat):
    old = [message for number in range(5) for message in (user(f"question {number}"), assistant("OK."))]
    chat.sync(old)
    chat.delete()
    other = memory.user("ana").session("other")
    other.forget(other.sync(HISTORY)[2].id)
    narrow_the_marks(memory)

    assert texts(chat.sync([*old, user("next")])) == ["next"]
    for _ in range(2):
        other.sync([user("changed"), *HISTORY[1:]])
        assert texts(other.messages()) == ["changed", "Welcome.", "Noted."]


@pytest.mark.parametrize("order", list(itertools.permutations(["forget", "clear", "edit"])))
@pytest.mark.parametrize("with_ids", [False, True])
def test_a_forgotten_message_stays_out_of_every_later_sync(memory, chat, order, with_ids):
    history = [each | {"id": f"m{n}"} for n, each in enumerate(HISTORY)] if with_ids else list(HISTORY)
    secret = chat.sync(history)[2]
    for step in order:
        if step == "edit":
            history[0] = user("changed")
            chat.sync(history)
        else:
            chat.forget(secret.id) if step == "forget" else chat.clear()

    for turn in range(3):
        history.append(user(f"question {turn}"))
        chat.sync(history)
        memory.flush()

        assert "Zanzibar" not in str(chat.messages()) + str(memory.user("ana").recall("Zanzibar"))
        assert texts(chat.messages(last=turn + 1)) == [f"question {n}" for n in range(turn + 1)]
        assert memory.user("ana").facts() == {}


def test_forgotten_words_that_are_said_anew_are_stored(chat):
    chat.forget(chat.sync(HISTORY)[2].id)

    assert texts(chat.sync([*HISTORY, HISTORY[2]])) == ["I live in Zanzibar."]


def test_a_deleted_conversation_can_open_with_the_same_question_again(chat):
    chat.sync(HISTORY[2:])
    chat.delete()

    chat.sync(HISTORY[2:3])
    chat.sync([*HISTORY[2:], user("next")])

    assert texts(chat.messages()) == ["I live in Zanzibar.", "Noted.", "next"]


def test_a_yes_is_not_taken_for_one_that_expired(open_memory, clock):
    memory = open_memory(policy=Policy(ttl={"message": timedelta(days=1)}))
    chat = memory.user("ana").session("s")
    chat.sync([*exchanges(2), user("yes"), assistant("Booked.")])
    clock.advance(days=2)
    memory.maintain()

    chat.sync([assistant("Shall I call them?"), user("yes")])

    assert texts(chat.messages()) == ["Shall I call them?", "yes"]


def test_an_expired_message_does_not_return_as_a_copy(open_memory, clock):
    chat = open_memory(policy=Policy(ttl={"message": timedelta(days=1)})).user("ana").session("s")
    chat.sync(HISTORY)
    clock.advance(days=2)

    chat.sync([user("changed"), *HISTORY[1:], user("next")])

    assert texts(chat.messages()) == ["changed", "next"]
