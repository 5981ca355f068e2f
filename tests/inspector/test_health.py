"""The health page, while parts really fail."""

import re

from tests.faults.test_models import flush_until_parked
from tests.inspector.support import said
from tests.support.databases import fresh_database
from tests.support.misbehaving import MoodyEmbedder
from tests.support.services import Postgres
from tiered_memory.testing import HashEmbedder


def faults(page):
    return re.findall(r"(\w[\w ]*)\n\s*fault\n", page.text)


def test_a_database_that_is_down_is_shown_and_other_pages_lead_there(open_store, client_of):
    with Postgres() as server, fresh_database(server.url) as url:
        memory = open_store(url)
        memory.user("mei").remember("Lives in Graz")
        client = client_of(memory)
        assert "All is well" in client.page("health")

        server.stop()
        page = client.page("health")
        others = [client.get("./"), client.get("user?user=mei"), client.post("forget?user=mei&id=any")]
        server.start()

        assert faults(page) == ["database"]
        assert "Bring the database back" in page and "0 waiting" not in page
        assert all(each.status_code == 503 and "See what fails" in each.text for each in others)
        assert "All is well" in client.page("health")


def test_a_failing_embedder_is_shown_with_its_fix_and_trials_go_on(open_memory, client_of):
    embedder = MoodyEmbedder()
    memory = open_memory(embedder=embedder)
    client = client_of(memory)
    embedder.fault = "raises"
    memory.user("mei").session("chat").add(said("The kettle broke"))
    memory.flush(timeout=5)

    page = client.page("health")

    assert "Something needs attention" in page and "embedder" in faults(page)
    assert all(check.fix in page for check in memory.health().checks)
    assert "kettle" not in page
    assert "kettle broke" in client.page("user", user="mei", question="kettle").region("Why each card ranked")


def test_parked_jobs_are_counted_and_explained_until_they_are_done(open_memory, client_of, clock):
    class Picky(HashEmbedder):
        refused = "poison"

        def embed(self, texts):
            if any(self.refused in text for text in texts):
                raise ValueError
            return super().embed(texts)

    embedder = Picky()
    memory = open_memory(embedder=embedder)
    memory.user("mei").session("chat").add([said("a kettle"), said("some poison")])
    flush_until_parked(memory, clock)
    elsewhere = client_of(open_memory())  # the inspector runs in a process of its own

    page = elsewhere.page("health")

    assert faults(page) == ["parked jobs"]
    assert "1 parked" in page and "given up on" in page and "maintain()" in page
    embedder.refused = "nothing any more"
    memory.maintain()
    memory.flush()
    assert "All is well" in elsewhere.page("health")
