"""A file gives what it says, or a refusal whose cure works."""

import csv
import random
from datetime import UTC, datetime

import pytest

from tests.support.chat import texts
from tiered_memory import InvalidInput

ROLES = {"Ana": "user", "Support": "assistant"}


def test_a_text_in_pieces_is_read_whole(ana, saved):
    pieces = [
        "Meet on ",
        {"type": "bold", "text": "Friday"},
        " ",
        {"type": "text_link", "text": "here", "href": "a.example"},
    ]
    service = {"id": 1, "type": "service", "actor": "Ana", "action": "pin_message", "text": ""}
    export = {
        "name": "Ana",
        "id": 7,
        "messages": [service, {"id": 2, "type": "message", "from": "Ana", "text": pieces}],
    }

    report = ana.import_file(saved("result.json", export), roles=ROLES)

    assert texts(ana.session("7").messages()) == ["Meet on Friday here (a.example)"]
    assert (report.skipped, report.reasons) == (1, {"not a message": 1})


@pytest.mark.parametrize(
    "chat",
    [
        "25/03/2024, 09:30 - Ana: I live in Porto.\n25/03/2024, 09:31 - Support: Noted.",
        "[3/25/24, 9:30:01\u202fAM] Ana: I live in Porto.\n\u200e[3/25/24, 9:31:00\u202fAM] Support: Noted.",
        "2024-03-25 09:30:00 Ana(10001)\n我住在杭州\n\n2024-03-25 09:31:00 Support(10002)\n好的",
        "Ana, [25.03.2024 09:30]\nI live in Porto.\n\nSupport, [25.03.2024 09:31]\nNoted.",
    ],
)
def test_a_messengers_text_export_is_not_taken_for_a_note(ana, saved, chat):
    file = saved("chat.txt", chat)
    for options in ({}, {"roles": ROLES, "format": "text"}):
        with pytest.raises(InvalidInput, match=r"Line 1: it looks like a chat.*roles"):
            ana.import_file(file, **options)

    assert ana.import_file(file, roles=ROLES, date_order="mdy" if "AM]" in chat else None).messages == 2
    assert [(each.name, f"{each.at:%F %R}") for each in ana.session("chat").messages()] == [
        ("Ana", "2024-03-25 09:30"),
        ("Support", "2024-03-25 09:31"),
    ]
    assert ana.import_file(file, format="text").memories > 0


def test_labelled_lines_are_a_note_unless_roles_says_that_they_are_speakers(ana, saved):
    with pytest.raises(InvalidInput, match="roles cannot be applied"):
        ana.import_file(saved("chat.txt", "Ana: Hello\nSupport: Hi"), roles=ROLES)

    log = "2024-03-25 09:30:00 INFO: up\n2024-03-25 09:31:00 ERROR: down\n\nBudget: 5000"
    assert ana.import_file(saved("log.txt", log), roles=ROLES).memories == 2


@pytest.mark.parametrize("seed", range(4))
def test_shuffled_messages_are_stored_in_the_order_said(ana, saved, seed):
    rows = [
        {"session": session, "role": ("user", "assistant")[n % 2], "content": str(n), "at": f"2024-03-25 09:{n:02}"}
        for session in "ab"
        for n in range(8)
    ]
    random.Random(seed).shuffle(rows)
    file = saved("log.jsonl", rows)

    assert [ana.import_file(file).messages for _ in range(2)] == [16, 0]
    assert texts(ana.session("a").messages()) == texts(ana.session("b").messages()) == list("01234567")


def test_a_reply_dated_by_a_slower_clock_stays_after_its_question(ana, saved):
    rows = ["user,Q1,09:30:05", "assistant,A1,09:30:03", "user,Q2,09:31:05", "assistant,A2,09:31:04"]

    ana.import_file(saved("log.csv", "role,content,time,date\n" + "".join(f"{row},2024-03-25\n" for row in rows)))

    assert texts(ana.session("log").messages()) == ["Q1", "A1", "Q2", "A2"]


@pytest.mark.parametrize(
    "speaker",
    [
        lambda name: {"type": "message", "user": name},
        lambda name: {"type": "Default", "author": {"id": "1", "name": name, "isBot": False}},
        lambda name: {"username": name},
        lambda name: {"sender_name": name},
        lambda name: {"from": {"displayName": name}},
    ],
)
def test_the_advice_on_an_unknown_speaker_works(ana, saved, speaker):
    file = saved("log.jsonl", [speaker("Ana") | {"text": "Hi"}, speaker("Support") | {"text": "Hello"}])
    with pytest.raises(InvalidInput, match=r"Line 1: .*set roles"):
        ana.import_file(file)

    ana.import_file(file, roles=ROLES)

    assert [(each.role, each.name) for each in ana.session("log").messages()] == [
        ("user", "Ana"),
        ("assistant", "Support"),
    ]


