"""A PostgreSQL that the tests may stop, freeze and give roles."""

import pytest

from tests.support.services import Postgres


@pytest.fixture(scope="session")
def own_postgres():
    with Postgres() as server:
        yield server
