from dataclasses import FrozenInstanceError
from datetime import UTC, datetime, timedelta
from uuid import UUID

import pytest

from tests.support.chat import assistant, calling, exchanges, result, texts, user
from tiered_memory import Message, NotFound, Policy

IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "QUJD" * 50_000}}


@pytest.mark.parametrize("step", [timedelta(0), timedelta(minutes=-1)], ids=["frozen", "stepping back"])
def test_messages_come_back_in_the_order_written_whatever_the_clock(memory, clock, step):
    chat = memory.user("ana").session("s")
    for n in range(50):
        chat.add(user(str(n)))
        clock.set(clock() + step)

    assert texts(chat.messages()) == [str(n) for n in range(50)]
    assert texts(chat.messages(last=2)) == ["48", "49"]
    assert chat.messages(last=0) == []


def test_forgetting_one_message_keeps_the_order_of_the_others(memory):
    chat = memory.user("ana").session("s")
    written = chat.add([user(letter) for letter in "abcde"])

    chat.forget(written[1].id)

    assert texts(chat.messages()) == texts(chat.context().messages) == list("acde")
    with pytest.raises(NotFound):
        chat.forget(written[1].id)


def test_a_true_repeat_is_kept_and_a_known_id_is_skipped(memory):
    chat = memory.user("ana").session("s")
    chat.add([user("yes"), user("yes"), user("once", id="m1")])

    assert chat.add(user("once", id="m1")) == []
    assert texts(chat.messages()) == ["yes", "yes", "once"]


def test_an_edit_replaces_the_message_in_place_with_all_that_it_taught(memory):
    ana = memory.user("ana")
    chat = ana.session("s")
    chat.add([user("I live in Porto.", id="m1"), assistant("Noted.")])
    memory.flush()
    chat.context()

    assert texts(chat.add(user("I live in Graz.", id="m1"))) == ["I live in Graz."]
    memory.flush()

    assert texts(chat.context().messages) == ["I live in Graz.", "Noted."]
    assert not any("Porto" in hit.text for hit in ana.recall("Porto"))
    assert [memory.value for memory in ana.history("city")] == ["Graz"]


def test_forgotten_and_cleared_ids_stay_skipped(memory):
    chat = memory.user("ana").session("s")
    chat.add([user("secret", id=1), user("old", id=2)])
    chat.forget("1")
    chat.clear()

    assert chat.add([user("secret", id=1), user("old, edited", id=2)]) == []
    assert chat.messages() == []


def test_ids_that_look_alike_are_distinct(memory):
    pairs = [("a", name) for name in ("a", "a:b", "a*", "a%", "a ", "b:c", "a\0")]
    pairs += [("a:b", "c"), ("Ana", "s"), ("ana", "s")]
    for who, name in pairs:
        memory.user(who).session(name).add(user(f"{who}/{name}"))

    memory.user("a").session("a").clear()

    assert memory.user("a").session("a").messages() == []
    for who, name in pairs[1:]:
        assert texts(memory.user(who).session(name).context().messages) == [f"{who}/{name}"]
    assert memory.users() == ["Ana", "a", "a:b", "ana"]
    assert memory.users(limit=1, after="a") == ["a:b"]
    assert memory.user("a").sessions(limit=2, after="a%") == ["a*", "a:b"]


def test_ints_and_uuids_are_the_same_ids_as_their_text(memory):
    memory.user(7).session(UUID(int=1)).add(user("hi"))

    assert texts(memory.user("7").session(str(UUID(int=1))).messages()) == ["hi"]


def test_the_longest_ids_in_the_widest_characters_fit(memory):
    id = "".join(chr(0x20000 + n * 37) for n in range(512))
    ana = memory.tenant(id).user(id)
    ana.session(id).add(user("hi", id=id, name=id))
    ana.remember("wide", key=id, kind=id)

    assert ana.session(id).messages()[0].id == id
    assert list(ana.facts()) == [id]


def test_tool_calls_come_back_unchanged_even_with_broken_arguments(memory):
    chat = memory.user("ana").session("s")
    call = calling("c1", "c2", arguments='{"city": "Gr')
    chat.add([user("weather?"), call, result("c1"), result("c2")])

    for stored in (chat.messages(), chat.context().messages):
        assert (stored[1].content, stored[1].tool_calls) == (None, call["tool_calls"])
        assert [message.tool_call_id for message in stored[2:]] == ["c1", "c2"]


