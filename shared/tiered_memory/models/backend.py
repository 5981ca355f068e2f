"""The one shape that every kind of embedder is brought into."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tiered_memory.models.guard import BACKGROUND_TIMEOUT, REQUEST_TIMEOUT
from tiered_memory.models.lazy import Loader


@dataclass(frozen=True, kw_only=True)
class Backend:
    name: str
    embed: Callable[[list[str]], Any]
    embed_query: Callable[[str], Any] | None = None
    batch_size: int = 64
    max_tokens: int | None = None
    timeout: float = BACKGROUND_TIMEOUT
    query_timeout: float = REQUEST_TIMEOUT
    loader: Loader[Any] | None = None
    never_hangs: bool = False
    close: Callable[[], None] | None = None
