"""Which pinned memories a context has no room for."""

import uuid

from tiered_memory.text.block import escaped
from tiered_memory.types import Memory
from tiered_memory.user import UserMemory

_MOST = 1000


def left_out(user: UserMemory) -> list[Memory]:
    """Tried in a new conversation with no question, where there is the most room."""
    pinned = user.browse().memories(status="active", pinned=True, limit=_MOST).rows
    block = user.session(uuid.uuid4()).context("", note_use=False).text if pinned else ""
    return [memory for memory in pinned if f" {escaped(memory.text)}" not in block]
