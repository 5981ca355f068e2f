import pytest


@pytest.fixture
def ana(memory):
    """A user who said something on Monday."""
    ana = memory.user("ana")
    ana.session("monday").add({"role": "user", "content": "I'm allergic to peanuts."})
    ana.session("monday").add({"role": "user", "content": "The locker code at the gym is kept in the blue notebook."})
    memory.flush()
    return ana
