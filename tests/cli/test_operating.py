import json
import signal

import pytest

from tests.support.openai_server import Raw
from tests.support.processes import started
from tests.support.services import Postgres, Redis, wait_until

MODELS = ("--embedder", "openai:small", "--llm", "openai:large")


def checks_of(result):
    return {check["name"]: check for check in json.loads(result.out)["checks"]}


def test_migrate_prepares_a_store_for_applications_that_may_not(run, store_args, open_memory, monkeypatch):
    monkeypatch.setenv("TIERED_MEMORY_MIGRATE", "false")
    monkeypatch.setenv("TIERED_MEMORY_LLM", "openai:has-no-key-here")

    assert [run("--url", store_args["url"], "migrate").code for _ in range(2)] == [0, 0]
    assert open_memory(migrate=False, llm=None).user("ana").remember("Has a kettle").id


def test_distributing_without_citus_names_it(run):
    result = run("--url", "m.db", "migrate", "--distribute")

    assert result.code == 2
    assert "Citus" in result.err


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_worker_does_an_application_s_work_and_stops_cleanly(store, stop):
    ana = store.tenant("north").user("ana")
    ana.session("monday").add({"role": "user", "content": "I live in Porto."})

    with started("-m", "tiered_memory", "worker") as worker:
        assert "Working on" in worker.stderr.readline()
        wait_until(lambda: "city" in ana.facts())
        worker.send_signal(stop)
        _, errors = worker.communicate(timeout=60)

    assert (worker.returncode, errors) == (0, "Stopped. Unfinished work stays queued.\n")


def test_doctor_calls_each_model_and_reports_as_json(run, either_store, store_args, openai_server):
    report = run(*MODELS, "doctor", "--json").json

    checks = {check.pop("name"): check for check in report.pop("checks")}
    assert report == {"ok": True, "backlog": 0, "parked": 0}
    assert {"database", "backlog", "parked jobs", "embedder", "llm"} <= set(checks)
    assert ("cache" in checks) == bool(store_args["redis_url"])
    assert checks["llm"] == {"ok": True, "detail": "openai:large answers", "fix": ""}
    assert {request["model"] for request in openai_server.requests} == {"small", "large"}


def test_doctor_finds_a_refused_key(run, store, openai_server):
    openai_server.misbehave(Raw(401), Raw(401))

    result = run(*MODELS, "doctor")

    assert result.code == 1
    assert result.out.count("FAULT") == result.out.count("OPENAI_API_KEY") == 2


def test_doctor_reports_every_fault_when_database_and_cache_are_dead(run, openai_server):
    with Postgres() as postgres, Redis() as redis:
        url, redis_url = postgres.url, redis.url

    result = run("--url", f"{url}?password=hunter2", "--redis-url", redis_url, *MODELS, "doctor", "--json")

    checks = checks_of(result)
    assert result.code == 1
    assert [name for name, check in checks.items() if not check["ok"] and check["fix"]] == ["database", "cache"]
    assert checks["embedder"]["ok"]
    assert "hunter2" not in result.out + result.err


def test_an_unusable_setting_is_one_fault_among_the_checks(run, store):
    checks = checks_of(run("--llm", "openai:no-key", "--redis-url", "nonsense", "doctor", "--json"))

    assert [name for name, check in checks.items() if not check["ok"]] == ["cache", "llm"]
    assert "OPENAI_API_KEY" in checks["llm"]["fix"]


def test_doctor_creates_no_store_and_blames_only_a_named_one_for_missing(run, tmp_path):
    assert run("doctor").code == 0
    assert run("--url", "typo.db", "doctor").code == 1
    assert list(tmp_path.iterdir()) == []
