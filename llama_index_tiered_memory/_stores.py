"""Binding to a user, and finding the open store again from a key that is safe to serialise."""

import json
from weakref import WeakValueDictionary

from tiered_memory import InvalidInput, TieredMemory, UserMemory
from tiered_memory.types import Id

_SEEN: WeakValueDictionary[str, TieredMemory] = WeakValueDictionary()


def bound_user(memory: object, user_id: Id | None, example: str) -> UserMemory:
    if not isinstance(memory, TieredMemory):
        raise InvalidInput(f"memory must be a TieredMemory, not {type(memory).__name__}. For example: {example}")
    if user_id is None:
        raise InvalidInput(f"user_id is missing, and there is no default user. For example: {example}")
    return memory.user(user_id, via="llama_index")


def key_of(memory: TieredMemory) -> str:
    key = json.dumps([memory.id, memory._tenant])
    _SEEN[key] = memory
    return key


def find(key: str) -> TieredMemory | None:
    return _SEEN.get(key)
