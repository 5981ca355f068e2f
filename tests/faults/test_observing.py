"""Logs and traces tell what failed, and never what a user said."""

import logging

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.faults.intact import said
from tests.support.misbehaving import MoodyEmbedder
from tiered_memory import InvalidInput


@pytest.fixture
def spans(monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer", provider.get_tracer)  # the global provider can be set only once
    return exporter.get_finished_spans


def quote_and_fail(*texts):
    raise RuntimeError(texts)


def test_spans_and_logs_hold_no_text_or_id_even_when_every_model_fails(open_memory, spans, caplog):
    caplog.set_level(logging.DEBUG, "tiered_memory")
    embedder = MoodyEmbedder()
    embedder.fault = "raises"
    memory = open_memory(embedder=embedder, llm=quote_and_fail, reranker=quote_and_fail)
    user = memory.user("zanzibar-user")
    chat = user.session("zanzibar-session")

    chat.add(said("I live in Zanzibar"))
    user.remember("Was born in Zanzibar", key="zanzibar")
    memory.flush(timeout=30)
    chat.context("Where is Zanzibar?")
    user.recall("Zanzibar")
    with pytest.raises(InvalidInput):
        chat.add({"role": "tool", "content": "Zanzibar"})

    names = {span.name.removeprefix("tiered_memory.") for span in spans()}
    assert {"add", "remember", "flush", "job.index", "context", "recall"} <= names
    assert {"InvalidInput", "Failure"} <= {span.attributes.get("error.type") for span in spans()}
    assert "RuntimeError" in caplog.text
    assert "zanzibar" not in f"{[span.to_json() for span in spans()]} {caplog.text} {memory.health()}".lower()


def test_spans_count_a_context_s_tokens_and_cards_and_the_background_calls_of_the_llm(open_memory, spans):
    prompts = []
    memory = open_memory(llm=lambda prompt: prompts.append(prompt) or '{"notes": []}')
    ana = memory.user("ana")
    ana.session("old").add(said("The boiler was serviced in May"))
    memory.flush()

    context = ana.session("new").context("When was the boiler serviced?")

    def total(name, prefix):
        found = [span for span in spans() if span.name.startswith(f"tiered_memory.{prefix}")]
        return sum(span.attributes.get(f"tiered_memory.{name}", 0) for span in found)

    assert (total("tokens", "context"), total("degraded", "context")) == (context.tokens, 0)
    assert total("cards", "context") == len(context.hits) > 0
    assert total("llm_calls", "job") == len(prompts) > 0
    assert total("llm_input_tokens", "job") > total("llm_output_tokens", "job") > 0
