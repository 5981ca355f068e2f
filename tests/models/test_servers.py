"""What embedding servers and their clients really do: limits, prefixes, and ways to say 429."""

import boto3
import pytest
from botocore.config import Config
from google import genai
from langchain_google_genai import GoogleGenerativeAIEmbeddings

from tests.support.openai_server import Raw
from tiered_memory import InvalidInput, OpenAIEmbedder
from tiered_memory.errors import ModelError
from tiered_memory.models.embedder import load_embedder
from tiered_memory.recall.calibration import Scale, scale_of


@pytest.fixture
def ten_at_most(openai_server, monkeypatch):
    answer = openai_server.answer

    def limited(request):
        answered = answer(request)
        return Raw(400) if len(request["input"]) > 10 or "poison" in request["input"] else answered

    monkeypatch.setattr(openai_server, "answer", limited)
    return lambda: [len(request["input"]) for request in openai_server.requests]


def failure_of(embedder):
    with pytest.raises(ModelError) as raised:
        load_embedder(embedder).embed_query("hello")
    return raised.value.status, raised.value.retry_after


def calling(function):
    return type("Client", (), {"name": "client", "embed": lambda _, texts: function(), "query_timeout": 60})()


def test_an_index_of_zero_may_be_left_out(openai_server):
    openai_server.misbehave(Raw(body={"data": [{"index": 1, "embedding": [0, 2]}, {"embedding": [3, 0]}]}))

    assert load_embedder("openai:gemini-embedding-001").embed(["a", "b"]).tolist() == [[1, 0], [0, 1]]


def test_a_limit_on_batches_is_learned_once(ten_at_most):
    embedder = load_embedder("openai:text-embedding-v4")
    texts = [f"text {number}" for number in range(200)]

    first, second = embedder.embed(texts), embedder.embed(texts)

    assert [size for size in ten_at_most() if size > 10] == [64, 32, 16]
    assert (first == second).all() and len(first) == 200
    assert embedder.check().ok


def test_one_refused_text_is_not_taken_for_a_limit(ten_at_most):
    embedder = load_embedder("openai:any")
    with pytest.raises(ModelError):
        embedder.embed(["fine"] * 7 + ["poison"])

    embedder.embed(["fine"] * 10)

    assert ten_at_most()[-1] == 10


def test_calibration_keeps_to_the_limit_too(ten_at_most):
    assert scale_of(load_embedder("openai:any")) != Scale()


@pytest.mark.parametrize(
    ("model", "options", "sent"),
    [
        ("nomic-embed-text:v1.5", {}, ["search_document: tea", "search_query: tea"]),
        ("intfloat/multilingual-e5-large", {}, ["passage: tea", "query: tea"]),
        ("intfloat/multilingual-e5-large-instruct", {}, ["tea", "tea"]),
        ("nomic-embed-text", {"query_prefix": "", "document_prefix": ""}, ["tea", "tea"]),
        ("bge-small-zh", {"query_prefix": "检索："}, ["tea", "检索：tea"]),
    ],
)
def test_a_model_gets_its_prefixes_and_other_vectors_get_another_name(openai_server, model, options, sent):
    embedder = load_embedder(OpenAIEmbedder(model, **options))

    embedder.embed(["tea"])
    embedder.embed_query("tea")

    assert [request["input"][0] for request in openai_server.requests] == sent
    assert (embedder.name == f"openai:{model}") == (sent[0] == "tea")


@pytest.mark.parametrize(
    ("model", "options", "longest"), [("paraphrase-multilingual", {}, 460), ("any", {"max_tokens": 64}, 230)]
)
def test_chunks_fit_what_the_model_reads(openai_server, open_store, model, options, longest):
    memory = open_store(":memory:", embedder=OpenAIEmbedder(model, **options))
    text = "A plain sentence. 一句普通的话。" * 100
    memory.user("ana").session("one").add({"role": "assistant", "content": text})
    memory.flush()

    chunks = openai_server.requests[0]["input"]
    assert longest / 2 < max(len(chunk.encode()) for chunk in chunks) <= longest
    assert "".join(chunks) == text


@pytest.mark.parametrize("options", [{"max_tokens": 3}, {"max_tokens": "128"}, {"query_prefix": 1}])
def test_unusable_options_are_refused(openai_server, options):
    with pytest.raises(InvalidInput, match=next(iter(options))):
        OpenAIEmbedder("any", **options)


def test_a_pause_in_milliseconds_goes_before_one_in_seconds(openai_server):
    openai_server.misbehave(Raw(429, headers={"retry-after-ms": "250", "Retry-After": "1"}))

    assert failure_of("openai:any") == (429, 0.25)


def test_googles_rate_limit_is_understood_also_through_langchain(openai_server):
    pause = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "7s"}
    busy = Raw(429, {"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "details": [{"@type": "other"}, pause]}})
    openai_server.misbehave(busy, busy)
    client = genai.Client(api_key="key", http_options={"base_url": openai_server.url})
    wrapped = GoogleGenerativeAIEmbeddings(model="gemini-embedding-001", api_key="key", base_url=openai_server.url)

    assert failure_of(calling(lambda: client.models.embed_content(model="any", contents="hello"))) == (429, 7)
    assert failure_of(calling(lambda: wrapped.embed_query("hello"))) == (429, 7)


@pytest.mark.parametrize(
    ("status", "code", "understood"),
    [(429, "ThrottlingException", 429), (400, "ThrottlingException", 429), (400, "ValidationException", 400)],
)
def test_botocores_errors_are_understood(openai_server, status, code, understood):
    openai_server.misbehave(Raw(status, {"message": "No"}, {"x-amzn-ErrorType": code, "Retry-After": "3"}))
    client = boto3.client(
        "bedrock-runtime",
        region_name="eu-west-1",
        endpoint_url=openai_server.url,
        aws_access_key_id="id",
        aws_secret_access_key="key",
        config=Config(retries={"total_max_attempts": 1}, defaults_mode="legacy"),
    )

    assert failure_of(calling(lambda: client.invoke_model(modelId="any", body="{}"))) == (understood, 3)
