import json
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "recall.py"


def test_the_scorer_counts_found_and_missed_evidence(tmp_path):
    turns = [
        {"id": text, "role": "user", "name": None, "text": text, "session": text, "at": "2024-01-01T09:00:00Z"}
        for text in ("The kayak is yellow", "Stamps are dear")
    ]
    questions = [
        {"text": "Which colour is my kayak?", "evidence": [turn["id"]], "kind": kind, "at": "2024-01-02T09:00:00Z"}
        for turn, kind in zip(turns, ("found", "missed"), strict=True)
    ]
    (tmp_path / "tiny.json").write_text(json.dumps([{"id": 1, "turns": turns, "questions": questions}]))

    run = subprocess.run([sys.executable, SCRIPT, tmp_path, "--embedder", "none"], capture_output=True, text=True)

    assert run.returncode == 0, run.stderr
    top_ten = {line.split()[0]: line.split()[3] for line in run.stdout.splitlines()[2:5]}
    in_context = {line.split()[0]: line.split()[5] for line in run.stdout.splitlines()[2:5]}
    assert top_ten == in_context == {"all": "50.0", "found": "100.0", "missed": "0.0"}
