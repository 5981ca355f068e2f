"""Deciding whether a change applies at once or waits for the user's word."""

from dataclasses import replace

from tiered_memory.language.rules import dialogue, extract
from tiered_memory.long_term import ledger
from tiered_memory.long_term.sameness import has_text_of, has_value_of, says_the_same
from tiered_memory.runtime.store import Store
from tiered_memory.storage import memories
from tiered_memory.storage.columns import moment
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.write import Write

ESTABLISHING_SESSIONS = 3
SURE_ENOUGH = 0.6
_LONGEST_REPEAT = 200


def apply(store: Store, write: Write, draft: StoredMemory) -> StoredMemory:
    """State a draft at once. This answers the changes of its key that were waiting."""
    if draft.key is None and (known := _known_under_a_key(write, draft)):
        return ledger.merge(store, write, known, replace(draft, value=known.value, metadata=known.metadata))
    chain = ledger.at_stake(write, draft)
    waiting = _waiting(chain)
    for change in waiting:
        if says_the_same(change, draft):
            ledger.admit(store, write, change)
            chain = ledger.at_stake(write, draft)
    stored = ledger.state(store, write, draft, chain)
    for change in waiting:
        if not says_the_same(change, draft) and stored.valid_from >= change.valid_from:
            ledger.reject(store, write, change)
    return stored


def propose(store: Store, write: Write, draft: StoredMemory, *, announced: bool) -> StoredMemory | None:
    """State what was learned from a message. None if it ends something that was not so."""
    if draft.key is None:
        return ledger.state(store, write, draft, [])
    chain, when = ledger.at_stake(write, draft), draft.statements[0]
    if not chain and not draft.is_ending and (known := _known_without_a_key(write, draft)):
        keyed = replace(known, key=draft.key, chain=memories.chain_of(draft.key), value=draft.value)
        return ledger.merge(store, write, ledger.save(store, write, keyed), draft)
    held = next((each for each in reversed(ledger.timeline(chain)) if each.statements[0][:2] < when[:2]), None)
    if draft.is_ending:
        if held is None or held.is_ending or (draft.value is not None and not has_value_of(held, draft)):
            return None
        draft = replace(draft, value=None, pinned=False, derived_from=[held.id])
    if held is None or held.status != "active" or says_the_same(held, draft) or held.statements[-1][:2] > when[:2]:
        return ledger.state(store, write, draft, chain)  # nothing that is true now changes
    if not _needs_confirming(write, held, draft, announced=announced):
        return apply(store, write, draft)
    if same := next((each for each in _waiting(chain) if says_the_same(each, draft)), None):
        return ledger.merge(store, write, same, draft)
    return ledger.create(store, write, replace(draft, chain=held.chain, status="pending"))


def accept(store: Store, write: Write, change: StoredMemory) -> StoredMemory:
    """Make a pending change the current value, and reject its rivals."""
    chain = memories.of_chains(write, [change.chain])
    values = ledger.timeline(chain)
    if values and values[-1].statements[-1][:2] > change.statements[0][:2]:
        # The old value was stated again in between, so the change holds only from now.
        now = max(write.now, values[-1].statements[-1].at)
        (whole,) = (each for each in chain if each.id == change.id)
        restated = [each._replace(at=now, order=write.next_item()) for each in whole.statements]
        change = ledger.relink(store, write, replace(change, statements=restated))
    for rival in chain:
        if rival.status == "pending" and rival.id != change.id:
            ledger.reject(store, write, rival)
    pinned = change.pinned or (bool(values) and values[-1].pinned and not change.is_ending)
    expires_at = None if pinned else change.expires_at
    return ledger.admit(store, write, replace(change, pinned=pinned, expires_at=expires_at))


def _known_under_a_key(write: Write, draft: StoredMemory) -> StoredMemory | None:
    """The keyed memory that a bare text, such as "Likes opera", repeats."""
    is_bare = draft.value is None and not (draft.metadata or draft.derived_from or draft.expires_at)
    if not is_bare or draft.kind not in ("fact", "preference", "instruction") or len(draft.text) > _LONGEST_REPEAT:
        return None
    candidates = memories.alike(write, draft.fingerprint)
    for finding in extract(dialogue.in_first_person(draft.text), at=moment(draft.valid_from)):
        candidates += memories.end_of_chain(write, memories.chain_of(finding.key)) if finding.key else []
    current = (
        each for each in candidates if each.key and each.status == "active" and each.valid_from <= draft.valid_from
    )
    return next((each for each in current if has_text_of(each, draft)), None)


def _known_without_a_key(write: Write, draft: StoredMemory) -> StoredMemory | None:
    """The bare text that a learned memory repeats."""
    for kind in dict.fromkeys((draft.kind, "fact")):
        alike = memories.alike(write, replace(draft, kind=kind, value=None, metadata={}).fingerprint)
        if known := next((each for each in alike if each.key is None and each.status == "active"), None):
            return known
    return None


def _needs_confirming(write: Write, held: StoredMemory, draft: StoredMemory, *, announced: bool) -> bool:
    return held.pinned or draft.confidence < SURE_ENOUGH or (not announced and _is_established(write, held))


def _is_established(write: Write, held: StoredMemory) -> bool:
    (whole,) = memories.by_ids(write, [held.id])
    return len({session for session, _ in whole.said_in}) >= ESTABLISHING_SESSIONS


def _waiting(chain: list[StoredMemory]) -> list[StoredMemory]:
    return [each for each in chain if each.status == "pending"]
