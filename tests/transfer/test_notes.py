"""Markdown and text."""

import os
from datetime import UTC, datetime

import pytest

from tests.support.chat import texts

BRIEF = """---
title: Orchard
date: 2024-03-25
---
## Budget

We have 5000 euros.

## Team

The team is:

- Ana
- 小王

Setup
-----

```sh
# not a heading

make
```

## Ship in June
"""


def test_each_paragraph_is_a_passage_under_its_headings(memory, saved):
    ana = memory.user("ana")
    assert ana.import_file(saved("brief.md", BRIEF)).memories == 4

    assert texts(ana.memories(kind="passage")) == [
        "Orchard > Budget\nWe have 5000 euros.",
        "Orchard > Team\nThe team is:\n- Ana\n- 小王",
        "Orchard > Setup\n```sh\n# not a heading\n\nmake\n```",
        "Orchard > Ship in June",
    ]
    hit = ana.recall("What is the budget?", where={"file": "brief.md"})[0]
    assert "5000" in hit.text and hit.at == datetime(2024, 3, 25, tzinfo=UTC)


def test_an_undated_note_has_the_time_at_which_it_was_saved(ana, saved):
    os.utime(file := saved("note.txt", "# not Markdown\n\n预算是三千元".encode("gbk")), (0, 1710000000))
    ana.import_file(file)
    assert [(each.text, each.valid_from.timestamp()) for each in ana.memories()] == [
        ("# not Markdown", 1710000000),
        ("预算是三千元", 1710000000),
    ]


def test_a_note_is_known_again_under_any_name_and_stays_forgotten(ana, saved):
    ana.import_file(saved("brief.md", BRIEF))
    ana.forget(ana.memories()[0].id)
    report = ana.import_file(saved("copy.md", f"{BRIEF}\n## Risks\n\nRain.".replace("\n", "\r\n")))
    assert (report.memories, report.skipped) == (1, 4)


def test_an_edited_note_supersedes_what_it_no_longer_says(memory, clock, saved):
    ana = memory.user("ana")
    for euros, outdated in (("5000", []), ("7000", ["5000"]), ("5000", ["7000"])):
        ana.import_file(saved("brief.md", BRIEF.replace("5000", euros)))
        clock.advance(days=1)

        assert euros in ana.recall("budget in euros")[0].text
        assert [text.split()[-2] for text in texts(ana.memories(status="superseded"))] == outdated


@pytest.mark.parametrize("name", ["brief.md", "other.md"])
def test_another_note_supersedes_nothing_even_at_the_same_path(ana, saved, name):
    ana.import_file(saved("brief.md", BRIEF))
    ana.import_file(saved(name, "# Orchard\n\n## Budget\n\nWe have 5000 euros.\n\n## Bees\n\nTwo hives."))
    assert [each.status for each in ana.memories()] == ["active"] * 5


def test_secrets_in_a_note_are_masked(ana, saved):
    ana.import_file(saved("note.txt", "The staging password is Tr0ub4dor&3x"))
    assert "staging" in ana.memories()[0].text and "Tr0ub4dor" not in ana.memories()[0].text
