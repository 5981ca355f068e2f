"""Binding to a user, and finding the open store again from a key that is safe to serialise."""

import json

from tiered_memory import InvalidInput, TieredMemory, UserMemory
from tiered_memory.memory import OPEN
from tiered_memory.types import Id


def bound_user(memory: object, user_id: Id | None, example: str) -> UserMemory:
    if not isinstance(memory, TieredMemory):
        raise InvalidInput(f"memory must be a TieredMemory, not {type(memory).__name__}. For example: {example}")
    if user_id is None:
        raise InvalidInput(f"user_id is missing, and there is no default user. For example: {example}")
    return memory.user(user_id, via="llama_index")


def key_of(memory: TieredMemory) -> str:
    return json.dumps([memory.id, memory._opening, memory._tenant])


def find(key: str) -> TieredMemory | None:
    """The very object that the key was made from, with its policy and models; else the latest on that database."""
    id, opening, tenant = json.loads(key)
    others = (each for each in reversed(list(OPEN.copy().values())) if each.id == id)
    memory = OPEN.get(opening) or next(others, None)
    return memory.tenant(tenant) if memory and tenant else memory
