"""The demo's conversations."""

import tomllib
from dataclasses import dataclass
from datetime import datetime, timedelta
from importlib.resources import files

from tiered_memory.types import Message


@dataclass(frozen=True)
class Story:
    visits: dict[str, list[Message]]
    """The conversations by name, oldest first. The last is today's."""
    goal: str
    question: str

    @property
    def messages(self) -> list[Message]:
        return [message for visit in self.visits.values() for message in visit]


def load_story(now: datetime) -> Story:
    story = tomllib.loads(files(__package__).joinpath("story.toml").read_text(encoding="utf-8"))
    visits = {
        visit["name"]: _messages(visit["turns"], now - timedelta(days=visit["days_ago"])) for visit in story["visits"]
    }
    return Story(visits, story["goal"], story["question"])


def _messages(turns: list[list[str]], end: datetime) -> list[Message]:
    messages = []
    for minutes_left, (said, reply) in enumerate(turns, start=-len(turns)):
        at = end + timedelta(minutes=minutes_left)
        messages += [Message("user", said, at=at), Message("assistant", reply, at=at)]
    return messages
