"""`TieredMemoryRetriever`: one user's memory as a retriever."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from llama_index.core.callbacks import CallbackManager
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode

from llama_index_tiered_memory._stores import bound_user
from tiered_memory import Hit, TieredMemory, UserMemory, sharing
from tiered_memory.concurrency.twins import in_thread
from tiered_memory.types import Id

_EXAMPLE = "TieredMemoryRetriever(memory=memory, user_id='ana')"


class TieredMemoryRetriever(BaseRetriever):
    """Finds at most `k` messages and memories, best first. `kinds` and `where` are those of `UserMemory.recall`.

    `shared` names other users to search too. Their nodes have `shared_from` in their metadata.
    """

    def __init__(
        self,
        *,
        memory: TieredMemory,
        user_id: Id | None = None,
        k: int = 5,
        kinds: Iterable[str] | None = None,
        where: Mapping[str, Any] | None = None,
        shared: Iterable[UserMemory] | None = None,
        callback_manager: CallbackManager | None = None,
    ) -> None:
        self._user = bound_user(memory, user_id, _EXAMPLE)
        self._others = sharing.checked_shared(shared)
        kinds = kinds if kinds is None or isinstance(kinds, str) else tuple(kinds)
        self._options: dict[str, Any] = {"k": k, "kinds": kinds, "where": where}
        super().__init__(callback_manager=callback_manager)

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        hits = sharing.recall(self._user, self._others, query_bundle.query_str, **self._options)
        return [_node(hit) for hit in hits]

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return await in_thread(partial(self._retrieve, query_bundle))


def _node(hit: Hit) -> NodeWithScore:
    sources = [list(source) for source in hit.sources]
    metadata = {**hit.metadata, "kind": hit.kind, "at": hit.at.isoformat(), "sources": sources}
    # A model is shown only the date and whose it is: the application's metadata was not written for it.
    hidden = [name for name in metadata if name not in ("at", "shared_from")]
    node = TextNode(
        id_=hit.id,
        text=hit.text,
        metadata=metadata,
        excluded_llm_metadata_keys=hidden,
        excluded_embed_metadata_keys=list(metadata),
    )
    return NodeWithScore(node=node, score=hit.score)
