"""The four chat engines, judged by what the model received and what was stored."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from llama_index.core.base.llms.types import ChatMessage, DocumentBlock, TextBlock

from llama_index_tiered_memory import TieredChatMemory
from tests.llama_index_adapter.support import (
    DOCUMENT,
    MODES,
    Model,
    ask,
    assistant,
    chat_memory,
    engine,
    said,
    text_of,
    user,
)
from tiered_memory import InvalidInput

QUESTION = "Which notebook has the locker code?"


@pytest.mark.parametrize("mode", MODES)
async def test_monday_reaches_the_model_on_friday_however_the_engine_is_called(memory, ana, mode):
    for how in ["chat", "achat", "stream_chat", "astream_chat"]:
        model = Model("The blue one.")

        answer = await ask(engine(mode, chat_memory(memory, how), model), how, QUESTION)

        request = model.requests[0 if mode == "condense_question" else -1]
        assert answer.strip() == "The blue one."
        assert text_of(request).count("<memory>") == 1
        assert "peanuts" in text_of(request)
        assert "blue notebook" in text_of(request)
        assert text_of(request).count(QUESTION) == 1
        assert "peanuts" not in text_of(message for message in request if message.role == "system")
        assert said(ana.session(how)) == [("user", QUESTION), ("assistant", "The blue one.")]
        ana.session(how).delete()


@pytest.mark.parametrize(("mode", "ending"), [("simple", 1), ("context", 3)])
def test_the_block_comes_right_before_the_question_and_after_the_window(memory, ana, mode, ending):
    model = Model("Hello.")
    chat = engine(mode, chat_memory(memory), model)

    chat.chat("Good morning")
    chat.chat(QUESTION)

    request = [message for message in model.requests[-1] if message.role != "system"]
    assert [message.content for message in request[:-ending]] == ["Good morning", "Hello."]
    assert [message.role for message in request[-ending:]] == ["user", "assistant", "user"][:ending]
    assert request[-ending].content.startswith("<memory>")
    assert request[-1].content.endswith(QUESTION)


def test_condense_question_shows_memory_to_the_rewriting_prompt_alone(memory, ana):
    model = Model("Rewritten?", "Answer.")

    engine("condense_question", chat_memory(memory), model).chat(QUESTION)

    rewriting, answering = map(text_of, model.requests)
    assert "blue notebook" in rewriting
    assert "blue notebook" not in answering


def test_with_no_nodes_the_model_is_skipped_and_the_engines_placeholder_is_stored(memory, ana):
    model = Model()

    engine("context", chat_memory(memory), model, documents=[]).chat(QUESTION)

    assert model.requests == []
    assert said(ana.session("friday")) == [("user", QUESTION), ("assistant", "Empty Response")]


@pytest.mark.parametrize("mode", ["simple", "context", "condense_plus_context"])
def test_a_history_resent_on_each_turn_is_stored_once(memory, mode):
    history, questions = [], ["I live in Porto.", "yes", "yes"]
    for question in questions:
        engine(mode, chat_memory(memory), Model("Noted.")).chat(question, chat_history=list(history))
        history += [user(question), assistant("Noted.")]
    memory.flush()

    ana = memory.user("ana")
    assert said(ana.session("friday")) == [(message.role.value, message.content) for message in history]
    assert len(ana.facts()["city"].sources) == 1


def test_a_history_that_differs_restarts_the_window_and_teaches_nothing_twice(memory):
    model = Model("Noted.")
    chat = engine("simple", chat_memory(memory), model)
    chat.chat("Hello")
    chat.chat("I live in Porto.")
    memory.flush()

    chat.chat("Go on", chat_history=[user("Good evening"), assistant("Evening."), user("I live in Porto.")])
    memory.flush()

    *earlier, latest = [message.content for message in model.requests[-1]]
    assert earlier == ["Good evening", "Evening."]
    assert latest.endswith("I live in Porto.\n\nGo on")
    assert len(memory.user("ana").facts()["city"].sources) == 1


def test_an_empty_history_empties_the_window_but_spares_a_new_conversations_goal(memory):
    model, remembering = Model(), chat_memory(memory)
    chat = engine("simple", remembering, model)
    remembering.session.set_goal("Plan the picnic")

    chat.chat("Hello", chat_history=[])
    chat.chat("Again", chat_history=[])

    assert "Plan the picnic" in text_of(model.requests[0])
    assert [message.content for message in chat.chat_history] == ["Again", "All right."]


def test_what_get_returned_can_be_set_again_without_storing_the_block(memory, ana):
    remembering = chat_memory(memory, chat_history=[user(QUESTION)])
    request = remembering.get()
    assert "<memory>" in text_of(request)

    remembering.set([*request, assistant("Blue."), *remembering.get("Another question")[-1:]])

    assert said(ana.session("friday")) == [("user", QUESTION), ("assistant", "Blue.")]


def test_chat_history_is_the_transcript_and_reset_keeps_what_was_learned(memory, ana):
    chat = engine("context", chat_memory(memory), Model("Noted."))
    chat.chat("I live in Porto.")
    assert chat.chat_history == [user("I live in Porto."), assistant("Noted.")]

    chat.reset()
    memory.flush()

    assert chat.chat_history == []
    assert "Porto" in ana.facts()["city"].text


@pytest.mark.parametrize("mode", ["context", "condense_plus_context"])
@pytest.mark.parametrize("how", ["chat", "astream_chat"])
async def test_braces_in_the_history_and_the_block_are_not_filled_in(memory, mode, how):
    braces = "{context_str} {query_str} {{x}} {"
    memory.user("ana").remember(f"Writes {braces}", key="style")
    file = DocumentBlock(data=braces.encode(), document_mimetype="text/plain")
    history = [ChatMessage(blocks=[TextBlock(text=braces), file]), assistant(braces)]
    model = Model()

    await ask(engine(mode, chat_memory(memory, chat_history=history), model), how, "Next")

    request = model.requests[-1]
    assert text_of(request).count(braces) == 3
    assert text_of(request).count(DOCUMENT) == 1
    assert request[1].blocks[1].resolve_document().read() == braces.encode()


def test_no_bookkeeping_is_printed_into_the_condense_prompt(memory):
    model = Model("Fine.")
    chat = engine("condense_question", chat_memory(memory, chat_history=[user("Hello"), assistant("Hi.")]), model)

    chat.chat("Next")

    assert "user: Hello\nassistant: Hi.\n\n" in text_of(model.requests[0])


def test_a_long_conversation_stays_within_max_tokens(memory):
    history = [each for n in range(40) for each in (user(f"Question {n} " + "word " * 40), assistant(f"Answer {n}"))]
    model = Model()

    engine("simple", chat_memory(memory, chat_history=history, max_tokens=200), model).chat("Last")

    assert "Answer 39" in text_of(model.requests[0])
    assert memory.policy.token_counter(text_of(model.requests[0])) <= 200


async def test_a_batch_with_a_bad_message_stores_nothing(memory):
    remembering = chat_memory(memory)
    bad = ChatMessage(role="tool", content="x", additional_kwargs={"tool_call_id": "x" * 9999})

    with pytest.raises(InvalidInput):
        remembering.put_messages([user("Hello"), bad])
    with pytest.raises(InvalidInput):
        await remembering.aput_messages([user("Hello"), bad])
    with pytest.raises(InvalidInput, match="ChatMessage"):
        remembering.put({"role": "user", "content": "Hello"})

    assert remembering.get_all() == []


def test_a_missing_user_or_store_says_how_to_pass_it(sqlite_memory):
    with pytest.raises(InvalidInput, match="user_id='ana'"):
        TieredChatMemory.from_defaults(memory=sqlite_memory, session_id="monday")
    with pytest.raises(InvalidInput, match="memory=memory"):
        TieredChatMemory.from_defaults(user_id="ana")


def test_ids_may_be_numbers_and_no_session_id_begins_a_new_conversation(sqlite_memory):
    chat_memory(sqlite_memory, session_id=0, user_id=7).put(user("Hello"))
    first, second = (TieredChatMemory(memory=sqlite_memory, user_id=7) for _ in range(2))

    assert said(sqlite_memory.user("7").session("0")) == [("user", "Hello")]
    assert first.session_id != second.session_id


async def test_32_users_at_once_each_see_only_their_own(memory):
    names = [f"user{n:02}x" for n in range(32)]
    for name in names:
        memory.user(name).remember(f"Goes by {name}", key="name")
    model = Model(lambda request: " ".join(name for name in names if name in text_of(request)))
    chats = [engine("context", chat_memory(memory, user_id=name), model) for name in names]

    with ThreadPoolExecutor(32) as pool:
        on_threads = list(pool.map(lambda chat: chat.chat("Who am I?").response, chats))
    streamed = await asyncio.gather(*(ask(chat, "astream_chat", "And now?") for chat in chats))

    assert on_threads == streamed == names
    for name in names:
        assert [text for _, text in said(memory.user(name).session("friday"))] == ["Who am I?", name, "And now?", name]
