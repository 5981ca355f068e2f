"""An open store: the database, models and caches that all handles share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from tiered_memory.inputs import checks
from tiered_memory.language.secrets import mask_secrets
from tiered_memory.models.embedder import Embedder
from tiered_memory.models.llm import LLM
from tiered_memory.models.reranker import Reranker
from tiered_memory.policy import Policy
from tiered_memory.runtime.activity import Activity
from tiered_memory.runtime.cache import SizedCache
from tiered_memory.storage.columns import micros
from tiered_memory.storage.database import Database
from tiered_memory.storage.redis_cache import RedisCache


@dataclass(kw_only=True, eq=False, repr=False)
class Store:
    id: str
    database: Database
    policy: Policy
    clock: Callable[[], datetime]
    embedder: Embedder | None
    llm: LLM | None
    reranker: Reranker | None
    redis: RedisCache | None
    cache: SizedCache
    activity: Activity = field(default_factory=Activity)

    @property
    def embedder_name(self) -> str:
        return self.embedder.name if self.embedder else ""

    def now(self) -> int:
        """In microseconds, as times are stored."""
        return micros(checks.moment(self.clock(), "What the clock returned"))

    def redact(self, text: str) -> str:
        if self.policy.redact is None:
            return text
        return checks.text(self.policy.redact(text), "What Policy.redact returned", may_be_blank=True)

    def mask(self, text: str) -> str:
        return mask_secrets(text) if self.policy.mask_secrets else text

    def clean(self, text: str) -> str:
        """Redacted, then masked: for text that is stored outside the transcript."""
        return self.mask(self.redact(text))

    def close(self) -> None:
        for part in (self.embedder, self.llm, self.reranker, self.redis, self.database):
            if part is not None:
                part.close()
        self.cache.clear()
