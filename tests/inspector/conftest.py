import pytest
from starlette.testclient import TestClient

from tests.inspector.support import ORIGIN, TOKEN, Page, seed
from tiered_memory.inspector.app import create_app


class Client(TestClient):
    def __init__(self, memory):
        super().__init__(create_app(memory, TOKEN), base_url=f"{ORIGIN}/{TOKEN}/")

    def page(self, href, **arguments):
        return Page(self.get(href.removeprefix("./"), params=arguments or None))


@pytest.fixture
def client_of():
    return Client


@pytest.fixture
def client(memory):
    return Client(memory)


@pytest.fixture
def mei(memory, clock):
    return seed(memory, clock)
