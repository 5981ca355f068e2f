"""What is noted about a chunk when it is written, so that ranking needs no text. A change is a change of format."""

import re
from datetime import datetime
from functools import cache

from tiered_memory.language.dates import find_periods
from tiered_memory.language.terms import fold, for_patterns, term_hash
from tiered_memory.text.scripts import CJK

ENDS_IN_QUESTION, HAS_QUESTION, ABOUT_SELF, TASTE, TIME, NUMBER, NAME, INSTRUCTION = (1 << bit for bit in range(8))

_WAY_TO_ANSWER = (
    r"(?:answer|reply|respond|write|use|include|add|format|explain|provide|show|list|mention|cite|give (?!up\b)|specify"
    r"|state|confirm|suggest|recommend|summari[sz]e|convert|translate|highlight|break|present|call me|keep (?:it|the))"
)

_IN_LOWER_CASE = {
    HAS_QUESTION: (r"[?？]", "[吗呢]$"),
    ENDS_IN_QUESTION: (r"[?？]$", "吗$"),
    ABOUT_SELF: (r"\b(?:i|my|me|we|our)\b", "我"),
    TASTE: (
        r"\bi(?:'m|'ve|'d)?(?: \w{1,20}){0,3} (?:prefer\w*|like|love|hate|dislike|avoid|enjoy|refuse|allerg\w+|"
        r"intoleran\w+|vegan|vegetarian|never|only|always|can't|cannot|don't|not|won't|need)\b"
        r"|\bmy fav|\b(?:and|but|so) (?:prefer|avoid|dislike|hate)\b"
        r"|\bi (?:detest|despise|loathe|adore)\b|\bi(?:'m| am| have)(?: \w{1,20}){0,3} (?:afraid of|fan of|allergy)\b",
        "喜欢|讨厌|过敏|爱好|偏好|不吃|不能|吃素",
    ),
    INSTRUCTION: (
        rf"(?:^|[.!,:;] |\n|please |you (?:should|must|to) )(?:always|never|don't ever) {_WAY_TO_ANSWER}"
        r"|\b(?:when(?:ever)?|if|(?:every|each|any) time) (?:i ask(?!ed)|you (?:answer|reply|write|explain)\b)"
        rf"|\b(?:from now on|going forward|in (?:the )?future),? "
        rf"(?:please |always |never |only |don't )*{_WAY_TO_ANSWER}",
        "(?:以后|今后|从现在[起开]|每次|每当)[^。！？]{0,20}(?:请(?![你客假问教])|回答|回复|我问|叫我)|请(?:始终|总是|一律|永远)",
    ),
    TIME: (
        r"\b(?:yesterday|today|tonight|tomorrow|ago|recently|since|(?:week|weekend|month|year)s?|last night|"
        r"(?:mon|tues|wednes|thurs|fri|satur|sun)day|january|february|march|april|in may|may \d+|june|july|august|"
        r"september|october|november|december|(?:19|20)\d\d)\b",
        r"[昨今明前后][天晚年]|[上下这本]个?[周月]|星期|去年|[\d一二三四五六七八九十][月日号年]",
    ),
    NUMBER: (
        r"\d|\b(?:two|three|four|five|six|seven|eight|nine|ten|twice|dozen|hundred|thousand)\b",
        "[两二三四五六七八九十百千万]",
    ),
}
_NAME = re.compile(r'[a-z] [A-Z][a-z]|["“《]')
_TITLES = frozenset({"mr", "mrs", "ms", "dr", "prof", "the"})
_NAME_PART = re.compile(r"\w+")
_CHINESE_FULL_NAME = re.compile(f"[{CJK}]{{3,4}}")  # friends leave out the family name
_MOST_DAYS = 127  # one signed byte


def traits(text: str) -> int:
    """Up to 16 bits."""
    plain = for_patterns(text).rstrip()
    found = NAME if _NAME.search(text) else 0
    for trait, pattern in _patterns(plain.isascii()):
        found |= trait if pattern.search(plain) else 0
    return found


@cache
def _patterns(ascii_only: bool) -> list[tuple[int, re.Pattern[str]]]:
    """Plain ASCII is searched faster without the Chinese alternatives, which it cannot match."""
    return [
        (trait, re.compile(english, re.ASCII) if ascii_only else re.compile(f"{english}|{chinese}"))
        for trait, (english, chinese) in _IN_LOWER_CASE.items()
    ]


def days_away(text: str, at: datetime) -> int:
    """How far the first time that a text names lies from `at`, when it was said: -1 for "yesterday", 0 for none.

    It is a distance, so that it holds in any time zone.
    """
    for period in find_periods(text, at):
        middle = period.start + (period.end - period.start) / 2
        days = (middle.date() - at.date()).days
        if period.grain != "year" and 0 < abs(days) <= _MOST_DAYS:
            return days
    return 0


def name_hashes(name: str | None) -> tuple[int, int]:
    """Of the name's first word and of its last, as a query that names the speaker has them; 0 where there is none."""
    parts = [part for part in _NAME_PART.findall(fold(name or "")) if part not in _TITLES]
    if not parts:
        return 0, 0
    first = parts[0]
    last = first[-2:] if _CHINESE_FULL_NAME.fullmatch(parts[-1]) and len(parts) == 1 else parts[-1]
    is_a_name = last != first and last.isalpha() and len(last) > 1
    return term_hash(first), term_hash(last) if is_a_name else 0
