"""Tiered Memory for LangChain: agents, chains, a retriever and tools."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from tiered_memory.errors import missing_extra

if TYPE_CHECKING:
    from langchain_tiered_memory.chain import with_memory
    from langchain_tiered_memory.history import TieredChatMessageHistory
    from langchain_tiered_memory.middleware import TieredMemoryMiddleware
    from langchain_tiered_memory.retriever import TieredMemoryRetriever
    from langchain_tiered_memory.save import save_node
    from langchain_tiered_memory.store import TieredStore
    from langchain_tiered_memory.store_import import import_store
    from langchain_tiered_memory.tools import memory_tools

__all__ = [
    "TieredChatMessageHistory",
    "TieredMemoryMiddleware",
    "TieredMemoryRetriever",
    "TieredStore",
    "import_store",
    "memory_tools",
    "save_node",
    "with_memory",
]

# Loaded on first use: a chain need not import LangGraph, nor an agent the deprecated history classes.
_MODULES = {
    "TieredChatMessageHistory": "history",
    "TieredMemoryMiddleware": "middleware",
    "TieredMemoryRetriever": "retriever",
    "TieredStore": "store",
    "import_store": "store_import",
    "memory_tools": "tools",
    "save_node": "save",
    "with_memory": "chain",
}
_NEED_LANGGRAPH = ("middleware", "store", "store_import")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if find_spec("langchain" if _MODULES[name] in _NEED_LANGGRAPH else "langchain_core") is None:
            raise ImportError(str(missing_extra(name, "langchain")))
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
