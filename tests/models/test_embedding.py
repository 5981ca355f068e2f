import logging
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_openai import OpenAIEmbeddings
from llama_index.core import MockEmbedding

from tests.support.misbehaving import MoodyEmbedder
from tests.support.processes import run_python
from tests.support.services import wait_until
from tiered_memory.errors import InvalidInput, ModelError
from tiered_memory.models.embedder import load_embedder
from tiered_memory.testing import HashEmbedder


@pytest.fixture
def moody():
    model = MoodyEmbedder()
    yield model
    model.recover()


def answers(embedder):
    try:
        return embedder.embed_query("hello").any()
    except ModelError:
        return False


@pytest.mark.parametrize("spec", ["", "sk-secret", "openai:", "local:", "cohere:x", 3, object(), HashEmbedder, len])
def test_a_bad_embedder_is_refused_with_the_forms_that_work(spec):
    with pytest.raises(InvalidInput, match="openai:MODEL") as error:
        load_embedder(spec)
    assert "secret" not in str(error.value)


def test_an_async_embedder_is_refused():
    class Async:
        name = "async"

        async def embed(self, texts): ...

    with pytest.raises(InvalidInput, match="plain function"):
        load_embedder(Async())


def test_naming_an_embedder_imports_and_starts_nothing():
    output = run_python("""
        import os, sys, threading
        from tiered_memory.models.embedder import load_embedder
        os.environ["OPENAI_API_KEY"] = "unused"
        assert [load_embedder(spec).check().ok for spec in ("local", "local:nowhere", "openai:any")] == [True] * 3
        print({"onnxruntime", "tokenizers", "openai", "huggingface_hub"} & set(sys.modules), threading.active_count())
    """)
    assert output == "set() 1\n"


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.text(st.characters(), max_size=20), max_size=150))
def test_any_texts_give_unit_or_zero_rows_in_their_order(texts):
    embedder = load_embedder(HashEmbedder(16))
    vectors = embedder.embed(texts)

    assert vectors.dtype == np.float32
    assert len(vectors) == len(texts)
    for text, vector in zip(texts, vectors, strict=True):
        assert round(float(np.linalg.norm(vector)), 4) in (0, 1)
        assert np.array_equal(vector, embedder.embed_query(text))
    embedder.close()


@pytest.mark.parametrize("fault", [fault for fault in MoodyEmbedder.FAULTS if fault != "hangs"])
def test_a_wrong_answer_is_a_model_error_that_quotes_nothing(moody, fault, caplog):
    embedder = load_embedder(moody)
    embedder.embed(["fine"])
    moody.fault = fault
    words = "my private words"

    for call in (lambda: embedder.embed([words]), lambda: embedder.embed_query(words)):
        with pytest.raises(ModelError) as error:
            call()
        assert "private" not in "".join(traceback.format_exception(error.value))
    check = embedder.check()
    assert not check.ok and check.fix
    assert "private" not in caplog.text + check.detail
    assert [record.levelno for record in caplog.records] == [logging.WARNING]


def test_a_new_size_that_lasts_is_accepted(moody, monkeypatch):
    embedder = load_embedder(moody)
    embedder.embed(["before"])
    moody.fault = "dimension"
    with pytest.raises(ModelError, match="100 dimensions after 384"):
        embedder.embed(["after"])

    monkeypatch.setattr("tiered_memory.models.embedder._NEW_SIZE_SECONDS", 0)

    assert embedder.embed(["after"]).shape == (1, 100)


def test_a_hung_embedder_is_called_once_and_then_skipped(moody):
    embedder = load_embedder(moody)
    moody.fault = "hangs"

    with pytest.raises(ModelError, match="did not answer"):
        embedder.embed_query("hello")
    for _ in range(20):
        with pytest.raises(ModelError, match="skipped"):
            embedder.embed_query("hello")

    assert moody.calls == 1


def test_a_probe_finds_that_the_embedder_is_back(moody):
    embedder = load_embedder(moody)
    moody.fault = "raises"
    assert not answers(embedder)

    moody.recover()

    wait_until(lambda: answers(embedder))
    assert embedder.check().ok


def test_a_background_success_ends_the_skipping_at_once(moody):
    embedder = load_embedder(moody)
    moody.fault = "raises"
    assert not answers(embedder)
    moody.recover()

    embedder.embed(["backlog"])

    assert answers(embedder)


def test_a_stuck_batch_holds_up_no_request_and_ends_on_close(moody):
    embedder = load_embedder(moody)
    moody.fault = "hangs"
    with ThreadPoolExecutor() as pool:
        batch = pool.submit(embedder.embed, ["backlog"])
        moody.hanging.wait()
        moody.fault = None

        assert answers(embedder)

        embedder.close()
        assert "closed" in str(batch.exception(30))


def test_closing_leaves_no_thread():
    before = set(threading.enumerate())
    embedder = load_embedder(HashEmbedder())
    embedder.embed_query("hello")

    embedder.close()

    assert set(threading.enumerate()) <= before


def test_a_hung_call_does_not_hold_the_process_and_a_fork_still_embeds():
    output = run_python("""
        import os
        from tests.support.misbehaving import MoodyEmbedder
        from tiered_memory.models.embedder import load_embedder
        embedder = load_embedder(model := MoodyEmbedder())
        embedder.embed_query("leaves an idle thread, which the child lacks")
        if os.fork() == 0:
            print(embedder.embed_query("child").shape, flush=True)
            os._exit(0)
        os.wait()
        model.fault = "hangs"
        try:
            embedder.embed_query("parent")
        except Exception as error:
            print(type(error).__name__)
    """)
    assert output.split() == ["(384,)", "Failure"]


@pytest.mark.parametrize("make", [lambda n: DeterministicFakeEmbedding(size=n), lambda n: MockEmbedding(embed_dim=n)])
def test_framework_embedders_work_and_are_named_by_their_size(make):
    embedder = load_embedder(make(8))

    assert embedder.embed(["one", "two"]).shape == (2, 8)
    assert embedder.embed_query("one").shape == (8,)
    assert embedder.name == load_embedder(make(8)).name != load_embedder(make(16)).name


def test_a_framework_embedders_name_holds_its_model_and_no_secret():
    def name(**options):
        return load_embedder(OpenAIEmbeddings(api_key="sk-secret", **options)).name

    names = [name(model="a"), name(model="b"), name(model="a", dimensions=64), name(model="http://u:secret@localhost")]

    assert len(set(names)) == 4
    assert "secret" not in str(names)
