"""What a release stored opens whole, on both databases."""

import pytest

from tests.support.chat import user
from tests.support.databases import drop_tables
from tests.transfer.helpers import everything
from tests.transfer.test_released_formats import assert_whole

LIVE = """
import sys
from tests.transfer.helpers import live_a_little
from tiered_memory import TieredMemory
from tiered_memory.testing import HashEmbedder, ManualClock

url, redis_url, export = sys.argv[1:]
clock = ManualClock()
with TieredMemory(url, redis_url=redis_url or None, embedder=HashEmbedder(), clock=clock, worker=False) as memory:
    ana = live_a_little(memory, clock)
    ana.session("trip").context("Where do I live?", note_use=False)  # fills Redis
    ana.export(export)
    memory.user("cleo").session("late").add({"role": "user", "content": "My name is Cleo."})  # its jobs still wait
"""


@pytest.fixture
def upgraded(release, store_args, open_memory, tmp_path, clock, request):
    url = store_args["url"]
    on_citus = store_args["redis_url"] and request.getfixturevalue("on_citus")
    if on_citus:
        drop_tables(url)
        release.python("-m", "tiered_memory", "--url", url, "migrate", "--distribute")
    release.python("-c", LIVE, url, store_args["redis_url"] or "", tmp_path / "ana.jsonl")
    clock.advance(days=1)
    memory = open_memory()
    if on_citus:
        assert not memory.distribute(), "the migrations must distribute the tables that they add"
    return memory


def test_a_released_store_opens_whole_and_goes_on(upgraded, tmp_path):
    ana, bea = upgraded.user("ana"), upgraded.user("bea")
    assert_whole(ana)
    assert [each.id for each in ana.conversations()][:1] == ["move"]
    assert [hit.text[:3] for hit in ana.recall("NUL stay", where={"channel": "web"})] == ["NUL"]

    bea.restore(tmp_path / "ana.jsonl")
    assert everything(bea) == everything(ana)

    ana.session("move").add(user("I moved to Oslo."))
    ana.session("trip").forget("porto")
    assert upgraded.flush()
    assert [each.value for each in ana.history("city")] == ["Graz", "Oslo"]
    assert upgraded.user("cleo").facts()["name"].value == "Cleo"
