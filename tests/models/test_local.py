"""The real local model. It is downloaded once, into the Hugging Face cache."""

import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest

from tests.support.processes import run_python, started
from tests.support.services import wait_until
from tiered_memory.errors import ModelError
from tiered_memory.models import lazy
from tiered_memory.models.embedder import load_embedder
from tiered_memory.models.local import MODEL


@pytest.fixture(scope="module")
def local():
    embedder = load_embedder("local")
    embedder.embed(["waits for the download"])
    return embedder


@pytest.fixture
def snapshot(local):
    return Path(
        huggingface_hub.try_to_load_from_cache(MODEL.repository, "tokenizer.json", revision=MODEL.revision)
    ).parent


def vector_or_none(embedder):
    try:
        return embedder.embed(["hello"]).tolist()
    except ModelError:
        return None


def test_it_finds_meaning_without_shared_words(local):
    food, tax = local.embed(["I'm allergic to peanuts", "The invoice is due in March"]) @ local.embed_query(
        "nut-free snack"
    )

    assert food > tax + 0.2


def test_a_vector_does_not_depend_on_its_batch(local):
    assert np.array_equal(local.embed(["short", "a far longer neighbour " * 20])[0], local.embed_query("short"))


def test_it_reads_256_tokens(local):
    def distance(words_before):
        one, other = local.embed(["word " * words_before + end * 20 for end in ("cat ", "tax ")])
        return np.linalg.norm(one - other)

    assert distance(200) > 0.01
    assert distance(260) == 0


def test_a_missing_folder_is_reported_once_and_used_when_it_appears(local, snapshot, tmp_path, caplog):
    embedder = load_embedder(f"local:{tmp_path / 'model'}")
    for _ in range(3):
        with pytest.raises(ModelError, match="could not be loaded"):
            embedder.embed_query("hello")
    assert "local:FOLDER" in embedder.check().fix

    shutil.copytree(snapshot, tmp_path / "model")

    assert wait_until(lambda: vector_or_none(embedder)) == vector_or_none(local)
    assert embedder.check().ok
    assert len(caplog.records) == 1


def test_a_request_does_not_wait_out_a_download(snapshot, monkeypatch, caplog):
    arrived = threading.Event()
    monkeypatch.setattr(lazy, "_DOWNLOAD_WAIT", 0.1)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(
        huggingface_hub, "hf_hub_download", lambda _, name, revision: arrived.wait() and snapshot / name
    )
    embedder = load_embedder("local")

    with pytest.raises(ModelError, match="still being downloaded"):
        embedder.embed_query("hello")
    assert "Downloading" in caplog.text

    arrived.set()
    assert embedder.embed(["hello"]).shape == (1, 384)


def test_the_pinned_revision_is_asked_of_the_mirror_that_hf_endpoint_names(tmp_path):
    asked = []

    class EmptyMirror(BaseHTTPRequestHandler):
        def do_HEAD(self):
            asked.append(self.path)
            self.send_error(404)

    script = """
        from tiered_memory.errors import ModelError
        from tiered_memory.models.embedder import load_embedder
        embedder = load_embedder("local")
        try:
            embedder.embed(["hello"])
        except ModelError:
            print(embedder.check().fix)
    """
    with HTTPServer(("127.0.0.1", 0), EmptyMirror) as mirror:
        threading.Thread(target=mirror.serve_forever, daemon=True).start()
        settings = {"HF_ENDPOINT": f"http://127.0.0.1:{mirror.server_port}", "HF_HUB_CACHE": str(tmp_path)}
        printed = run_python(script, env=os.environ | settings | {"HF_HUB_OFFLINE": "0", "no_proxy": "127.0.0.1"})
        mirror.shutdown()

    assert asked[0] == f"/{MODEL.repository}/resolve/{MODEL.revision}/tokenizer.json"
    assert "HF_ENDPOINT" in printed


def test_a_script_that_ends_while_the_model_loads_ends_silently(local, tmp_path):
    code = "import sys, tiered_memory; (m := tiered_memory.TieredMemory(sys.argv[1])).user('a').remember('Likes tea')"

    with started("-c", code + "; import time; time.sleep(0.07)", tmp_path / "memory.db") as process:
        assert process.communicate(timeout=120) == ("", "")
        assert process.returncode == 0


def test_fork_and_exit_in_the_middle_of_a_batch_are_safe(local):
    output = run_python("""
        import os, signal, threading
        from tiered_memory.models.embedder import load_embedder
        embedder = load_embedder("local")
        expected = embedder.embed_query("hello")
        threading.Thread(target=embedder.embed, args=(["some words " * 100] * 10_000,), daemon=True).start()
        for _ in range(3):
            if os.fork() == 0:
                signal.alarm(60)
                os._exit(0 if (embedder.embed_query("hello") == expected).all() else 1)
            print(os.wait()[1])
    """)
    assert output.split() == ["0"] * 3
