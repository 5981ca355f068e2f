"""What a release could do with a store still works after an upgrade, and what it stored can be forgotten whole."""

import psycopg
import pytest

from tests.faults.test_postgres_access import faults, new_role
from tests.support.chat import user
from tests.support.databases import execute, fresh_database

OPEN = """
import sys
from tiered_memory import TieredMemory

memory = TieredMemory(sys.argv[1], embedder=None, worker=False)
"""
RESEND = """
history = [
    {"role": "user", "content": "Which bus goes to Plovdiv?"},
    {"role": "assistant", "content": "Number 1."},
    {"role": "user", "content": "I live in Fjordby."},
    {"role": "assistant", "content": "Noted."},
]
chat = memory.user("ana").session("chat")
for answer in ("Number 1.", "Number 2.", "Number 3."):
    history[1]["content"] = answer
    chat.sync(history)
memory.flush()
memory.user("ana").export(sys.argv[2])
memory.close()
"""
CORRECT = """
ana = memory.user("ana")
for session, turns in {
    "en": ["I have a dentist appointment with Zorblat on Friday.", "No, I meant Saturday."],
    "zh": ["我周五要去协和医院看牙医", "不对，是周六"],
    "whole": ["I live in Porto.", "No, I live in Graz."],
}.items():
    for number, text in enumerate(turns):
        turn = [{"role": "user", "content": text, "id": str(number)}, {"role": "assistant", "content": "OK."}]
        ana.session(session).add(turn)
memory.flush()
ana.export(sys.argv[2])
memory.close()
"""


def test_what_a_release_corrected_goes_with_the_message_it_quotes(release, store_args, open_memory, tmp_path, request):
    if store_args["redis_url"] and request.getfixturevalue("on_citus"):
        pytest.skip("on Citus, each test's store is made and distributed beforehand")
    export = tmp_path / "ana.jsonl"
    release.python("-c", OPEN + CORRECT, store_args["url"], export)
    memory = open_memory()
    memory.user("restored").restore(export)

    for person in (memory.user("ana"), memory.user("restored")):
        english, chinese, city = person.memories(status="active")
        assert "Saturday" in english.text and "周六" in chinese.text
        for session in person.sessions():
            person.session(session).forget("0")
        assert person.memories() == [city] and city.value == "Graz"


def test_the_copies_that_a_release_made_go_with_their_message(release, open_store, tmp_path):
    store, export = tmp_path / "memory.db", tmp_path / "ana.jsonl"
    release.python("-c", OPEN + RESEND, store, export)
    assert export.read_text().count("I live in Fjordby") > 1
    memory = open_store(str(store))
    memory.user("restored").restore(export)

    for person in (memory.user("ana"), memory.user("restored")):
        chat = person.session("chat")
        chat.forget(chat.messages()[2].id)
        person.export(export)
        assert "Fjordby" not in export.read_text()
        assert "Plovdiv" in export.read_text()


@pytest.fixture
def url(own_postgres):
    with fresh_database(own_postgres.url) as url:
        execute(url, "CREATE EXTENSION vector")
        yield url


@pytest.mark.parametrize("owns_the_tables", [False, True])
def test_the_applications_role_can_use_what_an_administrator_upgraded(release, url, open_store, owns_the_tables):
    role = new_role(url, "LOGIN")
    limited = url.replace("postgres@", f"{role}@")
    if owns_the_tables:
        execute(url, f"GRANT CREATE ON SCHEMA public TO {role}")
        release.python("-c", OPEN, limited)
    else:
        release.python("-c", OPEN, url)
        execute(url, f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {role}")

    open_store(url)

    memory = open_store(limited, migrate=False)
    ana = memory.user("ana")
    ana.session("chat").add(user("I live in Porto."))
    assert memory.flush() and ana.facts()["city"].value == "Porto"
    ana.erase()
    assert not faults(memory)


def test_an_upgrade_opens_no_table_to_a_visitor_or_to_a_role_that_policies_limit(release, url, open_store):
    release.python("-c", OPEN, url)
    execute(url, "DO $$ BEGIN CREATE ROLE anon; EXCEPTION WHEN duplicate_object THEN END $$")
    limited = new_role(url, "LOGIN")
    execute(url, f"GRANT SELECT ON tm_messages TO anon, {limited}; ALTER TABLE tm_messages ENABLE ROW LEVEL SECURITY")

    open_store(url)

    for role in ("anon", limited):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            execute(url, f"SET ROLE {role}; SELECT * FROM tm_sources")
