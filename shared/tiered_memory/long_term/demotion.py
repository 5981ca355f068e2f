"""Lowers the rank of the messages that a wrong memory came from."""

from collections.abc import Iterable

from tiered_memory.archive import contents
from tiered_memory.runtime.store import Store
from tiered_memory.storage import messages
from tiered_memory.storage.write import Write
from tiered_memory.types import Source

DEMOTED = 0.3


def demote(store: Store, write: Write, sources: Iterable[Source]) -> None:
    items = [row.item for row in messages.outline_of(write, [messages.key_of(*source) for source in sources])]
    messages.change(write, items, weight=DEMOTED)
    contents.change_heads(store, write, items, weight=DEMOTED)
