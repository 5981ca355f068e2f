"""A store's items belong to users, and real clients of a store work with them."""

from typing import TypedDict

import pytest
from deepagents.backends import StoreBackend
from langgraph.config import get_store
from langgraph.graph import START, StateGraph
from langgraph.store.base import PutOp
from langgraph.store.memory import InMemoryStore
from langmem import create_manage_memory_tool, create_search_memory_tool

from langchain_tiered_memory import TieredStore, import_store
from tiered_memory import InvalidInput, NotFound, Policy

ANA, BOB = ("memories", "ana"), ("memories", "bob")


def owned(memory):
    return TieredStore(memory, owner=lambda namespace: namespace[1])


@pytest.fixture
def store(memory):
    return owned(memory)


def told(memory, user_id, question="Which boiler model is installed?"):
    return memory.user(user_id).session("new").context(question).text


def test_indexed_items_reach_their_owners_context_alone(memory, store):
    store.put(ANA, "heating", {"boiler": {"model": "Vitodens 200"}, "login": "password: hunter2!x9"})
    store.put(ANA, "raw", {"text": "boiler model installed: unindexed"}, index=False)
    store.put(ANA, "partly", {"text": "The boiler model was installed in May", "cost": "unlisted"}, index=["text"])
    store.put(("settings",), "all", {"text": "boiler model installed: nobody's"})
    memory.flush()

    block = told(memory, "ana")

    assert "Vitodens 200" in block and "installed in May" in block
    assert [word for word in ("unindexed", "unlisted", "nobody's", "hunter2") if word in block] == []
    assert told(memory, "bob") == ""
    assert memory.users() == ["ana"]
    assert store.get(ANA, "heating").value["login"] == "password: hunter2!x9"


def test_recall_follows_overwrites_deletes_and_forgetting(memory, store):
    ana = memory.user("ana")
    store.put(ANA, "heating", {"text": "The boiler model is Vitodens", "year": 2019})
    assert "Vitodens" in told(memory, "ana")

    store.put(ANA, "heating", {"text": "The boiler model is Logamax", "year": 2024})
    assert "Logamax" in told(memory, "ana") and "Vitodens" not in told(memory, "ana")
    assert ana.recall("boiler", where={"year": {"$lt": 2020}}) == []

    (hit,) = ana.recall("boiler", kinds=["item"], where={"year": {"$gt": 2020}})
    with pytest.raises(NotFound):
        memory.user("bob").forget(hit.id)
    ana.forget(hit.id)
    assert (store.get(ANA, "heating"), told(memory, "ana")) == (None, "")

    store.put(ANA, "heating", {"text": "The boiler model is Ecotec"})
    store.delete(ANA, "heating")
    assert (ana.items(), told(memory, "ana")) == ([], "")


def test_items_are_exported_restored_and_erased_with_their_user(memory, store, tmp_path, clock):
    ana, file = memory.user("ana"), tmp_path / "ana.jsonl"
    store.put(ANA, "heating", {"text": "The boiler model is Vitodens", "n": 1}, index=["text"], ttl=60)
    store.put(("files", "ana", "deep"), "gone", {"text": "Deleted after the export"})
    store.put(BOB, "heating", {"text": "Has a stove"})
    before = ana.items()
    ana.export(file)
    clock.advance(minutes=5)

    store.delete(("files", "ana", "deep"), "gone")
    ana.restore(file)
    assert ana.items() == before[:1]

    memory.user("cleo").restore(file)
    assert "heating" not in [item.key for item in memory.user("cleo").items()]
    memory.user("cleo").erase()

    ana.erase()
    assert store.list_namespaces() == [BOB]

    ana.restore(file)
    assert ana.items() == before
    assert ana.items(limit=1, after=before[0].id) == before[1:]
    assert "Vitodens" in told(memory, "ana")


def test_tenants_share_nothing(memory):
    north, south = owned(memory.tenant("north")), owned(memory.tenant("south"))
    for namespace in (ANA, ("settings",)):
        north.put(namespace, "k", {"text": "northern"})

    assert len(north.search(())) == 2
    assert (south.search((), query="northern"), south.get(ANA, "k"), south.list_namespaces()) == ([], None, [])
    assert owned(memory).search(()) == []


def test_an_item_has_one_value_when_the_rule_of_ownership_changes(memory, store):
    TieredStore(memory).put(ANA, "k", {"n": 1})
    assert store.get(ANA, "k").value == {"n": 1}

    store.put(ANA, "k", {"n": 2})

    assert [item.value for item in store.search(())] == [{"n": 2}]


