"""Whether a new statement repeats a memory or changes it."""

from tiered_memory.language.chinese import simplified
from tiered_memory.language.rules import dialogue
from tiered_memory.language.terms import terms
from tiered_memory.storage.memories import StoredMemory

# In these sets the key is the whole statement, whatever the language of the value.
_MEMBERSHIPS = ("allergy:", "diet:", "health:", "language:", "stack:")


def says_the_same(known: StoredMemory, draft: StoredMemory) -> bool:
    """For two values of one key. What `remember` is given may differ in case; what is learned may be worded anew."""
    if known.is_ending or draft.is_ending:
        return known.is_ending and draft.is_ending
    if has_text_of(known, draft) and (known.value, known.kind) == (draft.value, draft.kind):
        return bool(draft.sources) or not draft.metadata or draft.metadata == known.metadata
    return bool(draft.sources) and has_value_of(known, draft)


def has_text_of(known: StoredMemory, draft: StoredMemory) -> bool:
    return _plain(known.text).rstrip(".。") == _plain(draft.text).rstrip(".。")


def has_value_of(known: StoredMemory, draft: StoredMemory) -> bool:
    if known.value is not None and (draft.key or "").startswith(_MEMBERSHIPS):
        return known.value is not False
    if isinstance(known.value, str) and isinstance(draft.value, str):
        return _plain(known.value) == _plain(draft.value)
    if known.value is not None and type(known.value) is type(draft.value):
        return bool(known.value == draft.value)
    if not draft.is_ending and dialogue.is_negated(known.text) != dialogue.is_negated(draft.text):
        return False
    wanted = set(terms(_plain(draft.value if isinstance(draft.value, str) else draft.text)))
    return bool(wanted) and wanted <= set(terms(_plain(known.text)))


def _plain(text: str) -> str:
    return " ".join(simplified(text).casefold().split())
