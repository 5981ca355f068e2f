"""Fixtures for all tests. A test that takes `memory` runs on SQLite, and on PostgreSQL with Redis."""

import gc
import os
from contextlib import ExitStack

import pytest

import tiered_memory
from tests.support import databases, services
from tests.support.openai_server import OpenAIServer
from tests.support.programs import Missing
from tiered_memory.testing import HashEmbedder, ManualClock

_MISSING = "MISSING SERVER: "

collect_ignore = ["test_packaging.py"]  # it installs packages, so it runs only when named: `make packaging`


def pytest_configure():
    """A developer's own store and keys must never reach a test."""
    for name in list(os.environ):
        if name.startswith(("TIERED_MEMORY_", "OPENAI_")) and not name.startswith("TIERED_MEMORY_TEST_"):
            del os.environ[name]
    os.environ |= {"LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false", "ORT_DISABLE_TELEMETRY": "1"}


def pytest_collection_finish():
    """The frameworks have been imported, and each full collection would walk their million objects again."""
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """A missing server fails CI. At a desk its tests are skipped, and the summary says so."""
    report = yield
    if call.excinfo is not None and call.excinfo.errisinstance(Missing) and not os.environ.get("CI"):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1] or 0, f"{_MISSING}{call.excinfo.value}")
    return report


def pytest_terminal_summary(terminalreporter):
    reasons = [report.longrepr[2] for report in terminalreporter.stats.get("skipped", [])]
    for reason in sorted({reason for reason in reasons if reason.startswith(_MISSING)}):
        terminalreporter.write_sep("!", f"{reasons.count(reason)} TESTS DID NOT RUN", red=True, bold=True)
        terminalreporter.write_line(reason, red=True, bold=True)


@pytest.fixture(scope="session")
def postgres_url():
    """A database with pgvector, for this test process. Citus spans only the database that it was set up in."""
    with ExitStack() as stack:
        url = stack.enter_context(services.postgres_url())
        if not databases.has_citus(url):
            url = stack.enter_context(databases.fresh_database(url))
        databases.execute(url, "CREATE EXTENSION IF NOT EXISTS vector")
        yield url


@pytest.fixture(scope="session")
def own_postgres():
    """A PostgreSQL that the tests may stop, freeze and give roles."""
    with services.Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def on_citus(postgres_url):
    return databases.has_citus(postgres_url)


@pytest.fixture(scope="session")
def redis_url():
    """A Redis that other tests use too: never flush it."""
    with services.redis_url() as url:
        yield url


@pytest.fixture
def clock():
    return ManualClock()


@pytest.fixture(params=["sqlite", "postgres"])
def store_args(request, tmp_path):
    """`url` and `redis_url` of an empty store. Its tables don't exist yet, except on Citus."""
    if request.param == "sqlite":
        yield {"url": str(tmp_path / "memory.db"), "redis_url": None}
        return
    redis_url = request.getfixturevalue("redis_url")
    with databases.fresh_schema(request.getfixturevalue("postgres_url")) as url:
        if request.getfixturevalue("on_citus"):
            databases.create_distributed_store(url)
        yield {"url": url, "redis_url": redis_url}


@pytest.fixture
def open_store(clock):
    """Opens any URL with the tests' stand-ins and no worker thread. All that it opened is closed at the end."""
    with ExitStack() as stack:

        def open_one(url, **overrides):
            arguments = {"embedder": HashEmbedder(), "clock": clock, "worker": False} | overrides
            return stack.enter_context(tiered_memory.TieredMemory(url, **arguments))

        yield open_one


@pytest.fixture
def open_memory(store_args, open_store):
    """Opens this test's store, as often as it is called. Keywords override the arguments of `TieredMemory`."""
    return lambda **overrides: open_store(**store_args | overrides)


@pytest.fixture
def memory(open_memory):
    return open_memory()


@pytest.fixture
def sqlite_memory(open_store, tmp_path):
    """For tests in which the database doesn't matter."""
    return open_store(str(tmp_path / "sqlite-memory.db"))


@pytest.fixture
def openai_server(monkeypatch):
    """A local OpenAI-compatible server, which OPENAI_BASE_URL points to."""
    with OpenAIServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "test-key")
        yield server
