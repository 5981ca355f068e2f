"""Importing again, further, and side by side."""

import os
import threading
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.chat import assistant, exchanges, texts, user
from tiered_memory import InvalidInput, Policy


def day(number):
    return f"2024-03-{number:02}T09:00:00Z"


@settings(max_examples=30, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(st.sampled_from(["yes", "no"]), st.sampled_from([None, 1, 2, 3])), max_size=8), st.data())
def test_a_growing_file_adds_each_message_once_even_true_repeats(memory, saved, said, data):
    ana = memory.user("ana")
    ana.erase()
    log = [user("start"), *(user(text, at=number and day(number)) for text, number in said)]
    cut = data.draw(st.integers(1, len(log)))

    reports = [ana.import_file(saved("chat.jsonl", part)) for part in (log[:cut], log, log)]

    assert [report.messages for report in reports] == [cut, len(log) - cut, 0]
    assert texts(ana.session("chat").messages()) == [message["content"] for message in log]


def test_derived_ids_stay_the_same_in_every_release(ana, saved):
    ana.import_file(saved("chat.jsonl", [user("yes", at=day(1)), user("yes")]))
    ana.import_file(saved("brief.md", "Ship in June."))
    ids = [each.id for each in (*ana.session("chat").messages(), *ana.memories())]
    assert ids == [
        "cb55552758430de4179f7937ad6f9168",
        "e6c67fd74dce56ca38281227f4a8b70c",
        "mem_f7d85bd93551fc18877a5a471c39a2f2",
    ]


def test_an_interrupted_import_goes_on_where_it_stopped(memory, saved):
    ana, file = memory.user("ana"), saved("chat.jsonl", exchanges(300))

    def interrupt(done, total):
        if total and done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ana.import_file(file, progress=interrupt)
    calls = []
    report = ana.import_file(file, progress=lambda *call: calls.append(call))

    assert (report.skipped, report.messages) == (500, 100)
    assert calls == [(500, None), (0, 600), (500, 600), (600, 600)]
    assert texts(ana.session("chat").messages()) == [message["content"] for message in exchanges(300)]


def test_a_fault_in_the_last_line_leaves_nothing_written(ana, sqlite_memory, saved):
    with pytest.raises(InvalidInput, match=r"Line 1201: .* Nothing was imported"):
        ana.import_file(saved("chat.jsonl", [*exchanges(600), {"role": "user"}]))
    assert sqlite_memory.users() == []


@pytest.mark.parametrize("ids", [{}, {"id": 1}])
def test_two_files_of_one_name_never_overwrite_each_other(memory, saved, ids):
    ana = memory.user("ana")
    files = [saved(f"{text}/chat.jsonl", [user(text, **ids)]) for text in ("first", "second")]

    assert [ana.import_file(file).messages for file in files * 2] == [1, 1, 0, 0]
    assert texts(ana.session("chat").messages()) == ["first", "second"]


def test_logs_that_overlap_in_time_share_their_messages(ana, saved):
    log = [user(f"day {number}", at=day(number), session="s") for number in range(1, 6)]
    ana.import_file(saved("early.jsonl", log[:3]))
    assert ana.import_file(saved("late.jsonl", log[1:])).messages == 2


def test_what_was_forgotten_or_edited_is_not_undone(ana, saved):
    file, chat = saved("chat.jsonl", [user("one"), user("two"), user("three")]), ana.session("chat")
    ana.import_file(file)
    one, two, _ = chat.messages()
    chat.forget(one.id)
    chat.add(user("edited", id=two.id))

    assert ana.import_file(file).skipped == 3
    assert texts(chat.messages()) == ["edited", "three"]


def test_a_message_that_the_application_added_is_known_by_its_id(ana, saved):
    ana.session("s").add(user("hello", id="m1"))
    assert ana.import_file(saved("log.jsonl", [user("hello", id="m1")]), session="s").messages == 0


def test_facts_are_learned_as_of_the_original_times(memory, saved):
    ana = memory.user("ana")
    ana.session("now").add(user("I live in Graz."))
    log = [user("I live in Porto. I ran a marathon yesterday.", at="2024-03-10T09:00:00Z"), assistant("Well done")]

    ana.import_file(saved("old.jsonl", log))
    memory.flush()

    assert ana.facts()["city"].value == "Graz"
    assert ana.facts(as_of="2024-06-01")["city"].value == "Porto"
    assert ana.memories(kind="event")[0].valid_from.date().isoformat() == "2024-03-09"
    assert ana.session("old").messages()[1].at == datetime(2024, 3, 10, 9, tzinfo=UTC)


def test_the_policy_redacts_all_that_is_imported(open_store, saved, tmp_path):
    ana = open_store(":memory:", policy=Policy(redact=lambda text: text.replace("555-0100", "#"))).user("ana")
    ana.import_file(saved("log.csv", "role,content,phone\nuser,Call 555-0100,555-0100"))
    ana.import_file(saved("note.md", "# 555-0100\n\nCall 555-0100"))
    assert ana.export(tmp_path / "all.jsonl").memories == 1
    assert "555-0100" not in (tmp_path / "all.jsonl").read_text()


@pytest.mark.skipif(os.name != "posix", reason="named pipes")
def test_a_pipe_is_read_once(ana, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=pipe.write_text, args=['{"role": "user", "content": "hi"}'], daemon=True)
    writer.start()
    assert ana.import_file(pipe).messages == 1
