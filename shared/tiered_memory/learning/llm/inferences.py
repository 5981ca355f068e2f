"""Stores what an LLM concluded from other memories. An inference is never surer than its bases."""

from collections.abc import Mapping

from tiered_memory.language.terms import terms
from tiered_memory.learning.llm.evidence import Inference
from tiered_memory.long_term import ledger
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import memories
from tiered_memory.storage.memories import INFERENCE, StoredMemory
from tiered_memory.storage.write import Write

DEEPEST = 3


def infer(scope: Scope, write: Write, inference: Inference, ids: Mapping[str, str]) -> None:
    """`ids` gives the memory for each label that the model may cite."""
    cited = {ids.get(label, "") for label in inference.bases}
    bases = [base for base in memories.by_ids(write, cited) if base.status == "active"]
    if len(bases) < len(cited) or any(set(terms(inference.text)) <= set(terms(base.text)) for base in bases):
        return
    if _depth(write, bases) >= DEEPEST:
        return
    expiries = [time for time in (scope.expiry(INFERENCE, write.now), *(base.expires_at for base in bases)) if time]
    draft = StoredMemory(
        text=inference.text,
        kind=INFERENCE,
        statements=[ledger.statement(write, max(base.valid_from for base in bases))],
        confidence=round(inference.confidence * min(base.confidence for base in bases), 3),
        derived_from=sorted(cited),
        expires_at=min(expiries, default=None),
    )
    if not any(known.status == "active" for known in memories.alike(write, draft.fingerprint)):
        write.audit("infer", [ledger.create(scope.store, write, draft).id])


def _depth(write: Write, bases: list[StoredMemory]) -> int:
    depth = 0
    while depth < DEEPEST and (inferred := [base for base in bases if base.kind == INFERENCE]):
        depth, bases = depth + 1, memories.by_ids(write, {id for base in inferred for id in base.derived_from})
    return depth
