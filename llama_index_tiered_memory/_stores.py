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


def key_of_user(user: UserMemory) -> tuple[str, str]:
    scope = user._scope
    memory = next((each for each in OPEN.copy().values() if each._store is scope.store), None)
    if memory is None:
        raise InvalidInput("A shared user's store is not open. Keep its TieredMemory for as long as you use the user.")
    return key_of(memory.tenant(scope.identity.tenant) if scope.identity.tenant else memory), user.id


def opened(key: str) -> TieredMemory:
    memory = find(key)
    if memory is None:
        raise InvalidInput(
            "This TieredChatMemory was restored from serialised state, but its store is not open in this process. "
            "Open it with TieredMemory(url), and keep that object, before you run the agent."
        )
    return memory


def find(key: str) -> TieredMemory | None:
    """The very object that the key was made from, with its policy and models; else the latest on that database."""
    id, opening, tenant = json.loads(key)
    others = (each for each in reversed(list(OPEN.copy().values())) if each.id == id)
    memory = OPEN.get(opening) or next(others, None)
    return memory.tenant(tenant) if memory and tenant else memory
