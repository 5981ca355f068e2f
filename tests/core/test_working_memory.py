from datetime import timedelta

import pytest

from tests.support.chat import assistant, exchanges, user
from tiered_memory import Policy
from tiered_memory.testing import ScriptedLLM
from tiered_memory.text.tokens import estimate_tokens

OPENING = [user("Can you trace parcel PX-4471? It went to Braga by mistake."), assistant("I have asked the depot.")]


def test_nothing_is_summarised_while_all_is_in_the_window(memory):
    chat = memory.user("ana").session("s")
    chat.add([*OPENING, *exchanges(9)])
    memory.flush()

    assert chat.context("next").summary is None


def test_what_left_the_window_lives_on_in_summary_entities_and_requests(memory):
    chat = memory.user("ana").session("s")
    chat.add([*OPENING, *exchanges(10)])
    memory.flush()

    context = chat.context("next")

    assert "Braga" in context.summary and "question 4" not in context.summary
    assert context.messages[0].text == "question 4"
    assert {"PX-4471", "Braga"} <= set(context.entities)
    assert "The user asked, in order: Can you trace parcel PX-4471?" in context.text


def test_chinese_is_summarised_in_chinese(sqlite_memory):
    chat = sqlite_memory.user("li").session("s")
    chat.add([user("我的订单A-99812寄到了杭州。请帮我改地址。"), *exchanges(10)])
    sqlite_memory.flush()

    context = chat.context("好")

    assert "我的订单A-99812寄到了杭州。" in context.summary
    assert {"A-99812", "杭州"} <= set(context.entities)


def test_turns_pushed_out_by_their_size_are_summarised_too(sqlite_memory):
    chat = sqlite_memory.user("ana").session("s")
    chat.add([*OPENING, *[user("More, please."), assistant("word " * 1500)] * 3])
    sqlite_memory.flush()

    assert "Braga" in chat.context("next").summary


def test_the_summary_stays_bounded_and_keeps_what_matters(sqlite_memory):
    chat = sqlite_memory.user("ana").session("s")
    chat.add(OPENING)
    for start in range(0, 300, 10):
        chat.add(exchanges(10, start=start))
        sqlite_memory.flush()

    summary = chat.context("next").summary

    assert "Braga" in summary
    assert estimate_tokens(summary) <= 300


def test_an_llm_updates_the_summary_every_few_turns_from_the_one_before(open_store):
    llm = ScriptedLLM("<think>hm</think>The parcel is in Braga.")
    memory = open_store(":memory:", llm=llm, policy=Policy(learn=False))
    chat = memory.user("ana").session("s")
    for n in range(100):
        chat.add(exchanges(1, start=n))
        memory.flush()

    assert chat.context("next").summary == "The parcel is in Braga."
    assert len(llm.prompts) == 15
    assert "The parcel is in Braga." in llm.prompts[1] and '"question 0"' not in llm.prompts[1]


@pytest.mark.parametrize("reply", ["", "<think>only reasoning", '{"facts": []}', RuntimeError("down")])
def test_a_useless_llm_leaves_the_summary_extractive(open_store, reply):
    memory = open_store(":memory:", llm=ScriptedLLM(reply), policy=Policy(learn=False))
    chat = memory.user("ana").session("s")
    chat.add([*OPENING, *exchanges(10)])

    assert memory.flush()
    assert "Braga" in chat.context("next").summary


def test_secrets_reach_neither_the_summary_nor_the_llm(open_store):
    llm = ScriptedLLM("")
    memory = open_store(":memory:", llm=llm, policy=Policy(learn=False))
    chat = memory.user("ana").session("s")
    chat.add([user("Please charge my card 4111 1111 1111 1111 for the kettle."), *exchanges(10)])
    memory.flush()

    context = chat.context("Which card for the kettle?")

    assert "kettle" in context.summary and "kettle" in llm.prompts[0]
    assert "4111 1111" not in context.text + llm.prompts[0]


def test_an_ended_conversation_is_kept_as_one_episode(memory, clock):
    ana = memory.user("ana")
    ana.session("s").add([*OPENING, *exchanges(4)])
    memory.maintain()
    assert ana.memories(kind="summary") == []

    for news in ("The courier Nuno found it.", "It arrived on Friday."):
        ana.session("s").add(user(news))
        clock.advance(timedelta(hours=2))
        memory.maintain()
        memory.flush()

    [episode] = ana.recall("parcel Braga", kinds=["summary"])
    assert "Braga" in episode.text and "Friday" in episode.text
    assert episode.metadata == {"session_id": "s"}


def test_forgetting_a_message_drops_its_summaries_at_once_and_they_are_rebuilt(memory, clock):
    ana = memory.user("ana")
    chat = ana.session("s")
    first = chat.add([*OPENING, user("Our office moves to Leiria in 2026."), *exchanges(12)])[0]
    memory.flush()
    clock.advance(timedelta(hours=2))
    memory.maintain()

    chat.forget(first.id)
    assert "Braga" not in str([chat.context("parcel Braga").text, chat.context().entities, ana.memories()])

    memory.flush()
    for summary in (chat.context("next").summary, ana.memories(kind="summary")[0].text):
        assert "Leiria" in summary and "Braga" not in summary


def test_a_summary_written_while_its_message_is_forgotten_is_discarded(open_memory):
    def forgetful(prompt):
        if "Braga" in prompt:
            chat.forget(first.id)
            return "The parcel is in Braga."
        return "They asked questions."

    memory = open_memory(llm=forgetful, policy=Policy(learn=False))
    chat = memory.user("ana").session("s")
    first = chat.add([*OPENING, *exchanges(12)])[0]
    memory.flush()

    assert chat.context("next").summary == "They asked questions."


def test_expired_messages_leave_window_summary_and_recall_at_once(open_memory, clock):
    memory = open_memory(policy=Policy(ttl={"message": timedelta(days=7)}))
    ana = memory.user("ana")
    ana.session("s").add([*OPENING, *exchanges(12)])
    memory.flush()
    clock.advance(timedelta(days=1))
    memory.maintain()
    assert ana.session("s").context("parcel").summary

    clock.advance(timedelta(days=6))

    context = ana.session("s").context("parcel Braga")
    assert (context.messages, context.text, context.entities) == ((), "", ())
    assert ana.session("s").messages() == ana.recall("parcel Braga") == []


def test_a_summary_keeps_a_short_answer_with_its_question(memory):
    chat = memory.user("ana").session("chat")
    offer = "Added. Shall I charge the card ending 4417 for the 12-month pass?"
    chat.add([{"role": "user", "content": "Add the pesto"}, {"role": "assistant", "content": offer}])
    chat.add([{"role": "user", "content": "no"}, {"role": "assistant", "content": "Fine."}])
    for number in range(14):
        chat.add([{"role": "user", "content": f"Add item {number}"}, {"role": "assistant", "content": "Done."}])
    assert memory.flush()

    lines = chat.context("Anything else?").summary.splitlines()

    assert [line for line in lines if "4417" in line] == [f'user: no (after "{offer.removeprefix("Added. ")}")']
