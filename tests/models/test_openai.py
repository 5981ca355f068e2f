import numpy as np
import openai
import pytest

from tests.support.openai_server import DROP, HANG, Raw, calls
from tiered_memory.errors import InvalidInput, ModelError
from tiered_memory.models.embedder import load_embedder
from tiered_memory.models.llm import load_llm
from tiered_memory.models.openai import OpenAIEmbedder, OpenAILLM
from tiered_memory.testing import HashEmbedder

BUSY = Raw(429, headers={"Retry-After": "0"})
NONSENSE = [Raw(body="<html>Sign in</html>"), Raw(body={}), Raw(body=[]), Raw(500), DROP]


def vectors(*indexed):
    return Raw(body={"data": [{"index": index, "embedding": vector} for index, vector in indexed]})


def test_a_plain_keyless_server_gets_neither_dimensions_nor_base64(openai_server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    openai_server.plain_embeddings = True

    result = load_embedder("openai:nomic-embed-text:v1.5").embed(["one", "two"])

    assert np.allclose(result, HashEmbedder().embed(["search_document: one", "search_document: two"]))
    assert openai_server.requests[0]["model"] == "nomic-embed-text:v1.5"


def test_configured_dimensions_are_sent_and_named(openai_server):
    embedder = load_embedder(OpenAIEmbedder("small", dimensions=32))

    assert embedder.embed_query("one").shape == (32,)
    assert embedder.name != load_embedder("openai:small").name


def test_many_long_and_empty_texts_stay_within_the_servers_limits(openai_server):
    texts = ["", "长" * 50_000, " ", *["word " * 3000] * 40, *["short"] * 2100]

    result = load_embedder(OpenAIEmbedder("any", dimensions=4, batch_size=5000)).embed(texts)

    assert result.shape == (len(texts), 4)
    assert not result[0].any() and result[1].any()
    assert openai_server.rejected == []


def test_vectors_are_put_in_the_order_of_their_index(openai_server):
    openai_server.misbehave(vectors((1, [0, 2]), (0, [3, 0])))

    assert load_embedder("openai:any").embed(["a", "b"]).tolist() == [[1, 0], [0, 1]]


@pytest.mark.parametrize(
    "answer",
    [
        *NONSENSE,
        vectors((0, [1])),
        vectors((0, [1]), (0, [1])),
        vectors((0, [1]), (1, [1, 2])),
        vectors((0, [1]), (1, [float("nan")])),
        vectors((0, "AAAA"), (1, "AAAA")),
    ],
)
def test_a_broken_embedding_answer_is_a_model_error(openai_server, answer):
    openai_server.misbehave(answer)

    with pytest.raises(ModelError):
        load_embedder("openai:any").embed(["a", "b"])
    assert len(openai_server.requests) == 1


@pytest.mark.parametrize("answer", [*NONSENSE, Raw(body={"choices": []})])
def test_a_broken_chat_answer_is_a_model_error(openai_server, answer):
    openai_server.misbehave(answer)

    with pytest.raises(ModelError):
        load_llm("openai:any").complete("hello")


def test_background_work_backs_off_on_429_and_a_request_does_not(openai_server):
    embedder = load_embedder("openai:any")
    openai_server.misbehave(BUSY, BUSY)
    assert embedder.embed(["a"]).shape == (1, 384)

    openai_server.misbehave(BUSY)
    with pytest.raises(ModelError, match="429"):
        embedder.embed_query("a")

    assert len(openai_server.requests) == 4
    assert "requests_per_minute" in embedder.check().fix


def test_one_refused_input_does_not_switch_the_embedder_off_for_others(openai_server):
    embedder = load_embedder("openai:any")
    openai_server.misbehave(Raw(400))
    with pytest.raises(ModelError):
        embedder.embed_query("refused")

    assert embedder.embed_query("next").any()


def test_a_refused_key_names_its_fix_and_is_never_shown(openai_server, caplog):
    model = OpenAILLM("any", api_key="sk-secret")
    llm = load_llm(model)
    openai_server.misbehave(Raw(401, {"error": {"message": "Incorrect API key provided: sk-secret"}}))

    with pytest.raises(ModelError) as error:
        llm.complete("hello")

    assert openai_server.requests[0]["authorization"] == "Bearer sk-secret"
    assert "OPENAI_API_KEY" in llm.check().fix
    assert "secret" not in f"{error.value} {llm.check()} {model!r} {caplog.text}"


def test_a_hung_server_is_asked_once(openai_server):
    llm = load_llm("openai:any")
    openai_server.misbehave(HANG)

    for _ in range(5):
        with pytest.raises(ModelError):
            llm.complete("hello", timeout=0.5)

    assert len(openai_server.requests) == 1


def test_the_rate_limit_holds_requests_back(openai_server):
    embedder = load_embedder(OpenAIEmbedder("any", requests_per_minute=1))
    embedder.embed_query("first")

    with pytest.raises(ModelError, match="limit"):
        embedder.embed_query("second")
    assert len(openai_server.requests) == 1


def test_options_are_sent_and_a_reply_of_only_reasoning_is_marked(openai_server):
    openai_server.reply("Hello", {"reasoning_content": "Hmm"}, {})
    llm = load_llm(OpenAILLM("any", options={"temperature": 0}))

    assert [llm.complete("hi") for _ in range(3)] == ["Hello", "<think>Hmm</think>", ""]
    assert openai_server.requests[0]["temperature"] == 0


@pytest.mark.parametrize(
    ("options", "cure"),
    [({}, "OPENAI_API_KEY"), ({"base_url": "localhost:1"}, "http://"), ({"api_key": "k", "timeout": 0}, "positive")],
)
def test_bad_options_are_refused_at_once(options, cure):
    with pytest.raises(InvalidInput, match=cure):
        OpenAIEmbedder("any", **options)


def test_the_test_server_streams_tool_calls_and_refuses_broken_tool_loops(openai_server):
    chat = openai.OpenAI().chat.completions
    question = {"role": "user", "content": "Weather?"}
    reply = calls(("weather", {"city": "Graz"}))
    call = {"role": "assistant", **reply}
    result = {"role": "tool", "content": "Sun", "tool_call_id": reply["tool_calls"][0]["id"]}
    openai_server.reply(reply)

    with chat.stream(model="any", messages=[question]) as stream:
        assert stream.get_final_completion().choices[0].message.tool_calls[0].function.arguments == '{"city": "Graz"}'
    assert chat.create(model="any", messages=[question, call, result]).choices[0].message.content == "OK."
    for broken in ([question, result], [question, call], [call, question, result], [call, result, result]):
        with pytest.raises(openai.BadRequestError):
            chat.create(model="any", messages=broken)
