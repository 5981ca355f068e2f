"""What some families of embedding models need, by their model cards. No server tells it."""

import re
from typing import NamedTuple

FEWEST_TOKENS = 32
"""No embedder reads less."""


class Needs(NamedTuple):
    query_prefix: str = ""
    document_prefix: str = ""
    max_tokens: int | None = None
    """How much of a text the model reads, if that is less than a chunk."""


_FAMILIES = {
    r"nomic-embed-text": Needs("search_query: ", "search_document: "),
    r"\be5-(?:small|base|large)(?!.*instruct)": Needs("query: ", "passage: "),
    r"paraphrase-multilingual|distiluse-base-multilingual": Needs(max_tokens=128),
}
_ENGLISH_ONLY = re.compile(r"all-MiniLM|all-mpnet|multi-qa-|(?<!multilingual-)e5-(small|base|large)|bge-\w+-en")


def needs_of(model: str) -> Needs:
    return next((needs for family, needs in _FAMILIES.items() if re.search(family, model, re.IGNORECASE)), Needs())


def name_suffix(document_prefix: str) -> str:
    """Vectors made with another prefix are not comparable, so they are stored under another name."""
    return f"+{document_prefix.strip()}" if document_prefix else ""


def reads_only_english(embedder_name: str) -> bool:
    return _ENGLISH_ONLY.search(embedder_name) is not None
