"""Measures the peak memory of import, export and restore at two sizes, and how soon a file past a limit is refused.

Each call runs in a process of its own, on a SQLite file, with no embedder and no worker. It needs Linux or macOS.
"""

import argparse
import csv
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

MEBI = 2**20
MOST_GROWTH = 1.25
MESSAGES_A_CONVERSATION = 50


def messages(count: int) -> Iterator[dict]:
    pick, words = random.Random(0), [f"word{n}" for n in range(5000)]
    for n in range(count):
        yield {
            "session": f"chat-{n // MESSAGES_A_CONVERSATION}",
            "time": 1_700_000_000 + 60 * n,
            "role": ("user", "assistant")[n % 2],
            "content": " ".join(pick.choices(words, k=40)),
        }


def write_jsonl(file, count: int) -> None:
    file.writelines(f"{json.dumps(message)}\n" for message in messages(count))


def write_csv(file, count: int) -> None:
    table = csv.DictWriter(file, ["session", "time", "role", "content"])
    table.writeheader()
    table.writerows(messages(count))


def write_chatgpt(file, count: int) -> None:
    """All on one line, as ChatGPT writes it."""
    for place, (session, said) in enumerate(groupby(messages(count), lambda message: message["session"])):
        mapping, parent = {}, None
        for n, each in enumerate(said):
            content = {"content_type": "text", "parts": [each["content"]]}
            message = {"author": {"role": each["role"]}, "create_time": each["time"], "content": content}
            mapping[f"node-{n}"], parent = {"parent": parent, "message": message}, f"node-{n}"
        file.write(("," if place else "[") + json.dumps({"id": session, "mapping": mapping, "current_node": parent}))
    file.write("]")


def call(method: str, database: str, path: str) -> None:
    """Runs in the child."""
    from tiered_memory import InvalidInput, TieredMemory

    with TieredMemory(database, embedder=None, llm=None, redis_url=None, worker=False) as memory:
        started = time.process_time()
        try:
            outcome = getattr(memory.user("ana"), method)(path).messages
        except InvalidInput as error:
            outcome = str(error)
        seconds = time.process_time() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps({"outcome": outcome, "seconds": seconds, "peak": peak / MEBI}))


def measure(method: str, database: Path, path: Path) -> dict:
    command = [sys.executable, __file__, "--call", method, str(database), str(path)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def at_size(folder: Path, count: int) -> dict[str, dict]:
    results = {}
    for name, write in (("log.jsonl", write_jsonl), ("log.csv", write_csv), ("conversations.json", write_chatgpt)):
        with (path := folder / name).open("w", newline="") as file:
            write(file, count)
        results[f"import {name}"] = measure("import_file", folder / f"{name}-{count}.db", path)
    results["export"] = measure("export", folder / f"log.jsonl-{count}.db", folder / "export.jsonl")
    results["restore"] = measure("restore", folder / f"restored-{count}.db", folder / "export.jsonl")
    for name, result in results.items():
        if result["outcome"] != count:
            sys.exit(f"{name} did not move {count:,} messages: {result['outcome']}")
    return results


def refusals(folder: Path) -> dict[str, dict]:
    """Each file has 256 MiB, but the last, which has 5 GiB of empty space."""
    message = '{"role": "user", "content": '
    cases = {
        "nesting": ("deep.json", message, "[", 0),
        "one JSON value": ("long.json", f'{message}"', "a", 0),
        "one CSV row": ("long.csv", "role,content\nuser,", "a", 0),
        "file size": ("huge.jsonl", "", " ", 5 * 1024 * MEBI),
    }
    results = {}
    for limit, (name, start, filler, size) in cases.items():
        with (path := folder / name).open("w") as file:
            file.write(start)
            file.writelines(filler * MEBI for _ in range(256))
            file.truncate(size or None)
        results[limit] = measure("import_file", folder / "refused.db", path)
        path.unlink()
        if "limit" not in str(results[limit]["outcome"]):
            sys.exit(f"The file past the limit of {limit} was not refused for it: {results[limit]['outcome']}")
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=100_000, help="the larger size; the smaller is a tenth")
    parser.add_argument("--call", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.call:
        return call(*options.call)
    many, few = options.messages, options.messages // 10
    with tempfile.TemporaryDirectory() as folder:
        small, large = at_size(Path(folder), few), at_size(Path(folder), many)
        refused = refusals(Path(folder))
    growth = {name: large[name]["peak"] / small[name]["peak"] for name in large}
    print(f"| | peak MiB at {few:,} | at {many:,} | ratio | CPU seconds at {many:,} |\n|---|---|---|---|---|")
    for name, result in large.items():
        peaks = f"{small[name]['peak']:.0f} | {result['peak']:.0f} | {growth[name]:.2f}"
        print(f"| {name} | {peaks} | {result['seconds']:.0f} |")
    print("\n| past the limit of | CPU seconds until refused | peak MiB |\n|---|---|---|")
    for name, result in refused.items():
        print(f"| {name} | {result['seconds']:.2f} | {result['peak']:.0f} |")
    if max(growth.values()) > MOST_GROWTH:
        sys.exit(f"Ten times the messages took more than {MOST_GROWTH} times the memory.")


if __name__ == "__main__":
    main()
