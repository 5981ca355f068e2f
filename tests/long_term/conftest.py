import pytest


class Chat:
    """A user whose messages are learned from before the next one is sent, a minute later."""

    def __init__(self, memory, clock):
        self.memory, self.clock, self.user = memory, clock, memory.user("ana")

    def say(self, text, *, session="s", role="user", **fields):
        self.clock.advance(minutes=1)
        (message,) = self.user.session(session).add({"role": role, "content": text, **fields})
        self.memory.flush()
        return message

    def establish(self, text):
        for session in "abc":
            self.say(text, session=session)

    def values(self, **options):
        return {key: fact.value for key, fact in self.user.facts(**options).items()}

    def statuses(self, key):
        return [(memory.value, memory.status) for memory in self.user.history(key)]

    def learned(self, **options):
        """Without what merely quotes the conversation."""
        return [each for each in self.user.memories(limit=None, **options) if each.kind not in ("summary", "note")]


@pytest.fixture
def open_chat(open_memory, clock):
    return lambda **arguments: Chat(open_memory(**arguments), clock)


@pytest.fixture
def chat(open_chat):
    return open_chat()
