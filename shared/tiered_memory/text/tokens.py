"""Counting and cutting text in tokens, offline."""

from collections.abc import Callable

Counter = Callable[[str], int]

_DIGITS_AND_SIGNS = bytes(code for code in range(33, 127) if not chr(code).isalpha())


def estimate_tokens(text: str) -> int:
    """A quarter of a token a letter or space, two thirds a digit or sign, and 1.2 a CJK character."""
    narrow = text.encode("ascii", "ignore")
    plain = len(narrow.translate(None, _DIGITS_AND_SIGNS))
    wide_bytes = len(text.encode("utf-8", "replace")) - len(narrow)
    return -(-(15 * plain + 40 * (len(narrow) - plain) + 24 * wide_bytes) // 60)


def cut_middle(text: str, limit: int, count: Counter) -> str:
    """Keep both ends: tool output opens with its subject and closes with its result."""
    return _shortened(
        text, limit, count, lambda keep: f"{text[: keep // 2]}\n[… cut …]\n{text[len(text) - keep // 2 :]}"
    )


def cut_end(text: str, limit: int, count: Counter) -> str:
    return _shortened(text, limit, count, lambda keep: text[:keep].rstrip() + "…")


def one_line(text: str) -> str:
    return " ".join(text.split())


def _shortened(text: str, limit: int, count: Counter, cut: Callable[[int], str]) -> str:
    result, keep, tokens = text, len(text), count(text)
    while tokens > limit and keep:
        keep = max(0, min(keep - 1, int(keep * limit / tokens * 0.97)))
        result = cut(keep)
        tokens = count(result)
    return result
