"""Walks the relations around an entity."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tiered_memory.language.chinese import simplified
from tiered_memory.language.rules import dialogue
from tiered_memory.language.words import ALIASES, DETERMINER, MYSELF
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.text.scripts import CJK

USER = "user"
_NAME = r"\b[A-Z]\w++(?: [A-Z]\w++){0,3}"
_LONGEST_TEXT = 1000


class _Edge(NamedTuple):
    memory: StoredMemory
    ends: frozenset[str]
    aliases: frozenset[str]
    """Names that it shows to be one entity."""
    text: str = ""
    """Searched for the entity where the relation has no named parts."""

    def touches(self, names: set[str]) -> bool:
        return bool(names & self.ends) or any(_mentions(self.text, name) for name in names if self.text)


def around(relations: Sequence[StoredMemory], entity: str, *, depth: int) -> list[StoredMemory]:
    """The nearest first. An alias costs no step, and no walk passes through the user, whom everything touches."""
    edges = [_edge(memory) for memory in relations]
    found: list[StoredMemory] = []
    names = {_name(entity)}
    for _ in range(depth):
        while more := {name for edge in edges if edge.aliases & names for name in edge.aliases} - names:
            names |= more
        reached = [edge for edge in edges if edge.touches(names)]
        if not reached:
            break
        found += [edge.memory for edge in reached]
        edges = [edge for edge in edges if not edge.touches(names)]
        names = {name for edge in reached for name in edge.ends} - {USER}
    return found


def _edge(memory: StoredMemory) -> _Edge:
    parts = _parts(memory)
    if parts is None:
        text = memory.text[:_LONGEST_TEXT]
        names = frozenset(map(_name, re.findall(_NAME, text))) - {"the", "my"}
        return _Edge(memory, names, frozenset(), simplified(text).casefold())
    subject, predicate, thing = map(_name, parts)
    if predicate.replace("_", " ") in ALIASES:
        return _Edge(memory, frozenset({subject, thing}), frozenset({subject, thing}))
    # "My sister Maria" makes "sister" and "Maria" one entity.
    is_named_kin = subject == USER and dialogue.is_household(parts[1])
    return _Edge(memory, frozenset({subject, thing}), frozenset({predicate, thing} if is_named_kin else ()))


def _parts(memory: StoredMemory) -> list[str] | None:
    for holder in (memory.value, memory.metadata):
        if isinstance(holder, dict):
            holder = [
                holder.get("subject"),
                holder.get("predicate") or holder.get("relation") or "",
                holder.get("object"),
            ]
        if isinstance(holder, list) and len(holder) == 3 and all(isinstance(part, str) for part in holder):
            return holder
    return None


def _name(words: str) -> str:
    plain = re.sub(DETERMINER, "", " ".join(words.casefold().split()))
    return USER if plain in MYSELF else dialogue.canonical(plain)


def _mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<![^\W{CJK}]){re.escape(name)}(?![^\W{CJK}])", text))
