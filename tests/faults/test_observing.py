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
