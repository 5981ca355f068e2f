from datetime import UTC, datetime

import pytest

from tiered_memory.language import terms
from tiered_memory.language.cues import cues_of, is_small_talk
from tiered_memory.language.dates import find_periods
from tiered_memory.storage import schema


def found(user, query, **options):
    return [hit.text for hit in user.recall(query, kinds=["message"], **options)]


@pytest.mark.parametrize(("said", "asked"), [("那隻鸚鵡叫豆豆", "鹦鹉"), ("那只鹦鹉叫豆豆", "鸚鵡")])
def test_keywords_match_across_scripts(open_memory, said, asked):
    ana = open_memory(embedder=None).user("ana")
    ana.session("s").add([{"role": "user", "content": text} for text in (said, "明天开会")])

    assert found(ana, asked) == [said]


def test_cues_and_dates_are_read_in_both_scripts():
    now = datetime(2025, 3, 10, tzinfo=UTC)

    assert cues_of("推薦一家餐廳") == cues_of("推荐一家餐厅") != cues_of("一家餐厅")
    assert is_small_talk("謝謝妳")
    assert find_periods("我們上週三開會", now) == find_periods("我们上周三开会", now) != []


def test_a_store_indexed_in_an_earlier_format_is_reindexed_on_opening(open_memory, monkeypatch):
    said = [{"role": "user", "content": f"第{n}次開會"} for n in range(1100)]
    said[3] = said[1090] = {"role": "user", "content": "那隻鸚鵡叫豆豆", "metadata": {"room": "a"}}
    with monkeypatch.context() as earlier:
        earlier.setattr(terms, "simplified", str)
        before = open_memory(embedder=None)
        before.user("ana").session("s").add(said)
        before.flush()
        assert found(before.user("ana"), "鹦鹉") == []
        schema.set_index_format(before._store.database, 1)

    after = open_memory(embedder=None)

    for _ in ("from rows", "from blocks"):
        assert found(after.user("ana"), "鹦鹉", where={"room": "a"}) == ["那隻鸚鵡叫豆豆"]
        assert found(after.user("ana"), "鸚鵡") == ["那隻鸚鵡叫豆豆"]
        after.flush()
