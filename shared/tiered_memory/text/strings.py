"""Rewriting the strings inside JSON values."""

from collections.abc import Callable, Container
from typing import Any


def well_formed(text: str) -> str:
    """Replace lone surrogates, which no database can hold, with U+FFFD."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def map_strings(value: Any, rewrite: Callable[[str], str], *, except_under: Container[str] = ()) -> Any:
    if isinstance(value, str):
        return rewrite(value)
    if isinstance(value, list):
        return [map_strings(each, rewrite, except_under=except_under) for each in value]
    if isinstance(value, dict):
        return {
            key: each if key in except_under else map_strings(each, rewrite, except_under=except_under)
            for key, each in value.items()
        }
    return value
