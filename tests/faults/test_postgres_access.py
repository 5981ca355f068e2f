"""Which store a PostgreSQL role reaches, and who else can read it."""

import uuid
from urllib.parse import quote

import psycopg
import pytest

from tests.faults.intact import assert_intact, notes, said, transcript
from tests.support.databases import execute, fresh_database
from tiered_memory import StorageUnavailable


@pytest.fixture
def url(own_postgres):
    with fresh_database(own_postgres.url) as url:
        execute(url, "CREATE EXTENSION vector")
        yield url


def searching(url, path):
    return f"{url}?options={quote(f'-csearch_path={path}', safe='')}"


def new_role(url, options=""):
    name = f"role_{uuid.uuid4().hex[:8]}"
    execute(url, f"CREATE ROLE {name} {options}")
    return name


def faults(memory):
    return [check for check in memory.health().checks if not check.ok]


@pytest.mark.parametrize("schema", ["staging", '"Staging,2"'])
def test_the_first_schema_of_the_search_path_has_a_store_of_its_own(url, open_store, schema):
    production = open_store(url)
    production.user("ana").session("chat").add(said("note production"))
    execute(url, f"CREATE SCHEMA {schema}")
    staging_url = searching(url, f"{schema},public")

    with pytest.raises(StorageUnavailable, match="migrate"):
        open_store(staging_url, migrate=False)
    staging = open_store(staging_url)
    staging.user("ana").session("chat").add(said("note staging"))

    assert staging.id != production.id
    assert (transcript(staging), transcript(production)) == (["note staging"], ["note production"])


def test_a_first_schema_that_is_missing_does_not_fall_through_to_the_next(url, open_store):
    open_store(url)

    with pytest.raises(StorageUnavailable, match="first schema is missing"):
        open_store(searching(url, "stagign,public"))


@pytest.mark.parametrize("grantee", ["anon", "PUBLIC"])
def test_default_privileges_for_visitors_are_taken_back(url, open_store, grantee):
    execute(url, "DO $$ BEGIN CREATE ROLE anon; EXCEPTION WHEN duplicate_object THEN END $$")
    execute(url, f"ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT ALL ON TABLES TO {grantee}")

    memory = open_store(url)

    assert not faults(memory)
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        execute(url, "SET ROLE anon; SELECT * FROM tm_messages")


def test_a_grant_to_a_gateways_role_fails_a_check_whose_cure_works(url, open_store):
    visitor = new_role(url)
    new_role(url, f"LOGIN NOINHERIT IN ROLE {visitor}")
    execute(url, f"ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO {visitor}")
    memory = open_store(url)

    [fault] = faults(memory)
    assert visitor in fault.detail
    execute(url, fault.fix.partition("run: ")[2])

    assert not faults(memory)


def test_a_store_works_under_row_level_security(url, open_store):
    open_store(url)
    role = new_role(url, "LOGIN")
    limited = url.replace("postgres@", f"{role}@")
    tables = [name for (name,) in execute(url, "SELECT tablename FROM pg_tables WHERE tablename LIKE 'tm%'")]
    execute(
        url, "".join(f"GRANT ALL ON {name} TO {role}; ALTER TABLE {name} ENABLE ROW LEVEL SECURITY;" for name in tables)
    )
    with pytest.raises(StorageUnavailable, match="CREATE POLICY"):
        open_store(limited)

    execute(url, "".join(f"CREATE POLICY memory ON {name} TO {role} USING (true);" for name in tables))
    memory = open_store(limited, migrate=False)
    memory.user("ana").session("chat").add([said(text) for text in notes("a", 300)])

    assert_intact(memory, url, notes("a", 300))
    assert not faults(memory)


def test_missing_privileges_fail_a_check_whose_cure_works(url, open_store):
    open_store(url)
    role = new_role(url, "LOGIN")
    execute(url, f"GRANT ALL ON ALL TABLES IN SCHEMA public TO {role}; REVOKE DELETE ON tm_sources FROM {role}")
    memory = open_store(url.replace("postgres@", f"{role}@"), migrate=False)

    [fault] = faults(memory)
    assert fault.name == "privileges" and "ON tm_sources TO" in fault.fix
    execute(url, fault.fix.partition("run: ")[2])

    assert not faults(memory)


def test_a_read_only_server_fails_a_check(url, open_store):
    open_store(url)

    memory = open_store(f"{url}?options={quote('-cdefault_transaction_read_only=on', safe='')}")

    assert [(fault.name, fault.detail) for fault in faults(memory)] == [("writes", "The server is read-only")]
