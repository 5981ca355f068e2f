"""What stands out in a conversation: requests, names, and references to its earlier turns."""

import re

from tiered_memory.text.scripts import CJK

_READ_CHARACTERS = 2000
_LOOKS_BACK = re.compile(
    r"\b(?:as|like) (?:i|we|you) (?:said|mentioned|discussed|told)\b"
    r"|\b(?:said|mentioned|discussed|told (?:you|me)|asked|talked about)\b"
    r"[^.?!]{0,30}\b(?:earlier|before|above|previously)\b"
    r"|\bearlier(?:,| (?:i|we|you)\b)|\bat the (?:start|beginning) of (?:this|our)\b"
    r"|刚才|剛才|刚刚|剛剛|(?:之前|前面|上面|一开始|先前)[^。？！]{0,4}(?:说|說|提|讲|講|问|問|聊)",
    re.IGNORECASE,
)
_ABOUT_SELF = re.compile(r"\b(?:i|my|we|our)\b|我", re.IGNORECASE)
_REQUEST = re.compile(
    r"[?？]$|^(?:please|can you|could you|would you|i need|i want|i'd like|help|show|find|give|tell|make|write|book"
    r"|fix|add|explain|suggest|recommend|order|cancel)\b|请|請|帮我|幫我|我想|我要|给我|給我",
    re.IGNORECASE,
)
_ENTITY = re.compile(
    r"\b[A-Z]{1,6}-?\d[A-Z\d-]{1,20}\b"  # order numbers and error codes
    rf"|(?:(?<=[a-z,;:] )|(?<=[{CJK}]))[A-Z][A-Za-z\d]{{1,30}}(?: [A-Z][A-Za-z\d]{{1,30}}){{0,3}}"  # names
    r"|(?<=[《「“`])[^《》「」“”`\n]{2,30}(?=[》」”`])"
    rf"|(?<=[在去到从從])[{CJK}]{{2,4}}?(?:市|省|县|区|路|公园|大学|公司|医院|酒店|机场|站)"
    r"|北京|上海|广州|深圳|杭州|成都|南京|武汉|西安|重庆|天津|苏州|香港|台北",
    re.ASCII,
)


def looks_back(question: str) -> bool:
    """It refers to something said earlier in this conversation."""
    return _LOOKS_BACK.search(question[:_READ_CHARACTERS]) is not None


def is_about_self(sentence: str) -> bool:
    return _ABOUT_SELF.search(sentence) is not None


def has_possessive(sentence: str) -> bool:
    """A rougher and quicker test than `is_about_self`."""
    return " my " in sentence or "我" in sentence


def is_request(sentence: str) -> bool:
    return _REQUEST.search(sentence) is not None


def names_in(text: str) -> list[str]:
    return _ENTITY.findall(text)
