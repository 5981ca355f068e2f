"""`TieredMemoryRetriever`: recall as a LangChain retriever."""

from datetime import datetime
from functools import partial
from typing import Any
from uuid import UUID

from langchain_core.callbacks import AsyncCallbackManagerForRetrieverRun, CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableConfig
from pydantic import ConfigDict, StrictInt, StrictStr

from langchain_tiered_memory.options import Options
from tiered_memory import Hit, InvalidInput, TieredMemory, sharing
from tiered_memory.concurrency.twins import in_thread

__all__ = ["TieredMemoryRetriever"]

_OPTIONS = ("k", "kinds", "since", "until", "as_of", "where")


class TieredMemoryRetriever(BaseRetriever):
    """A user's messages and memories as documents. The options are those of `UserMemory.recall`, also per call."""

    model_config = ConfigDict(extra="forbid")

    memory: TieredMemory
    user_id: StrictStr | StrictInt | UUID | None
    """None takes the user from each run's config."""
    k: int = 5
    kinds: list[str] | None = None
    since: datetime | None = None
    until: datetime | None = None
    as_of: datetime | None = None
    where: dict[str, Any] | None = None
    shared: Any = None
    """Other users to search too, or a function from the run's config to them. Their documents have `shared_from`."""
    tenant_key: str | None = None
    """The config key that names each run's tenant."""

    def __init__(self, **fields: Any) -> None:
        if "user_id" not in fields:
            raise InvalidInput('user_id is missing. Pass user_id="ana", or user_id=None to take it from the config.')
        super().__init__(**fields)
        self.shared = self._options().shared

    # The base class keeps the config, and so the user, from the two methods that search.
    def invoke(self, input: str, config: RunnableConfig | None = None, **kwargs: Any) -> list[Document]:
        return super().invoke(input, config, **self._users(config), **kwargs)

    async def ainvoke(self, input: str, config: RunnableConfig | None = None, **kwargs: Any) -> list[Document]:
        return await super().ainvoke(input, config, **self._users(config), **kwargs)

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **options: Any
    ) -> list[Document]:
        return [_document(hit) for hit in sharing.recall(query=query, **self._with_defaults(options))]

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **options: Any
    ) -> list[Document]:
        hits = await in_thread(partial(sharing.recall, query=query, **self._with_defaults(options)))
        return [_document(hit) for hit in hits]

    def _options(self) -> Options:
        return Options(self.memory, shared=self.shared, tenant_key=self.tenant_key)

    def _users(self, config: RunnableConfig | None) -> dict[str, Any]:
        options = self._options()
        return {"user": options.user(self.user_id, config), "others": options.others(config)}

    def _with_defaults(self, options: dict[str, Any]) -> dict[str, Any]:
        options.pop("verbose", None)
        return {name: getattr(self, name) for name in _OPTIONS} | options


def _document(hit: Hit) -> Document:
    found = {"kind": hit.kind, "score": hit.score, "at": hit.at.isoformat(), "sources": [*map(list, hit.sources)]}
    return Document(hit.text, id=hit.id, metadata=hit.metadata | found)
