"""A folder of notes, as Obsidian and Logseq keep one."""

import os
from datetime import date

import pytest

from tests.support.chat import texts


def write(vault, notes):
    for name, text in notes.items():
        (vault / name).parent.mkdir(parents=True, exist_ok=True)
        (vault / name).write_text(text, encoding="utf-8")
        os.utime(vault / name, (1_600_000_000, 1_600_000_000))
    return vault


def test_a_note_is_dated_by_its_path_if_that_can_be_read_in_one_way(ana, tmp_path):
    dated = ["20240305", "202403051430 Idea", "2024_03_05", "2024.3.5", "2024/03/05", "Meeting 2024-03-05"]
    dated += ["2024年3月5日", "March 5th, 2024", "5 Mar 2024", "05.03.2024", "2023-01-01 Trip/2024-03-05"]
    undated = ["05-03-2024", "2024-03", "2024/03 Plans", "Order 120240305", "2024-13-45", "Grammar 5 2024"]

    ana.import_file(write(tmp_path / "vault", {f"{name}.md": name for name in dated + undated}))

    expected = dict.fromkeys(dated, date(2024, 3, 5)) | dict.fromkeys(undated, date(2020, 9, 13))
    assert {each.text: each.valid_from.date() for each in ana.memories()} == expected


@pytest.mark.parametrize("placeholder", ["{{date}}", '"{{date:YYYY-MM-DD}}"', "<% tp.date.now() %>"])
def test_templates_and_drawings_do_not_stop_the_import(ana, tmp_path, placeholder):
    notes = {"Templates/Day.md": f"---\ndate: {placeholder}\n---\nMood", "Map.excalidraw.md": "N4KAkARALgngDgUw"}
    report = ana.import_file(write(tmp_path / "vault", notes))
    assert (texts(ana.memories()), report.reasons) == (["Mood"], {"not a note": 1})


def test_a_rewritten_or_emptied_note_of_a_folder_is_superseded(ana, tmp_path, clock):
    vault = tmp_path / "vault"
    ana.import_file(write(vault, {"Launch.md": "Blocked by legal.", "Todo.md": "买牛奶", "Key.md": "Under the mat."}))
    clock.advance(days=1)
    ana.import_file(write(vault, {"Launch.md": "Shipped on Friday.", "Todo.md": ""}))
    assert texts(ana.memories(status="active")) == ["Under the mat.", "Shipped on Friday."]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("The guest network is called Heron.", "The guest network is called Crane."),
        ("项目预算是五万元", "项目预算是八万元"),
    ],
)
def test_a_short_note_with_one_word_changed_is_an_edit(ana, saved, clock, before, after):
    ana.import_file(saved("note.md", before))
    clock.advance(days=1)
    ana.import_file(saved("note.md", after))
    assert texts(ana.memories(status="active")) == [after]


def test_notes_of_one_name_are_told_apart_by_their_folders(ana, tmp_path):
    notes = {"Shop/README.md": "The deadline is in May.", "Blog/README.md": "The deadline is in June."}
    ana.import_file(write(tmp_path / "vault", notes))
    assert "Shop/README: The deadline is in May." in ana.session("new").context("When is the shop's deadline?").text
    assert "June" in ana.recall("blog deadline")[0].text
