"""Lowers the rank of the messages that a wrong memory came from."""

from collections.abc import Iterable

from tiered_memory.archive import contents
from tiered_memory.runtime.store import Store
from tiered_memory.storage import messages, outlines
from tiered_memory.storage.write import Write
from tiered_memory.types import Source

DEMOTED = 0.3


def demote(store: Store, write: Write, sources: Iterable[Source]) -> None:
    items = [each.item for each in outlines.by_keys(write, [messages.key_of(*source) for source in sources])]
    messages.change(write, items, weight=DEMOTED)
    contents.change_heads(store, write, items, weight=DEMOTED)
