"""The ranges of characters that are written without spaces."""

import re

HAN = "\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0002fa1f"
CJK = f"\u3040-\u30ff\uac00-\ud7af{HAN}"
"""For a character class: Chinese, with Japanese kana and Korean."""

_HAN = re.compile(f"[{HAN}]")


def has_chinese(text: str) -> bool:
    return not text.isascii() and _HAN.search(text) is not None
