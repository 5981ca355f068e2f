"""The real multilingual model. It is downloaded and built once, under the Hugging Face home."""

import stat

import huggingface_hub
import numpy as np
import pytest
from tokenizers import Tokenizer

from tiered_memory.models import multilingual
from tiered_memory.models.embedder import load_embedder

LIFE = ["我对花生过敏。", "女儿每周六去学钢琴。", "上个月把旧轿车卖掉了。", "My landlord raised the rent again."]


@pytest.fixture(scope="module")
def embedder():
    loaded = load_embedder("multilingual")
    loaded.embed(["waits for the download"])
    return loaded


def test_a_question_in_other_words_or_another_language_finds_its_answer(embedder, open_store):
    memory = open_store(":memory:", embedder="multilingual")
    ana = memory.user("ana")
    for text in LIFE:
        ana.session(text).add({"role": "user", "content": text})
    memory.flush()
    questions = ["哪种坚果我碰不得？", "我家孩子在练什么乐器？", "Do I still own a car?", "我的房租有变化吗？"]

    found = [ana.recall(each, kinds=["message"])[0].text for each in questions]

    assert found == LIFE


def test_chunks_fit_the_128_tokens_that_it_reads(embedder, open_store):
    path = huggingface_hub.hf_hub_download(multilingual.MODEL[0], "tokenizer.json", revision=multilingual.MODEL[1])
    tokenizer = Tokenizer.from_file(path)
    tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    ana = open_store(":memory:", embedder="multilingual").user("ana")
    ana.remember("The ferry to the island was cancelled again because of the wind. " * 30, kind="passage")
    ana.remember("因为风太大，去岛上的渡轮又被取消了，我们只好在码头等着。" * 30, kind="passage")

    for question in ("ferry", "渡轮"):
        assert 60 < len(tokenizer.encode(ana.recall(question)[0].text).ids) < 128


def test_the_end_of_a_chunk_that_was_cut_for_another_model_counts(embedder):
    texts = ["The weather was grey. " * 30 + end for end in ("I sold my violin. " * 8, "We fixed the roof. " * 8)]

    violin, roof = embedder.embed(texts) @ embedder.embed_query("a musical instrument")

    assert violin > roof + 0.05


def test_it_is_built_once_after_a_notice_and_then_needs_no_download(embedder, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(huggingface_hub, "cached_assets_path", lambda *_: tmp_path)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
    built = load_embedder("multilingual").embed(LIFE)
    assert "476 MB" in caplog.text
    assert all(path.stat().st_mode & stat.S_IROTH for path in tmp_path.rglob("*"))

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", None)

    assert np.array_equal(load_embedder("multilingual").embed(LIFE), built)
    assert np.array_equal(embedder.embed(LIFE), built)


@pytest.mark.parametrize(("chinese", "english", "notices"), [(40, 0, 1), (3, 0, 0), (12, 200, 0)])
def test_a_store_with_much_chinese_says_once_how_to_switch(open_store, caplog, chinese, english, notices):
    named_like_the_default = type("English", (), {"name": "all-MiniLM", "embed": lambda _, texts: [[1]] * len(texts)})
    memory = open_store(":memory:", embedder=named_like_the_default())
    session = memory.user("ana").session("one")
    session.add([{"role": "user", "content": f"Note {number}"} for number in range(english)])
    for number in range(chinese):
        session.add({"role": "user", "content": f"第{number}条笔记"})
        memory.flush()

    assert caplog.text.count("embedder='multilingual'") == notices