def test_the_policy_redacts_items_too(open_memory):
    store = owned(open_memory(policy=Policy(redact=lambda text: text.replace("Rua Alta", "[street]"))))

    store.put(ANA, "home", {"lines": ["Rua Alta 5"]}, index=["lines[*]"])

    assert store.get(ANA, "home").value == {"lines": ["[street] 5"]}
    assert store.search(ANA, query="Alta")[0].score < 0.5


def run_in_graph(store, work, **config):
    class State(TypedDict):
        result: object

    graph = StateGraph(State).add_node("work", lambda state: {"result": work()}).add_edge(START, "work")
    return graph.compile(store=store).invoke({"result": None}, {"configurable": config})["result"]


def test_langmems_tools_run_on_it(memory, store):
    namespace = ("memories", "{user_id}")
    manage, search = create_manage_memory_tool(namespace), create_search_memory_tool(namespace)

    def work():
        id = manage.invoke({"content": "The boiler model is Vitodens"}).split()[-1]
        manage.invoke({"action": "update", "id": id, "content": "The boiler model is Logamax"})
        other = manage.invoke({"content": "Plays the cello"}).split()[-1]
        manage.invoke({"action": "delete", "id": other})
        assert get_store() is store
        return search.invoke({"query": "boiler"})

    found = run_in_graph(store, work, user_id="ana")

    assert "Logamax" in found and "Vitodens" not in found and "cello" not in found
    assert "The boiler model is Logamax" in told(memory, "ana")


def test_deepagents_keeps_its_files_in_it_as_in_its_own_store(memory, store):
    def work():
        files = StoreBackend(namespace=lambda runtime: ("files", "ana"))
        for number in range(120):  # more than one of its pages
            files.write(f"/logs/{number}.txt", f"line {number}")
        files.write("/house.md", "The boiler model is Vitodens")
        files.edit("/house.md", "Vitodens", "Logamax")
        return sorted(entry["path"] for entry in files.ls("/logs/").entries), files.grep("Logamax").matches

    listed, matches = run_in_graph(store, work)

    assert (listed, matches) == run_in_graph(InMemoryStore(), work)
    assert len(listed) == 120 and len(matches) == 1
    assert "Logamax" in told(memory, "ana")


def test_another_store_moves_in_with_its_times(memory, store):
    source = InMemoryStore()
    source.batch([PutOp(("logs", f"u{number % 3}"), str(number), {"n": number}) for number in range(1100)])
    source.put(ANA, "heating", {"text": "The boiler model is Vitodens"})

    assert import_store(source, store) == 1101

    assert set(store.search((), limit=2000)) == set(source.search((), limit=2000))
    assert "Vitodens" in told(memory, "ana")
    assert import_store(source, store) == 0


def test_a_store_with_one_bad_item_is_not_half_copied(sqlite_memory):
    source = InMemoryStore()
    source.put(ANA, "fine", {"n": 1})
    source.put(BOB, "bad", {"at": object()})

    with pytest.raises(InvalidInput, match="bob"):
        import_store(source, owned(sqlite_memory))

    assert sqlite_memory.users() == []


def test_a_report_counts_the_items_and_says_which_another_user_holds(memory, store, tmp_path):
    ana, file = memory.user("ana"), tmp_path / "ana.jsonl"
    store.put(ANA, "heating", {"text": "Has a stove"})

    assert ana.export(file).items == 1
    assert ana.restore(file).reasons == {"known or forgotten": 1}
    assert memory.user("cleo").restore(file).reasons == {"held by another user": 1}
    elsewhere = memory.tenant("acme").user("ana").restore(file)
    assert (elsewhere.items, elsewhere.skipped) == (1, 0)


def test_copying_a_store_again_revives_nothing(memory, store):
    old = InMemoryStore()
    for namespace, key in [(ANA, "forgotten"), (ANA, "deleted"), (("settings",), "deleted")]:
        old.put(namespace, key, {"text": key})
    import_store(old, store)
    ana = memory.user("ana")
    ana.forget(next(item.id for item in ana.items() if item.key == "forgotten"))
    store.delete(ANA, "deleted")
    store.delete(("settings",), "deleted")
    old.put(ANA, "new", {"text": "new"})

    assert import_store(old, store) == 1
    assert [item.key for item in store.search(())] == ["new"]
