"""Telling the operator of a store that holds much Chinese that its embedder reads only English."""

import logging
import re
from collections.abc import Sequence
from weakref import WeakKeyDictionary, WeakSet

from tiered_memory.models.known import reads_only_english
from tiered_memory.runtime.store import Store
from tiered_memory.storage import chunks
from tiered_memory.text.scripts import CJK
from tiered_memory.types import Check

log = logging.getLogger("tiered_memory.models")

_CJK_PAIR = re.compile(f"[{CJK}]{{2}}")
_SAMPLE = 500
_MUCH = 0.1
_FEWEST_TO_WARN_OF = 10
_FIX = "Set embedder='multilingual' (or TIERED_MEMORY_EMBEDDER), with the 'multilingual' extra installed."

_embedded: WeakKeyDictionary[Store, int] = WeakKeyDictionary()
_warned: WeakSet[Store] = WeakSet()


def check(store: Store, *, fewest: int = 1) -> Check | None:
    """Advice, if a sample of the store calls for it."""
    if not reads_only_english(store.embedder_name):
        return None
    sample = chunks.sample_texts(store.database, _SAMPLE)
    unread = _count(sample)
    if unread < max(fewest, _MUCH * len(sample)):
        return None
    detail = f"{unread / len(sample):.0%} of sampled texts are Chinese, Japanese or Korean, and found only by keyword"
    return Check(name="language", ok=True, detail=detail, fix=_FIX)


def warn_once(store: Store, embedded: Sequence[str]) -> None:
    """The store is sampled each time that the count of such texts has doubled, so an English one rarely pays."""
    before = _embedded.get(store, 0)
    after = _embedded[store] = before + _count(embedded)
    if store in _warned or after.bit_length() == before.bit_length():
        return
    if advice := check(store, fewest=_FEWEST_TO_WARN_OF):
        _warned.add(store)
        log.warning("%s. %s", advice.detail, advice.fix)


def _count(texts: Sequence[str]) -> int:
    return sum(_CJK_PAIR.search(text) is not None for text in texts)
