"""Traditional and simplified Chinese as one language, by OpenCC's tables."""

from functools import cache
from typing import TYPE_CHECKING

from tiered_memory.text.scripts import has_chinese

if TYPE_CHECKING:
    from opencc import OpenCC

_COMMON_HAN = range(0x3400, 0xA000)
_PRONOUNS = str.maketrans("妳牠", "你它")  # OpenCC keeps these apart


def simplified(text: str) -> str:
    """One character for one, whatever its neighbours: positions stay, and a word folds alike in any sentence."""
    return text.translate(_to_simplified()) if has_chinese(text) else text


def is_traditional(text: str) -> bool:
    """By whole words, since simplified text has some traditional characters too, as in 乾隆."""
    return simplified(text) != text and _converter("t2s").convert(text) != text


def traditional(text: str) -> str:
    """For the library's own words, in a memory of a user who writes traditional characters."""
    return str(_converter("s2tw").convert(text))


@cache
def _to_simplified() -> dict[int, int]:
    converted = _converter("t2s").convert("\n".join(map(chr, _COMMON_HAN))).split("\n")
    pairs = zip(_COMMON_HAN, map(ord, converted), strict=True)
    return {old: new for old, new in pairs if old != new} | _PRONOUNS


@cache
def _converter(direction: str) -> "OpenCC":
    from opencc import OpenCC

    return OpenCC(direction, include_tofu_risk_dictionaries=False)
