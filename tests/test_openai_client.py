"""No framework: the real openai client, against a local server that refuses what OpenAI refuses."""

import openai
import pytest
from pydantic import BaseModel

from tests.support.openai_server import calls

IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


@pytest.fixture
def client(openai_server):
    with openai.OpenAI(max_retries=0) as client:
        yield client


@pytest.fixture
def session(memory):
    memory.user("ana").remember("Allergic to peanuts", key="allergy:peanuts")
    return memory.user("ana").session("friday")


def ask(client, context):
    return client.chat.completions.create(model="any", messages=context.to_openai("Be brief.")).choices[0].message


def answer_calls(session, reply, content="sunny"):
    session.add([{"role": "tool", "tool_call_id": call.id, "content": content} for call in reply.tool_calls])


def test_the_server_refuses_a_tool_result_without_its_call(client):
    with pytest.raises(openai.BadRequestError):
        client.chat.completions.create(model="any", messages=[{"role": "tool", "tool_call_id": "1", "content": "x"}])


@pytest.mark.parametrize("form", [lambda reply: reply, lambda reply: reply.model_dump()], ids=["object", "dump"])
def test_a_reply_is_added_as_it_is_and_sent_back_in_the_next_turn(client, openai_server, session, form):
    openai_server.reply("An apple.")

    reply = ask(client, session.context("Suggest a snack"))
    session.add([{"role": "user", "content": "Suggest a snack"}, form(reply)])
    ask(client, session.context("Why?"))

    *earlier, latest = openai_server.chats[1]
    assert [message["content"] for message in earlier] == ["Be brief.", "Suggest a snack", "An apple."]
    assert "Allergic to peanuts" in latest["content"]
    assert latest["content"].endswith("Why?")


@pytest.mark.parametrize("query", [None, "Weather in Graz and 杭州?"], ids=["stored question", "repeated question"])
def test_a_tool_loop_sends_the_question_once_and_each_call_unchanged(client, openai_server, session, query):
    question = "Weather in Graz and 杭州?"
    parallel, broken = calls(("weather", {"city": "Graz"}), ("weather", {"city": "杭州"})), calls(("map", '{"cut'))
    openai_server.reply(parallel, broken, "Sunny in both.")

    session.add({"role": "user", "content": question})
    while (reply := ask(client, session.context(query))).tool_calls:
        session.add(reply)
        answer_calls(session, reply)
    session.add(reply)

    last = openai_server.chats[-1]
    assert [message["role"] for message in last] == ["system", "user", "assistant", "tool", "tool", "assistant", "tool"]
    assert [last[2]["tool_calls"], last[5]["tool_calls"]] == [parallel["tool_calls"], broken["tool_calls"]]
    for request in openai_server.chats:
        text = "".join(message["content"] or "" for message in request)
        assert text.count(question) == text.count("Allergic to peanuts") == 1
    assert session.messages()[-1].text == "Sunny in both."


def test_every_budget_gives_an_accepted_request_despite_long_and_missing_results(client, openai_server, session):
    for turn in range(4):
        openai_server.reply(calls(("search", {"page": 1}), ("search", {"page": 2})))
        session.add({"role": "user", "name": "Ana <Silva>", "content": [{"type": "text", "text": "Find it"}, IMAGE]})
        reply = ask(client, session.context())
        session.add(reply)
        if turn != 2:
            answer_calls(session, reply, "a long result " * 100 * turn)

    for budget in (1, 60, 150, 400, 1000, 2000, 20_000):
        for query in (None, "And now?"):
            ask(client, session.context(query, max_tokens=budget))

    assert openai_server.rejected == []
    assert sum(message["role"] == "tool" for message in openai_server.chats[-1]) == 6


def test_the_reply_of_the_streaming_helper_is_added_as_it_is(client, openai_server, session):
    wanted = calls(("weather", {"city": "Graz"}))
    openai_server.reply(wanted)
    session.add({"role": "user", "content": "Weather?"})

    with client.chat.completions.stream(model="any", messages=session.context().to_openai()) as stream:
        reply = stream.get_final_completion().choices[0].message
    session.add(reply)
    answer_calls(session, reply)
    ask(client, session.context())

    assert openai_server.chats[-1][2]["tool_calls"] == wanted["tool_calls"]


def test_a_parsed_reply_is_stored_as_its_json_text(client, openai_server, session):
    class Snack(BaseModel):
        name: str

    openai_server.reply('{"name": "apple"}')

    messages = session.context("A snack?").to_openai()
    session.add(client.chat.completions.parse(model="any", messages=messages, response_format=Snack).choices[0].message)

    assert session.messages()[-1].text == '{"name": "apple"}'


@pytest.mark.parametrize(
    ("fields", "text"),
    [({"refusal": "I cannot help."}, "I cannot help."), ({"content": "Yes.", "reasoning_content": "Hmm."}, "Yes.")],
    ids=["refusal", "reasoning"],
)
def test_refusals_and_reasoning_go_back_in_a_form_that_is_accepted(client, openai_server, session, fields, text):
    openai_server.reply(fields)
    session.add({"role": "user", "content": "Well?"})

    session.add(ask(client, session.context()))
    ask(client, session.context("And then?"))

    assert openai_server.chats[-1][2]["content"] in (text, [{"type": "text", "text": text}])


async def test_the_async_client_works_with_the_async_twins(openai_server, session):
    async with openai.AsyncOpenAI(max_retries=0) as client:
        context = await session.acontext("Suggest a snack")
        completion = await client.chat.completions.create(model="any", messages=context.to_openai())

    assert [message.text for message in await session.aadd(completion.choices[0].message)] == ["OK."]
