"""Cutting long texts into chunks that an embedder reads whole."""

import re

from tiered_memory.text.tokens import estimate_tokens

CHUNK_TOKENS = 200
_BYTES_A_TOKEN = 3.6  # embedders' tokenizers take a little more, in English and in Chinese
_BREAKS = [re.compile(pattern) for pattern in (r"\n\s*\n", r"\n", r"[.!?]\s|[。！？]", r"[,;，；、]", r"\s")]


def split(text: str, max_tokens: int | None = None) -> list[str]:
    """Pieces that join to the text again, each ending at the strongest break in its second half.

    `max_tokens` is what the embedder reads, in its own tokens.
    """
    if not text.strip():
        return []
    pieces, start = [], 0
    while start < len(text):
        reach = text[start : start + CHUNK_TOKENS * 4]
        if (tokens := estimate_tokens(reach)) > CHUNK_TOKENS:
            reach = reach[: len(reach) * CHUNK_TOKENS // tokens]
        if max_tokens:
            fitting = reach.encode(errors="replace")[: int(max_tokens * _BYTES_A_TOKEN)]
            reach = reach[: len(fitting.decode(errors="ignore"))]
        if start + len(reach) < len(text):
            reach = reach[: _last_break(reach)]
        pieces.append(reach)
        start += len(reach)
    return [piece for piece in pieces if piece.strip()]


def _last_break(text: str) -> int:
    for pattern in _BREAKS:
        if ends := [found.end() for found in pattern.finditer(text, len(text) // 2)]:
            return ends[-1]
    return len(text)
