"""What is noted about a chunk when it is written, so that ranking needs no text."""

from tiered_memory.text.terms import term_hash, terms

QUESTION = 1


def traits(text: str) -> int:
    """Up to 16 bits."""
    return QUESTION if text.rstrip().endswith(("?", "？")) else 0


def speaker_hash(name: str | None) -> int:
    """The hash of the name's first term, which a query that names the speaker also has; 0 for no name."""
    found = terms(name or "")
    return term_hash(found[0]) if found else 0


def chunk_terms(text: str, speaker: str | None) -> list[str]:
    return terms(text)
