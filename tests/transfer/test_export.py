"""Export, and restoring into an empty user or over a full one."""

import os
import re
import stat
from datetime import timedelta

import pytest

from tests.support.chat import texts, user
from tests.transfer.helpers import everything, live_a_little, records_in, reseal
from tiered_memory import InvalidInput, Policy
from tiered_memory.learning.extraction import Learner
from tiered_memory.storage import messages
from tiered_memory.testing import HashEmbedder
from tiered_memory.transfer.snapshot import records


@pytest.fixture
def file(tmp_path):
    return tmp_path / "ana.jsonl"


def test_an_export_restores_whole_into_another_database_tenant_and_embedder(memory, open_store, clock, file):
    ana = live_a_little(memory, clock)
    exported = ana.export(file)
    other = open_store(":memory:", embedder=HashEmbedder(dimensions=32))
    bea = other.tenant("acme").user("bea")

    restored = bea.restore(file)
    other.flush()

    assert restored == exported and exported.messages == 35
    assert everything(bea) == everything(ana)
    assert bea.session("trip").context().summary and bea.memories(kind="summary")
    assert "E4012" in bea.recall("boiler code E4012")[0].text
    assert not any("zebras" in hit.text for hit in bea.recall("Off the record: zebras"))
    assert bea.session("private").add(user("A regrettable remark", id="oops")) == []


def test_the_file_survives_a_round_trip_but_for_its_numbering(memory, open_store, clock, file, tmp_path):
    live_a_little(open_store(":memory:"), clock).export(file)

    memory.user("ana").restore(file)
    memory.flush()
    memory.user("ana").export(tmp_path / "again.jsonl")

    before, after = (path.read_text(encoding="utf-8") for path in (file, tmp_path / "again.jsonl"))
    numbering = re.compile(r'position": \d+|sha256.*')
    assert numbering.sub("", after) == numbering.sub("", before)
    assert records_in(file)[0]["timezone"] == "Europe/Lisbon"


def test_forgetting_stays_complete_after_a_restore(sqlite_memory, clock, file):
    live_a_little(sqlite_memory, clock).export(file)
    bea = sqlite_memory.user("bea")
    bea.restore(file)

    bea.session("move").delete()
    assert bea.facts()["city"].value == "Porto"
    bea.session("trip").delete()
    bea.forget(bea.facts()["budget"].id)
    bea.export(file)

    assert not any(word in file.read_text() for word in ("Porto", "Aurora", "cheaply", "Graz"))


def test_replace_rolls_the_user_back(memory, clock, file):
    ana = live_a_little(memory, clock)
    memory.user("bob").remember("Keeps bees")
    ana.export(file)
    before = everything(ana)
    ana.session("later").add(user("I work at Initech."))
    ana.session("trip").delete()
    memory.flush()
    assert ana.recall("Initech")

    ana.restore(file, replace=True)
    memory.flush()

    assert everything(ana) == before
    assert ana.recall("Initech") == []
    assert "replace" in [entry.action for entry in ana.audit()]
    assert texts(memory.user("bob").memories()) == ["Keeps bees"]


def test_a_replace_that_fails_midway_changes_nothing(memory, clock, file, monkeypatch):
    ana = live_a_little(memory, clock)
    ana.export(file)
    ana.remember("Added after the export")
    before = everything(ana)
    monkeypatch.setattr(messages, "insert", lambda *_: 1 / 0)

    with pytest.raises(ZeroDivisionError):
        ana.restore(file, replace=True)

    assert everything(ana) == before


def test_work_that_was_still_waiting_is_done_after_the_restore(sqlite_memory, file):
    sqlite_memory.user("ana").session("s").add(user("I live in Porto."))
    sqlite_memory.user("ana").export(file)

    sqlite_memory.user("bea").restore(file)
    sqlite_memory.flush()

    assert sqlite_memory.user("bea").facts()["city"].sources[0][0] == "s"


def test_an_export_shows_one_moment(memory, file, monkeypatch):
    ana = memory.user("ana")
    ana.session("s").add(user("before"))
    written = records.SessionRecord.written
    monkeypatch.setattr(
        records.SessionRecord, "written", lambda each: ana.session("t").add(user("during")) and written(each)
    )

    assert ana.export(file).messages == 1
    assert ana.sessions() == ["s", "t"]


