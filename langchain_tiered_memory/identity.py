"""Whose memory a run uses."""

import sys
import warnings
from collections.abc import Iterable, Mapping
from typing import Any
from weakref import WeakSet

from langchain_core.runnables import RunnableConfig, ensure_config

from tiered_memory import InvalidInput, TieredMemory, UserMemory

_EXAMPLE = 'config={{"configurable": {{"user_id": "ana", "thread_id": "monday"{more}}}}}'

_warned: WeakSet[object] = WeakSet()


def checked(memory: object, tenant_key: object = None) -> TieredMemory:
    if not isinstance(memory, TieredMemory):
        raise InvalidInput(f"memory is a {type(memory).__name__}. Give the TieredMemory itself, or a tenant's view.")
    if tenant_key is not None and not (isinstance(tenant_key, str) and tenant_key):
        raise InvalidInput('tenant_key must be the name of a config key, such as "tenant_id", or None.')
    if tenant_key is not None and memory._tenant:
        raise InvalidInput("memory is one tenant's view, so tenant_key cannot choose another. Give only one of them.")
    return memory


def user_of(
    memory: TieredMemory, user_id: Any, config: RunnableConfig | None = None, *, tenant_key: str | None = None
) -> UserMemory:
    """The given user, or with None the one that the run names."""
    if tenant_key is None:
        _warn_of_ignored_tenant(memory, config)
    else:
        memory = memory.tenant(_required(config, tenant_key))
    return memory.user(_required(config, "user_id") if user_id is None else user_id, via="langchain")


def thread_of(config: RunnableConfig | None = None) -> Any:
    return _required(config, "thread_id", "session_id")


def _warn_of_ignored_tenant(memory: TieredMemory, config: RunnableConfig | None) -> None:
    if memory._store in _warned:
        return
    tenant = _find(config, "tenant_id")
    if tenant is not None and str(tenant) != memory._tenant:
        _warned.add(memory._store)
        warnings.warn(
            "This run has a tenant_id, which Tiered Memory ignores, so users of two tenants who have the same user_id "
            'share one memory. Pass tenant_key="tenant_id" to keep them apart.',
            stacklevel=2,
        )


def _required(config: RunnableConfig | None, *names: str) -> Any:
    value = _find(config, *names)
    if value is None:
        more = "" if names[0] in ("user_id", "thread_id") else f', "{names[0]}": "acme"'
        example = _EXAMPLE.format(more=more)
        raise InvalidInput(f"This run has no {names[0]}, so memory was neither read nor written. Pass {example}.")
    return value


def _find(config: RunnableConfig | None, *names: str) -> Any:
    return first_of([ensure_config(config)["configurable"], _graph_context()], *names)


def first_of(sources: Iterable[Any], *names: str) -> Any:
    """The first value that one of these mappings or objects has under one of the names."""
    for source in sources:
        for name in names:
            value = source.get(name) if isinstance(source, Mapping) else getattr(source, name, None)
            if value is not None:
                return value
    return None


def _graph_context() -> Any:
    """The `context=` of the graph that is running, if one is."""
    if "langgraph.runtime" not in sys.modules:
        return None
    from langgraph.runtime import get_runtime

    try:
        return getattr(get_runtime(), "context", None)
    except (RuntimeError, KeyError):  # not inside a graph
        return None
