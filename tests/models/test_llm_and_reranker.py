import sys

import pytest
from langchain_core.language_models import FakeListChatModel, FakeListLLM, GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from llama_index.core.llms import MockLLM

from tiered_memory.errors import InvalidInput, ModelError
from tiered_memory.models.llm import load_llm
from tiered_memory.models.reranker import load_reranker
from tiered_memory.testing import ScriptedLLM

PARTS = [{"type": "thinking", "thinking": "Hmm"}, {"type": "text", "text": "Hello"}]


async def asynchronous(*_): ...


@pytest.mark.parametrize(
    "model",
    [
        ScriptedLLM("Hello"),
        FakeListChatModel(responses=["Hello"]),
        FakeListLLM(responses=["Hello"]),
        GenericFakeChatModel(messages=iter([AIMessage(PARTS)])),
        MockLLM(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_every_kind_of_llm_gives_plain_text(model):
    assert load_llm(model).complete("Hello") == "Hello"


async def test_the_llm_does_not_stream_into_the_run_that_calls_it():
    llm = load_llm(FakeListChatModel(responses=["inner"]))
    chain = RunnableLambda(lambda question: len(llm.complete(question, timeout=30)))

    events = [event async for event in chain.astream_events("hi")]

    assert events[-1]["data"]["output"] == len("inner")
    assert not [event for event in events if "chat_model" in event["event"]]


@pytest.mark.parametrize("reply", [lambda _: None, ValueError("private words"), lambda _: sys.exit("private words")])
def test_a_failing_llm_is_reported_and_recovers(reply):
    llm = load_llm(ScriptedLLM(reply, "fine"))

    with pytest.raises(ModelError) as error:
        llm.complete("private words")
    assert "private" not in str(error.value)
    assert not llm.check().ok

    assert llm.complete("again") == "fine"
    assert llm.check().ok


@pytest.mark.parametrize("load", [load_llm, load_reranker])
@pytest.mark.parametrize("spec", ["gpt", "local", 3, ScriptedLLM, asynchronous])
def test_an_unusable_model_is_refused_with_a_cure(load, spec):
    with pytest.raises(InvalidInput, match="Pass "):
        load(spec)


def test_a_reranker_scores_each_text():
    reranker = load_reranker(lambda query, texts: (text.count(query) for text in texts))

    assert reranker.score("a", ["banana", "kiwi"]).tolist() == [3, 0]
    assert reranker.score("a", []).size == 0


@pytest.mark.parametrize("scores", [None, [1], [1, float("nan")], ["high", "low"], [[1, 2], [3, 4]]])
def test_wrong_scores_are_a_model_error(scores):
    reranker = load_reranker(lambda query, texts: scores)

    with pytest.raises(ModelError):
        reranker.score("query", ["one", "two"])
    assert not reranker.check().ok
