"""Cutting prose into sentences."""

import re

from tiered_memory.text.tokens import one_line

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？；])|\n+")


def sentences(text: str) -> list[str]:
    """Each on one line. A blank text has none."""
    return [line for part in _SENTENCE_END.split(text) if (line := one_line(part))]
