"""What the manual says that a user's calls leave, worked out with lists. Each message has a word of its own."""

import re
from dataclasses import dataclass, field

from tests.sequences.world import SESSIONS

_WORD = re.compile(r"zq[a-z]{6}k")


def words_in(anything):
    return set(_WORD.findall(str(anything).lower()))


@dataclass(eq=False)
class Said:
    word: str
    role: str
    text: str
    expires: int
    """The hour."""
    id: str | None = None
    """The one that the client gave."""
    stored_ids: list[str] = field(default_factory=list)
    may_be_hidden: bool = False
    """A memory was forgotten which it may have taught or repeated."""

    def sent(self):
        return {"role": self.role, "content": self.text} | ({"id": self.id} if self.id else {})


@dataclass
class Chat:
    history: list[Said] = field(default_factory=list)
    """What the client holds and resends. It never hears of a clear, a delete or a forget."""
    transcript: list[Said] = field(default_factory=list)
    stored: list[Said] = field(default_factory=list)
    """Cleared messages too."""


@dataclass
class Model:
    chats: dict[str, Chat] = field(default_factory=lambda: {id: Chat() for id in SESSIONS})
    destroyed: set[str] = field(default_factory=set)
    """Words that are nowhere at all."""
    expired: set[str] = field(default_factory=set)
    """Words of expired messages, which may live on in what was learned."""
    unlearned: set[str] = field(default_factory=set)
    """Words of forgotten memories, which stay in the transcript alone."""
    unsummed: set[str] = field(default_factory=set)
    """Words of forgotten episodes, which are in no summary again."""
    remembered: dict[str, int | None] = field(default_factory=dict)
    """Words that only a memory holds, with the hour at which it expires."""

    def destroy(self, chat, doomed):
        self.destroyed |= {said.word for said in doomed}
        self._drop(chat, doomed)

    def expire(self, hour):
        for chat in self.chats.values():
            due = [said for said in chat.stored if said.expires <= hour]
            self.expired |= {said.word for said in due}
            self._drop(chat, due)

    def lapsed(self, hour):
        """Words of expired memories: out of all reads, though perhaps still on the disk."""
        return {word for word, expires in self.remembered.items() if expires is not None and expires <= hour}

    def stored(self):
        return [said for chat in self.chats.values() for said in chat.stored]

    def _drop(self, chat, gone):
        chat.transcript = [said for said in chat.transcript if said not in gone]
        chat.stored = [said for said in chat.stored if said not in gone]
