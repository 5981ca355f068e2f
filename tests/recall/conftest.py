import pytest


@pytest.fixture
def by_meaning(open_store, tmp_path):
    """Opens a store with the real default embedder."""
    return lambda **overrides: open_store(str(tmp_path / "meaning.db"), embedder="local", **overrides)


@pytest.fixture
def say(clock):
    """Adds turns an hour apart. A string is the user's; a pair is (role, text), or (speaker's name, text)."""

    def add(memory, *turns, session="earlier", user="ana"):
        for turn in turns:
            who, text = ("user", turn) if isinstance(turn, str) else turn
            speaker = {"role": who} if who in ("user", "assistant") else {"role": "user", "name": who}
            memory.user(user).session(session).add({**speaker, "content": text})
            clock.advance(hours=1)
        assert memory.flush()
        return memory.user(user)

    return add
