"""What a user installs: the built wheel and a git URL, each in a new environment outside the checkout."""

import os
import re
import subprocess
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = {
    "tiered_memory": ROOT / "shared",
    "langchain_tiered_memory": ROOT,
    "llama_index_tiered_memory": ROOT,
}
HAS_UV = find_spec("uv") is not None

pytestmark = pytest.mark.timeout(900)

LANGCHAIN_TURN = """
from langchain_tiered_memory import *
from tiered_memory import TieredMemory

with TieredMemory("memory.db", embedder=None) as memory:
    memory.user("ana").remember("The locker code is on the fridge")
    print(TieredMemoryRetriever(memory=memory, user_id="ana").invoke("locker code")[0].page_content)
"""
LLAMA_INDEX_TURN = """
from llama_index_tiered_memory import *
from tiered_memory import TieredMemory

with TieredMemory("memory.db", embedder=None) as memory:
    memory.user("ana").remember("The locker code is on the fridge")
    print(TieredMemoryRetriever(memory=memory, user_id="ana").retrieve("locker code")[0].text)
"""
BESIDE_NEIGHBOURS = """
import asyncio, sys
import deepagents, langmem, langchain_tiered_memory, llama_index_tiered_memory
from langchain_mcp_adapters.client import MultiServerMCPClient

async def main():
    arguments = ["-m", "tiered_memory", "--url", "memory.db", "--embedder", "none", "mcp", "--user", "ana"]
    client = MultiServerMCPClient({"memory": {"transport": "stdio", "command": sys.executable, "args": arguments}})
    tools = {tool.name: tool for tool in await client.get_tools()}
    await tools["remember"].ainvoke({"text": "The locker code is on the fridge", "pinned": True})
    print(await tools["context"].ainvoke({"task": "Pack my bag"}))

asyncio.run(main())
"""


class Installation:
    def __init__(self, folder, *requirements):
        self.folder = folder
        python = folder / "venv/bin/python"
        run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
        installer = ["uv", "pip", "install", "--python", python] if HAS_UV else ["pip", "--python", python, "install"]
        run(sys.executable, "-m", *installer, *requirements)

    def run(self, program, *arguments, check=True):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        environment["XDG_DATA_HOME"] = str(self.folder / "data")
        return run(self.folder / "venv/bin" / program, *arguments, check=check, cwd=self.folder, env=environment)

    def python(self, code, *, check=True):
        return self.run("python", "-c", code, check=check)

    def has(self, module):
        return self.python(f"import {module}", check=False).returncode == 0


def run(*command, check=True, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source distribution, so that both are tried."""
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--installer", "uv" if HAS_UV else "pip", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module", params=["wheel", "git"])
def core(request, wheel, tmp_path_factory):
    if request.param == "git" and not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return Installation(tmp_path_factory.mktemp("core"), wheel if request.param == "wheel" else f"git+{ROOT.as_uri()}")


def test_the_wheel_holds_every_file_of_the_three_packages_and_nothing_else(wheel):
    expected = {
        path.relative_to(parent).as_posix()
        for package, parent in PACKAGES.items()
        for path in (parent / package).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


def test_the_core_comes_without_frameworks_and_drivers(core):
    assert str(core.folder) in core.python("import tiered_memory; print(tiered_memory.__file__)").stdout
    assert [name for name in ("langchain_core", "llama_index", "psycopg", "redis", "openai") if core.has(name)] == []


def test_the_demo_runs(core):
    assert "tokens" in core.run("tiered-memory", "demo").stdout.lower()


def test_the_first_example_of_the_readme_runs(core):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    code, printed = re.search(r"```python\n(.*?)```(?:\s*```text\n(.*?)```)?", readme, re.DOTALL).groups()

    output = core.python(code).stdout

    if printed and "..." not in printed:
        assert re.sub(r"\d", "0", output).split() == re.sub(r"\d", "0", printed).split()  # the date is today's


@pytest.mark.parametrize("core", ["wheel"], indirect=True)
@pytest.mark.parametrize(
    ("code", "extra"),
    [
        ("TieredMemory('postgresql://127.0.0.1:1/none')", "postgres"),
        ("TieredMemory(':memory:', redis_url='redis://127.0.0.1:1')", "redis"),
        ("TieredMemory(':memory:', llm='openai:any')", "openai"),
        ("TieredMemory(':memory:', embedder='sentence-transformers:any')", "sentence-transformers"),
        ("from langchain_tiered_memory import with_memory", "langchain"),
        ("from llama_index_tiered_memory import TieredChatMemory", "llama-index"),
    ],
)
def test_a_missing_extra_names_its_fix(core, code, extra):
    result = core.python(f"from tiered_memory import TieredMemory; {code}", check=False)

    assert f"[{extra}]" in result.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("extra", "turn", "other"),
    [("langchain", LANGCHAIN_TURN, "llama_index"), ("llama-index", LLAMA_INDEX_TURN, "langchain_core")],
    ids=["langchain", "llama-index"],
)
def test_each_adapter_works_without_the_other_framework(wheel, tmp_path, extra, turn, other):
    installation = Installation(tmp_path, f"{wheel}[{extra}]")

    assert not installation.has(other)
    assert "on the fridge" in installation.python(turn).stdout


def test_all_extras_install_beside_their_neighbours_and_serve_their_mcp_client(wheel, tmp_path):
    neighbours = ["langchain-mcp-adapters", "deepagents", "langmem", "orjson"]  # langmem imports orjson undeclared
    installation = Installation(tmp_path, f"{wheel}[all]", *neighbours)

    assert "on the fridge" in installation.python(BESIDE_NEIGHBOURS).stdout
