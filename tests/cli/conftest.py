import io
import json
import sys
from dataclasses import dataclass

import pytest

from tiered_memory.cli import main


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


class _Keyboard(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def _private_environment(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tiered_memory.runtime.settings.user_data_dir", lambda *_, **__: str(tmp_path / "data"))
    monkeypatch.setenv("TIERED_MEMORY_EMBEDDER", "none")
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.delenv("FORCE_COLOR", raising=False)


@pytest.fixture
def run(capsys, monkeypatch):
    """Runs the command line in this process. `typed` comes from a terminal, `piped` does not."""

    def run_once(*arguments, typed=None, piped=""):
        monkeypatch.setattr(sys, "stdin", io.StringIO(piped) if typed is None else _Keyboard(typed))
        monkeypatch.setattr(sys, "excepthook", sys.excepthook)
        capsys.readouterr()
        with pytest.raises(SystemExit) as ending:
            main([str(argument) for argument in arguments])
        return Result(ending.value.code, *capsys.readouterr())

    return run_once


@pytest.fixture
def store(open_store, tmp_path, monkeypatch):
    """An open SQLite store, which the commands use too."""
    monkeypatch.setenv("TIERED_MEMORY_URL", str(tmp_path / "store.db"))
    return open_store(str(tmp_path / "store.db"), embedder=None)


@pytest.fixture
def either_store(open_memory, store_args, monkeypatch):
    """The same on SQLite, and on PostgreSQL with Redis."""
    monkeypatch.setenv("TIERED_MEMORY_URL", store_args["url"])
    monkeypatch.setenv("TIERED_MEMORY_REDIS_URL", store_args["redis_url"] or "none")
    return open_memory(embedder=None)
