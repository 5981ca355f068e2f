"""Scripts written against a release keep working: its commands, flags and `--json` keys are all still there."""

import json
import os
import subprocess
import sys

FLAGS = """
import json, typer
from tiered_memory.cli.app import app

root = typer.main.get_command(app)
commands = {"": root, **root.commands}
print(json.dumps([f"{name} {flag}" for name, each in commands.items() for p in each.params for flag in p.opts]))
"""
ANSWERS = """
import contextlib, io, json, os, sys
from tiered_memory.cli import main

os.chdir(sys.argv[1])
with open("chat.jsonl", "w") as log:
    log.write('{"role": "user", "content": "I live in Porto."}')
answers = {}
for line in ["import chat.jsonl", "recall Porto", "facts", "export out.jsonl", "restore out.jsonl", "doctor"]:
    command = line.split() + ([] if line == "doctor" else ["--user", "ana"])
    with contextlib.redirect_stdout(io.StringIO()) as printed, contextlib.suppress(SystemExit):
        main(["--url", "store.db", "--embedder", "none", *command, "--json"])
    answers[command[0]] = json.loads(printed.getvalue())
print(json.dumps(answers))
"""
OPEN_ENDED = {"why", "metadata"}


def present(*arguments):
    run = subprocess.run([sys.executable, *map(os.fspath, arguments)], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return run.stdout


def shape(value, path=""):
    """Each key's path, with the JSON type under it."""
    found = {f"{path}: {type(value).__name__}"}
    if isinstance(value, list):
        return found.union(*(shape(each, f"{path}[]") for each in value))
    if isinstance(value, dict) and path.rpartition(".")[2] not in OPEN_ENDED:
        return found.union(*(shape(each, f"{path}.{key}") for key, each in value.items()))
    return found


def test_the_commands_and_flags_are_still_there(release):
    released = set(json.loads(release.python("-c", FLAGS)))

    assert "recall --as-of" in released
    assert released - set(json.loads(present("-c", FLAGS))) == set()


def test_the_json_keys_are_still_there(release, tmp_path_factory):
    released = shape(json.loads(release.python("-c", ANSWERS, tmp_path_factory.mktemp("released"))))

    assert {".recall[].score: float", ".facts.city.value: str", ".doctor.checks[].fix: str"} <= released
    assert released - shape(json.loads(present("-c", ANSWERS, tmp_path_factory.mktemp("present")))) == set()
