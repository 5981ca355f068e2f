"""A contender in a process of its own."""

import json
import os
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any


def quiet_environment(home: str) -> dict[str, str]:
    quiet = {"MEM0_TELEMETRY": "False", "MEM0_DIR": home, "LANGSMITH_TRACING": "false"}
    compiled = {"PYTHONDONTWRITEBYTECODE": ""}  # as an installed package is
    return os.environ | quiet | compiled | {"PYTHONPATH": str(Path(__file__).parents[1])}


class Remote:
    def __init__(self, stack: ExitStack, python: Path | str, kind: str, **options: Any) -> None:
        self.url = options["url"]
        command = [python, "-m", "timing.contenders", kind, json.dumps(options)]
        environment = quiet_environment(stack.enter_context(tempfile.TemporaryDirectory()))
        pipe = subprocess.PIPE
        self._process = stack.enter_context(
            subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment)
        )
        self._process.stdout.readline()

    def __call__(self, *call: Any) -> tuple[float, Any]:
        print(json.dumps(call), file=self._process.stdin, flush=True)
        return json.loads(self._process.stdout.readline())
