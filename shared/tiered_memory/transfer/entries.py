"""What the readers of all formats share: the options, and the entries that they give."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from tiered_memory.errors import InvalidInput
from tiered_memory.transfer.source import fault
from tiered_memory.transfer.times import Times, When
from tiered_memory.types import Message

LARGEST_RECORD = 32 * 2**20
"""In characters: a JSON value that is read whole, or a row."""
MOST_CONVERSATIONS = 1_000_000
BOOKKEEPING = "not a message"
NO_TEXT = "without text"
EXPIRED = "expired"
UNSEEN = "not said or seen by the user"


class Said(NamedTuple):
    conversation: str | int
    """Its id, or its place in `Reading.conversations` if the file may give the id later."""
    message: Message
    when: When
    is_reply: bool = False
    """It shares its row with the message before it."""
    is_forwarded: bool = False
    """The words are not its sender's."""

    @property
    def is_empty(self) -> bool:
        """A tool's result may be empty and still answer its call."""
        message = self.message
        is_blank = not message.content or (isinstance(message.content, str) and message.content.isspace())
        return is_blank and message.role != "tool" and not message.tool_calls and not message.native


class Passage(NamedTuple):
    identity: str
    text: str
    when: When
    metadata: dict[str, Any]
    document: str | None = None
    """Stands for the path of its note."""
    is_dated: bool = False
    """Its note states the time."""


class Remembered(NamedTuple):
    """A memory that another library kept."""

    identity: str
    text: str
    when: When
    metadata: dict[str, Any]
    kind: str = "fact"
    value: Any = None
    expires_at: datetime | None = None


Entry = Said | Passage | Remembered


@dataclass(slots=True)
class Conversation:
    id: str | None = None
    title: str | None = None
    when: When = None
    last_role: str | None = None
    calls: int = 0
    unanswered: int = 0
    """Of the calls, where the file gives them no ids."""


@dataclass(kw_only=True)
class Reading:
    times: Times
    roles: Mapping[str, str]
    redact: Callable[[str], str] | None
    clean: Callable[[str], str]
    """Redacts, and masks secrets."""
    conversations: list[Conversation] = field(default_factory=lambda: [Conversation()])
    """The first holds the messages that stand in none."""
    user: str | None = None
    is_in_order: bool = False
    """The format itself says which message follows which, whatever their times."""
    skipped: Counter[str] = field(default_factory=Counter)
    """By reason."""
    is_known_format: bool = False
    """Its reader knows what to leave out, so a file may rightly give nothing."""
    is_coding_log: bool = False
    notes_of_folder: set[str] = field(default_factory=set)
    """The `document` of each note that was found in a folder, empty ones too."""
    first_skipped_line: int | None = None
    type_names_speakers: bool = False
    first_untold_line: int | None = None
    """Of a record with text that was taken for bookkeeping, because of its type."""

    def new_conversation(self) -> int:
        if len(self.conversations) > MOST_CONVERSATIONS:
            raise InvalidInput(f"The file has more than the limit of {MOST_CONVERSATIONS:,} conversations. Split it.")
        self.conversations.append(Conversation())
        return len(self.conversations) - 1

    def note_user(self, user: object) -> None:
        self.user = self.user or str(user)
        if self.user != str(user):
            raise InvalidInput(
                "its user_id differs from the one above, and one user must not get another's messages. "
                "Split the file by user, or rename that field if they are one person."
            )


@contextmanager
def at_line(line: int) -> Iterator[None]:
    try:
        yield
    except InvalidInput as error:
        raise fault(line, str(error)) from None
