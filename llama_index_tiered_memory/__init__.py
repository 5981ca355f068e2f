"""Tiered Memory for LlamaIndex's chat engines, agents and retrievers."""

from importlib.util import find_spec

from tiered_memory.errors import missing_extra

if find_spec("llama_index") is None or find_spec("llama_index.core") is None:
    raise ImportError(str(missing_extra("llama_index_tiered_memory", "llama-index")))

from llama_index_tiered_memory._block import TieredMemoryBlock
from llama_index_tiered_memory._chat_memory import TieredChatMemory
from llama_index_tiered_memory._retriever import TieredMemoryRetriever
from llama_index_tiered_memory._tools import memory_tools

__all__ = ["TieredChatMemory", "TieredMemoryBlock", "TieredMemoryRetriever", "memory_tools"]
