"""Whose memory a run uses."""

import sys
from collections.abc import Mapping
from typing import Any

from langchain_core.runnables import RunnableConfig, ensure_config

from tiered_memory import InvalidInput, Session, TieredMemory, UserMemory

_EXAMPLE = 'config={"configurable": {"user_id": "ana", "thread_id": "monday"}}'


def checked(memory: object) -> TieredMemory:
    if not isinstance(memory, TieredMemory):
        raise InvalidInput(f"memory is a {type(memory).__name__}. Give the TieredMemory itself, or a tenant's view.")
    return memory


def user_of(memory: TieredMemory, user_id: Any, config: RunnableConfig | None = None) -> UserMemory:
    """The given user, or with None the one that the run names."""
    return memory.user(_find(config, "user_id") if user_id is None else user_id, via="langchain")


def session_of(memory: TieredMemory, config: RunnableConfig | None = None) -> Session:
    return user_of(memory, None, config).session(_find(config, "thread_id", "session_id"))


def _find(config: RunnableConfig | None, *names: str) -> Any:
    for source in (ensure_config(config)["configurable"], _graph_context()):
        for name in names:
            value = source.get(name) if isinstance(source, Mapping) else getattr(source, name, None)
            if value is not None:
                return value
    raise InvalidInput(f"This run has no {names[0]}, so memory was neither read nor written. Pass {_EXAMPLE}.")


def _graph_context() -> Any:
    """The `context=` of the graph that is running, if one is."""
    if "langgraph.runtime" not in sys.modules:
        return None
    from langgraph.runtime import get_runtime

    try:
        return getattr(get_runtime(), "context", None)
    except (RuntimeError, KeyError):  # not inside a graph
        return None
