"""The tools that a model may call, shared by the adapters and the MCP server. Not part of the public API.

A mistake in the arguments comes back as text that the model can act on. A failing database raises.
"""

import re
from collections.abc import Sequence

from tiered_memory import sharing
from tiered_memory.errors import InvalidInput, NotFound
from tiered_memory.inputs import checks
from tiered_memory.text.block import block_of
from tiered_memory.user import UserMemory

SEARCH_MEMORY = (
    "Search what this user said in past conversations and what is known about them. "
    "Gives dated entries, best first, each with its id."
)
QUERY = "What to look for, in a few words or a question."
REMEMBER = "Keep something about this user for later conversations. Use it for what the user said or confirmed."
TEXT = "One statement that makes sense on its own, in the user's language."
KEY = (
    "For something with one current value, such as 'city', 'employer' or 'allergy:peanuts'. "
    "A new value supersedes the key's old one. Leave it out otherwise."
)
FORGET = "Permanently destroy one entry, when the user asks to have it forgotten. Find its id with search_memory first."
ID = "The id of the entry, as search_memory or remember gave it."

_RESULTS = 8


def search_memory(user: UserMemory, query: str, shared: Sequence[UserMemory] = ()) -> str:
    """The entries come inside the block's delimiters, which mark them as data and keep them from being archived."""
    try:
        query = checks.text(query, "query")
    except InvalidInput as error:
        return f"Nothing was searched. {error}"
    found = [[f"(id {id}) {line}" for id, line in user.cards(query, k=_RESULTS).items()]]
    for other in sharing.besides(user, shared):
        found.append([f"(shared, from {other.id}) {line}" for line in other.cards(query, k=_RESULTS).values()])
    lines = sharing.in_turns(found)[:_RESULTS]
    return block_of(lines) if lines else "Nothing relevant was found."


def remember(user: UserMemory, text: str, key: str | None = None) -> str:
    """The answer does not repeat the text, which would outlive the memory in the archive."""
    try:
        memory = user.remember(text, key=as_already_spelled(user, key))
    except InvalidInput as error:
        return f"Nothing was remembered. {error}"
    return f"Remembered, with id {memory.id}"


def as_already_spelled(user: UserMemory, key: str | None) -> str | None:
    """A model writes 'Package Manager' one day and 'package_manager' the next, and means the same key."""
    if not key or not isinstance(key, str):
        return key or None
    known = user.facts()
    if key in known:
        return key
    wanted = _loosely(key)
    return next((each for each in known if _loosely(each) == wanted), key)


def _loosely(key: str) -> str:
    return re.sub(r"[\s_-]", "", key.casefold())


def forget(user: UserMemory, id: str) -> str:
    try:
        user.forget(id)
    except (InvalidInput, NotFound) as error:
        return f"Nothing was forgotten. {error} Find the id with search_memory."
    return "Forgotten."
