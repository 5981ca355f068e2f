"""Migrations, and stores of another release."""

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import NullPool, create_engine, inspect

from tests.faults.intact import count, query
from tiered_memory import StorageUnavailable
from tiered_memory.storage import schema, tables
from tiered_memory.storage.connect import parse_url


@pytest.fixture
def unmigrated(store_args, request):
    if store_args["redis_url"] and request.getfixturevalue("on_citus"):
        pytest.skip("on Citus, each test's store is made and distributed beforehand")


def test_the_migrations_give_the_tables_that_the_code_uses(store_args, memory):
    engine = create_engine(parse_url(store_args["url"]), poolclass=NullPool)
    options = {"version_table": schema.VERSION_TABLE, "compare_type": True, "compare_server_default": True}

    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection, opts=options), tables.metadata) == []


def test_the_tables_declare_the_conditions_of_partial_indexes(store_args, memory):
    engine = create_engine(parse_url(store_args["url"]), poolclass=NullPool)
    database = engine.dialect.name

    def plain(condition):
        return None if condition is None else str(condition).replace("::text", "").strip("()")

    migrated = {
        index["name"]: plain(index.get("dialect_options", {}).get(f"{database}_where"))
        for name in tables.metadata.tables
        for index in inspect(engine).get_indexes(name)
    }
    declared = {index.name: index.info.get(database) for table in tables.PER_USER for index in table.indexes}
    assert migrated == declared
    assert migrated["tm_memories_one_active"] == "status = 'active'"


def test_each_per_user_table_can_be_distributed_by_its_owner():
    assert set(tables.metadata.tables.values()) - set(tables.PER_USER) == {tables.store}
    for table in tables.PER_USER:
        keys = [table.primary_key, *(index for index in table.indexes if index.unique)]
        assert {key.columns[0].name for key in keys} == {"owner"}, table.name


def test_a_newer_schema_is_refused_and_left_alone(store_args, open_memory):
    open_memory().user("ana").remember("Likes tea")
    query(store_args["url"], "UPDATE tm_version SET version_num = '9999'")

    with pytest.raises(StorageUnavailable, match="Upgrade"):
        open_memory()
    assert count(store_args["url"], "tm_memories") == 1


def test_without_migrate_a_missing_schema_names_the_command(unmigrated, open_memory):
    with pytest.raises(StorageUnavailable, match="tiered-memory migrate"):
        open_memory(migrate=False)


def test_an_interrupted_migration_leaves_nothing_in_the_way(unmigrated, open_memory, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(MigrationContext, "stamp", interrupt)  # after the tables are made
        open_memory()

    assert open_memory().user("ana").remember("Likes tea").status == "active"
