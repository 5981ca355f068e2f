"""What a `Browser` returns."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from tiered_memory.types import Item, Memory, Message

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Record:
    """A stored message, with its place and its state. `id` is what `Hit.id` and the audit trail call it."""

    id: str
    number: int
    """Rises in the order written, through all of the user's conversations."""
    session_id: str
    message: Message
    masked_text: str
    """Its text as recall has it, without secrets."""
    cleared: bool
    recallable: bool


@dataclass(frozen=True, kw_only=True)
class Page(Generic[T]):
    """Rows, newest first. Give `older` as `before`, or `newer` as `after`, for the next page; None if there is none."""

    rows: tuple[T, ...]
    older: int | None
    newer: int | None


@dataclass(frozen=True, kw_only=True)
class Counts:
    """How much a user has. `archived` counts the messages that recall can find, and `kinds` the memories of each."""

    conversations: int
    archived: int
    memories: int
    kinds: dict[str, int]
    items: int


@dataclass(frozen=True, kw_only=True)
class Loss:
    """What a `forget` would do."""

    destroyed: tuple[Record | Memory | Item, ...]
    unrecalled: tuple[Record, ...]
    """Messages that would stay in their transcripts, and never be recalled again."""
    revived: tuple[Memory, ...]
    """Earlier values that would be current again."""
