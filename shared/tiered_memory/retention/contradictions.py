"""Finds active memories that cannot both be true. Keys prevent this, so at least one of the two has none."""

import logging
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from tiered_memory.language.rules import dialogue, extract
from tiered_memory.language.terms import terms
from tiered_memory.long_term import changes, ledger
from tiered_memory.runtime.store import Store
from tiered_memory.storage import memories
from tiered_memory.storage.columns import moment, to_json
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.write import Write

_log = logging.getLogger(__name__)
_KINDS = ("fact", "preference", "relation")
_LONGEST_CLAIM = 200
_SINGLE_VALUED = frozenset({"name", "city", "employer", "birthday", "address", "hometown", "favorite", "likes"})


def rivals(known: Sequence[StoredMemory]) -> list[list[StoredMemory]]:
    """Groups, oldest first, in which each later memory contradicts the first."""
    claims: dict[Hashable, list[tuple[StoredMemory, Hashable]]] = defaultdict(list)
    for memory in sorted(known, key=lambda each: each.statements[0][:2]):
        if memory.status == "active" and memory.kind in _KINDS and len(memory.text) <= _LONGEST_CLAIM:
            # Memories filed under different metadata, such as two projects, do not compete.
            filing = to_json({} if memory.sources else memory.metadata)
            for question, answer in _claims(memory):
                claims[filing, question].append((memory, answer))
    groups = (
        [first, *(memory for memory, answer in later if _differ(answer, held) and None in (first.key, memory.key))]
        for (first, held), *later in claims.values()
    )
    return list({tuple(each.id for each in group): group for group in groups if len(group) > 1}.values())


def verdict(store: Store, older: StoredMemory, newer: StoredMemory) -> bool | None:
    if store.policy.verifier is None:
        return None
    try:
        answer = store.policy.verifier(older.detached(), newer.detached())
    except Exception as error:  # noqa: BLE001 - the user's hook may call a model
        _log.warning("Policy.verifier failed with %s, so the change is left to the user.", type(error).__name__)
        return None
    return answer if isinstance(answer, bool) else None


def settle(store: Store, write: Write, older: StoredMemory, newer: StoredMemory, keep_newer: bool | None) -> None:
    """The two become one history, in which the newer is accepted, rejected or left pending."""
    if len(memories.unchanged(write, [older, newer])) < 2:
        return
    if keep_newer is None and newer.is_standing and not older.pinned:
        keep_newer = True  # a later value that has a key or a pin is in no doubt
    if newer.status != "pending":
        newer = ledger.save(store, write, replace(newer, status="pending"))
        keyed, other = (newer, older) if newer.key is not None else (older, newer)
        for memory in memories.of_chains(write, [other.chain]):
            ledger.save(store, write, replace(memory, chain=keyed.chain, key=keyed.key))
        newer = replace(newer, chain=keyed.chain, key=keyed.key)
    if keep_newer is None:
        write.audit("propose", [newer.id])
    elif keep_newer:
        write.audit("accept", [changes.accept(store, write, newer).id])
    else:
        write.audit("reject", [ledger.reject(store, write, newer).id])


def _claims(memory: StoredMemory) -> Iterator[tuple[Hashable, Hashable]]:
    """Questions that have one answer, each with the memory's answer."""
    if affirmed := frozenset(terms(dialogue.affirmed(memory.text))):
        yield affirmed, dialogue.is_negated(memory.text)
    if (claim := dialogue.single_valued_claim(memory.text)) and not dialogue.is_negated(memory.text):
        yield claim[:2], frozenset(terms(claim[2]))
    for finding in extract(dialogue.in_first_person(memory.text), at=moment(memory.valid_from)):
        if finding.key and dialogue.topic_of(finding.key) in _SINGLE_VALUED and not finding.ends:
            yield finding.key, frozenset(terms(finding.value)) if isinstance(finding.value, str) else finding.value


def _differ(one: Hashable, other: Hashable) -> bool:
    """One answer may just say more: Porto does not differ from Porto, Portugal."""
    if isinstance(one, frozenset) and isinstance(other, frozenset):
        return not (one <= other or other <= one)
    return one != other