def test_bookkeeping_and_empty_messages_are_skipped_and_counted(ana, saved):
    log = [
        {"version": 2, "exported_at": "today"},
        {"role": "user", "content": "Hi"},
        {"type": "notice", "text": "Support joined"},
        {"role": "assistant", "content": " "},
        {"role": "assistant", "content": "Hello"},
    ]
    ana.import_file(saved("log.jsonl", log[:2]))

    report = ana.import_file(saved("log.jsonl", log))

    assert texts(ana.session("log").messages()) == ["Hi", "Hello"]
    assert (report.skipped, report.reasons) == (4, {"known or forgotten": 1, "not a message": 2, "without text": 1})


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("log.csv", "role,content,words\nuser,,Hi\nassistant,,Hello\n", "no record has any text"),
        ("log.jsonl", [{"price": 4}, {"price": 5}], "no record has any text"),
        ("log.jsonl", [{"type": "assistant", "text": "Hi"}, {"type": "Ana", "text": "Hello"}], "Line 2: .*set roles"),
        ("log.jsonl", [{"role": "user", "content": "Hi"}, {"rol": "user", "content": "Hello"}], "Line 2: .*role"),
        ("log.jsonl", [{"namespace": ["a"], "key": "k", "value": {"n": 1}}], "import_store"),
    ],
)
def test_words_that_would_be_lost_stop_the_import(ana, saved, name, content, cause):
    with pytest.raises(InvalidInput, match=cause):
        ana.import_file(saved(name, content))

    assert ana.sessions() == []


def test_a_long_cell_is_read_without_raising_the_limit_of_the_whole_process(ana, saved):
    before = csv.field_size_limit()

    ana.import_file(saved("log.csv", f"role,content\nuser,{'word ' * 40_000}"))

    assert csv.field_size_limit() == before < len(ana.session("log").messages()[0].text)


def dated(day, *paragraphs):
    return "\n\n".join([f"---\ndate: 2024-03-{day}\n---", *paragraphs])


def test_dated_notes_each_keep_a_paragraph_that_they_share(memory, saved, clock):
    ana = memory.user("ana")
    ana.import_file(saved("first.md", dated("01", "Rain.", "Sun.", "Watered the ferns.")))
    assert ana.import_file(saved("second.md", dated("08", "Wind.", "Watered the ferns."))).memories == 2
    assert ana.import_file(saved("second.md", dated("08", "Wind.", "Watered the ferns."))).memories == 0
    clock.advance(days=1)

    ana.import_file(saved("first.md", dated("01", "Rain.", "Sun.")))

    assert [(hit.metadata["file"], hit.at.day) for hit in ana.recall("ferns")] == [("second.md", 8)]


def test_a_paragraph_of_undated_notes_lasts_while_one_of_them_has_it(ana, saved, clock):
    for name, shared in (("a", 1), ("b", 1), ("a", 0), ("b", 0), ("a", 1)):
        clock.advance(days=1)
        ana.import_file(saved(f"{name}.md", f"{name} one\n\n{name} two" + "\n\nWatered the ferns." * shared))

        assert len(ana.recall("ferns")) == ((name, shared) != ("b", 0))


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("Winter Garden.md", "---\ncreated: 2024-03-01\ntags: [home]\n---\n"),
        ("winter-garden.md", "---\nDate Created: 'March 1, 2024'  # first draft\npublished: true\n---\n"),
        ("2024-03-01 Winter garden.md", ""),
    ],
)
def test_a_note_is_found_by_its_name_and_dated_as_it_says(ana, saved, name, start):
    ana.import_file(saved(name, f"{start}# Plan\n\nThe glass comes in May."))

    (hit,) = (hit for hit in ana.recall("winter garden") if "glass" in hit.text)

    assert hit.at == datetime(2024, 3, 1, tzinfo=UTC)


def test_front_matter_that_is_not_quite_yaml_still_gives_its_title(ana, saved):
    ana.import_file(saved("plan.md", "---\ntitle: Plan: part two\ncreated: {{date}}\n---\nGlass."))

    assert texts(ana.memories())[-1] == "Plan: part two\nGlass."


def test_a_folder_of_notes_is_imported_whole_or_not_at_all(ana, saved, tmp_path):
    saved("vault/Budget.md", "We have 5000 euros.")
    saved("vault/trips/Graz.txt", "By train.")
    saved("vault/trips/map.png", b"\x89PNG")
    saved("vault/.trash/Old.md", "We have 3000 euros.")
    saved("vault/Empty.md", "")
    broken = saved("vault/Zoo.md", "---\ndate: soon\n---\nLions.")
    with pytest.raises(InvalidInput, match=r"Zoo\.md.*Line 2: its time"):
        ana.import_file(tmp_path / "vault")
    assert ana.memories() == []
    broken.unlink()

    report = ana.import_file(tmp_path / "vault")

    assert (report.format, report.memories, report.reasons) == ("notes", 2, {"not a note": 1})
    assert [each.metadata["file"] for each in ana.memories()] == ["Budget.md", "trips/Graz.txt"]
    assert ana.import_file(tmp_path / "vault/Budget.md").memories == 0