def test_parts_are_stored_whole_and_only_their_text_is_searched_and_counted(memory):
    ana = memory.user("ana")
    parts = [{"type": "text", "text": "my broken kettle"}, IMAGE]
    ana.session("s").add(user(parts))
    memory.flush()

    assert ana.session("s").messages()[0].content == parts
    assert texts(ana.recall("kettle")) == ["my broken kettle"]
    assert ana.session("s").context().tokens < 200


def test_nul_survives_and_a_lone_surrogate_is_replaced(memory):
    ana = memory.user("ana")
    odd = "kettle \0 \uffff0 \ud800"
    ana.session("s").add(user(odd, metadata={odd: [odd]}))
    remembered = ana.remember(f"note {odd}", value=odd, key="k\0")
    ana.session("s").set_goal(odd)
    memory.flush()

    kept = "kettle \0 \uffff0 \ufffd"
    [message] = ana.session("s").messages()
    assert (message.content, message.metadata) == (kept, {kept: [kept]})
    assert (ana.get(remembered.id).text, ana.facts()["k\0"].value) == (f"note {kept}", kept)
    assert ana.session("s").context().goal == kept
    assert kept in texts(ana.recall("kettle", kinds=["message"]))


def test_times_are_utc_unless_they_say_otherwise(memory, clock):
    given = [datetime(2024, 3, 10, 9), "2024-03-10T17:00:00+08:00", None]
    stored = memory.user("ana").session("s").add([Message("user", "hi", at=at) for at in given])

    assert [message.at for message in stored] == [datetime(2024, 3, 10, 9, tzinfo=UTC)] * 2 + [clock()]


def test_what_a_caller_holds_cannot_change_what_is_stored(memory):
    ana = memory.user("ana")
    ana.remember("Sizes", key="sizes", value={"shoe": 38})
    ana.facts()["sizes"].value["shoe"] = 0

    assert ana.facts()["sizes"].value == {"shoe": 38}
    with pytest.raises(FrozenInstanceError):
        ana.facts()["sizes"].text = "other"


def test_clear_empties_the_conversation_and_keeps_it_recallable(memory):
    ana = memory.user("ana")
    chat = ana.session("s")
    chat.add([user("The kettle from Bosch leaks."), *exchanges(12)])
    chat.set_goal("Return the kettle")
    memory.flush()
    assert chat.context().summary and chat.context().entities

    chat.clear()
    memory.flush()

    context = chat.context()
    assert (context.messages, context.summary, context.goal, context.entities) == ((), None, None, ())
    assert "The kettle from Bosch leaks." in texts(ana.recall("kettle"))


def test_learn_false_keeps_messages_in_the_transcript_alone(memory):
    ana = memory.user("ana")
    ana.session("s").add(user("I live in Porto."), learn=False)
    ana.session("s").add(exchanges(12))
    memory.flush()

    assert ana.session("s").messages()[0].text == "I live in Porto."
    assert ana.facts() == {}
    assert "Porto" not in str(ana.recall("Porto")) + ana.session("s").context("Porto").text


def test_redaction_rewrites_text_before_it_is_stored(open_memory):
    ana = open_memory(policy=Policy(redact=lambda text: text.replace("ana@example.com", "[email]"))).user("ana")
    chat = ana.session("s")
    chat.add([calling("c", arguments='"ana@example.com"'), user([{"type": "text", "text": "ana@example.com"}])])
    ana.remember("Mail is ana@example.com", key="mail", value="ana@example.com")

    assert "ana@example.com" not in str([chat.messages(), ana.memories(), ana.recall("example")])
    assert len(chat.context("ana@example.com").to_messages()) == 1


def test_a_request_that_comes_back_as_history_does_not_store_the_block(memory):
    ana = memory.user("ana")
    ana.remember("Lives in Porto", key="city")
    context = ana.session("s").context("Where to?")

    ana.session("s").add(context.to_messages(question=False))
    ana.session("s").sync(context.to_openai())

    assert texts(ana.session("s").messages()) == ["Where to?"]
