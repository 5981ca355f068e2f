"""Scores the learning rules on labelled sentences: python benchmarks/learning.py [--misses] [SET ...]"""

from __future__ import annotations

import argparse
import statistics
import timeit
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from tiered_memory.language.rules import extract
from tiered_memory.types import Finding

SENTENCES = Path(__file__).with_name("learning_sentences")
WRITTEN_AT = datetime(2024, 3, 10, 15, tzinfo=UTC)


@dataclass
class Score:
    facts: int = 0
    traps: int = 0
    missed: list[str] = field(default_factory=list)
    trapped: list[str] = field(default_factory=list)

    @property
    def learned_share(self) -> float:
        return 1 - len(self.missed) / self.facts

    @property
    def trapped_share(self) -> float:
        return len(self.trapped) / self.traps


def labelled(path: Path) -> list[tuple[list[str], str]]:
    rows = [line.split(" | ", 1) for line in path.read_text("utf-8").splitlines() if not line.startswith("#")]
    return [([] if labels == "-" else labels.split(";"), text.replace("\\n", "\n")) for labels, text in rows]


def satisfies(finding: Finding, label: str) -> bool:
    name, words = label.split("=")
    names = {finding.kind, (finding.key or "").split(":")[0], "pinned" if finding.pinned else ""}
    return name in names and words.casefold() in finding.text.casefold()


def score(path: Path) -> Score:
    result = Score()
    for labels, text in labelled(path):
        learned = [finding for finding in extract(text, at=WRITTEN_AT) if not finding.ends]
        shown = f"{text!r} gave {[(finding.key or finding.kind, finding.text) for finding in learned]}"
        result.facts += len(labels)
        result.traps += not labels
        result.missed += [f"{label}: {shown}" for label in labels if not any(satisfies(f, label) for f in learned)]
        if learned and not labels:
            result.trapped.append(shown)
    return result


def median_microseconds(texts: list[str]) -> float:
    return statistics.median(min(timeit.repeat(partial(extract, t, at=WRITTEN_AT), number=1)) * 1e6 for t in texts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", help="names of files in learning_sentences; all by default")
    parser.add_argument("--misses", action="store_true", help="show each mistake")
    options = parser.parse_args()
    for path in [SENTENCES / f"{name}.txt" for name in options.sets] or sorted(SENTENCES.glob("*.txt")):
        result = score(path)
        speed = median_microseconds([text for labels, text in labelled(path) if not labels])
        print(
            f"{path.stem}: learned {result.facts - len(result.missed)} of {result.facts} facts "
            f"({result.learned_share:.1%}) and {len(result.trapped)} of {result.traps} traps "
            f"({result.trapped_share:.1%}); a trap takes {speed:.0f} µs"
        )
        if options.misses:
            print(*(f"  {line}" for line in result.missed + result.trapped), sep="\n")


if __name__ == "__main__":
    main()