def test_what_has_expired_is_not_exported(open_store, clock, file):
    ana = open_store(":memory:", policy=Policy(ttl={"message": timedelta(days=1)})).user("ana")
    ana.session("s").add(user("fleeting words"))
    ana.remember("A fleeting voucher", ttl=timedelta(days=1))
    clock.advance(days=2)

    ana.export(file)

    assert "fleeting" not in file.read_text()
    assert [record.get("type") for record in records_in(file)].count("forgotten") == 2


def test_the_restoring_stores_policy_redacts(ana, open_store, file):
    ana.session("s").add(user("Call 555-0100"))
    ana.session("s").set_goal("Reach 555-0100")
    ana.remember("Has the number 555-0100", value="555-0100")
    ana.export(file)
    strict = open_store(":memory:", policy=Policy(redact=lambda text: text.replace("555-0100", "#"))).user("ana")

    strict.restore(file)
    strict.export(file)

    assert "555-0100" not in file.read_text() and "Call #" in file.read_text()


def test_every_learner_has_a_name_in_the_format():
    assert {each.name.lower(): each.value for each in Learner if each != Learner.LLM_FAILED_ONCE} == records._LEARNERS


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_the_file_is_for_its_owner_alone(ana, file):
    file.write_text("older, and readable by all")
    file.chmod(0o644)
    ana.export(file)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_failed_export_leaves_the_older_file(ana, tmp_path, monkeypatch):
    (folder := tmp_path / "backups").mkdir()
    ana.session("s").add(user("hello"))
    ana.export(folder / "ana.jsonl")
    before = (folder / "ana.jsonl").read_bytes()
    monkeypatch.setattr(records.MessageRecord, "of", lambda _: 1 / 0)

    with pytest.raises(ZeroDivisionError):
        ana.export(folder / "ana.jsonl")

    assert [path.read_bytes() for path in folder.iterdir()] == [before]


@pytest.mark.parametrize(("name", "cause"), [("sqlite-memory.db", "database"), (".", "folder"), ("no/x", "cannot be")])
def test_a_bad_target_is_refused(ana, tmp_path, name, cause):
    ana.remember("Keeps bees")
    with pytest.raises(InvalidInput, match=cause):
        ana.export(tmp_path / name)
    assert texts(ana.memories()) == ["Keeps bees"]


DAMAGE = {
    "cut off": lambda text: text[: text.rindex('{"type": "end"')],
    "cut off or altered": lambda text: text[:-100],
    "checksum does not match": lambda text: text.replace("bees", "wasps"),
    "added after": lambda text: text + text,
    "version 3, which is newer": lambda text: text.replace('"version": 2', '"version": 3'),
    "not an export": lambda text: '{"role": "user", "content": "hi"}',
    "Line 2: it is not a record": lambda text: text.replace("\n", "\n" + "[" * 100_000, 1),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_file_is_refused_before_anything_is_written(ana, file, cause):
    ana.remember("Keeps bees")
    ana.export(file)
    file.write_text(DAMAGE[cause](file.read_text()))
    ana.remember("Plays chess")
    trail = ana.audit()

    with pytest.raises(InvalidInput, match=cause):
        ana.restore(file, replace=True)

    assert texts(ana.memories()) == ["Keeps bees", "Plays chess"] and ana.audit() == trail


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_other_line_ends_and_encodings_are_no_alteration(ana, sqlite_memory, file, encoding):
    ana.remember("住在杭州")
    ana.export(file)
    file.write_text(file.read_text(encoding="utf-8"), encoding=encoding, newline="\r\n")
    assert sqlite_memory.user("bea").restore(file).memories == 1


def test_any_field_with_a_wrong_value_is_refused_or_harmless(sqlite_memory, clock, file):
    """A checksum is no signature: anyone can make one that fits."""
    live_a_little(sqlite_memory, clock).export(file)
    original, bea = records_in(file), sqlite_memory.user("bea")
    first_with = {(record.get("type"), name): n for n, record in enumerate(original[:-1]) for name in record}
    refused = 0
    for (_, name), place in first_with.items():
        for wrong in (-1, [[]], {"speaker": "\0"}):
            reseal(file, [*original[:place], original[place] | {name: wrong}, *original[place + 1 :]])
            try:
                bea.restore(file, replace=True)
            except InvalidInput:
                refused += 1
            else:
                everything(bea)
    assert refused > 2 * len(first_with)


async def test_the_async_twins_move_a_user(ana, sqlite_memory, saved, file):
    await ana.aimport_file(saved("chat.jsonl", [user("hello")]))
    await ana.aexport(file)
    assert (await sqlite_memory.user("bea").arestore(file)).messages == 1
