"""Runs Python code in other processes."""

import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


@contextmanager
def started(*arguments, **options):
    """A Python process with piped streams, killed at the end if it still runs."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, *map(str, arguments)], cwd=ROOT, text=True, **pipes | options) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process, timeout=120):
    """What the process printed, once it has ended well."""
    output, errors = process.communicate(timeout=timeout)
    assert process.returncode == 0, errors
    return output


def run_python(code, *arguments, **options):
    with started("-c", textwrap.dedent(code), *arguments, **options) as process:
        return finish(process)
