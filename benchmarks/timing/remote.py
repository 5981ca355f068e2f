"""Contenders in processes of their own, and the Python that each runs on."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parents[2]
FIRST_RELEASE = "1b9459a"
_PEERS = ["mem0ai", "langgraph", "langgraph-checkpoint-postgres", "langchain-postgres", "psycopg[binary,pool]"]


class Python(NamedTuple):
    program: Path | str
    source: Path | None = None
    """The checkout from which Tiered Memory is imported."""

    def environment(self, home: str) -> dict[str, str]:
        paths = [ROOT / "benchmarks", *([self.source / "shared", self.source] if self.source else [])]
        quiet = {"MEM0_TELEMETRY": "False", "MEM0_DIR": home, "LANGSMITH_TRACING": "false"}
        compiled = {"PYTHONDONTWRITEBYTECODE": ""}  # as an installed package is
        return os.environ | quiet | compiled | {"PYTHONPATH": os.pathsep.join(map(str, paths))}


PRESENT = Python(sys.executable, ROOT)


def first_release(folder: Path) -> Python:
    archive = subprocess.run(["git", "-C", ROOT, "archive", FIRST_RELEASE], stdout=subprocess.PIPE, check=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return Python(sys.executable, folder)


def with_peers(folder: Path) -> Python:
    python = folder / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    if subprocess.run([python, "-c", "import langchain_postgres"], capture_output=True).returncode:
        subprocess.run([python, "-m", "pip", "install", "--quiet", *_PEERS], check=True)
    return Python(python)


class Answer(NamedTuple):
    milliseconds: float
    result: Any


class Remote:
    """Call it with the name of one of the contender's methods, and the arguments."""

    def __init__(self, stack: ExitStack, python: Python, kind: str, **options: Any) -> None:
        self.url = options["url"]
        command = [python.program, "-m", "timing.contenders", kind, json.dumps(options)]
        environment = python.environment(stack.enter_context(tempfile.TemporaryDirectory()))
        pipe = subprocess.PIPE
        self._process = stack.enter_context(
            subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment)
        )
        self._read()

    def __call__(self, *call: Any) -> Answer:
        print(json.dumps(call), file=self._process.stdin, flush=True)
        return Answer(*self._read())

    def _read(self) -> Any:
        line = self._process.stdout.readline()
        if not line:
            raise RuntimeError("A contender has failed. Its error is above.")
        return json.loads(line)
