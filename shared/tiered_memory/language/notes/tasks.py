"""Wording that asks, or ties a request to one piece of work. To the filter, "under 80 words" reads like an order."""

import re

from tiered_memory.language.terms import fold, for_patterns

_OPENS = r"(?:^|[.!?。！？] ?)\W*(?:(?:ok(?:ay)?|so|and|please|pls|hi|hello|hey|(?:can|could) you|请|麻烦|你)[,.， ]*)*"
_ORDERS_A_PIECE = (
    r"(?:write|draft|compose|create|generate|make|give|prepare|design|build)(?: me| us)? (?:an?|about|some|\d+)\b"
    r"|(?:calculate|solve|work out|rewrite|redo|translate|summari[sz]e|convert|complete|finish) (?:the|this|that|it)\b"
    r"|now (?:for|do|make|write|give|add|turn)\b|\d+ \w+(?: \w+){0,3} (?:on|about)\b"
    r"|i(?:'d| would) like to (?:learn|know|understand)\b|(?:i (?:want|need) you to )?act (?:as|like)\b"
    r"|(?:i|we) (?:want|need) (?:you )?to (?:write|draft|create|generate)\b|help me (?:to )?(?:write|draft|create)\b"
    r"|(?:帮我|给我)?(?:写|做|生成|出|编|拟|列|画)一?[个份篇封段首张道]"
)
_FOR_THE_MOMENT = (
    r"\b(?:for now|for the moment|just this once|for this one|this time|as if you were)\b|就这一?[次回]|这次先|暂时先"
    r"|\buntil i (?:say|tell|ask|paste|send|finish)\b|\bfor the next (?:\w+ )?(?:minute|hour)s?\b"
    r"|\b(?:we can|let's) (?:continue|resume|get back to)\b|^continuing\b"
)
_A_PIECE = re.compile(f"{_OPENS}(?:{_ORDERS_A_PIECE})")
_ONE_OFF = re.compile(f"{_A_PIECE.pattern}|{_FOR_THE_MOMENT}")
_EVERY_TIME = re.compile(
    r"\b(?:always|never|whenever|every|each time|any ?time|by default|not just|when(?: \w+)? (?:i|you)"
    r"|at the (?:end|top|start))\b"
    r"|每[次回天周]|一律|永远|默认|凡是|都[要得用]|的时候"
)
_REQUEST = re.compile(
    r"\b(?:(?:can|could|would|will) (?:you|u|we)|please|pls|mind|ok|okay)\b|能不能|可以|好吗|行吗|请"
    r"|(?<![区特分类级差性])别(?![的人])"
)
_TAKES_BACK = re.compile(
    r"\b(?:scra(?:p|tch) that|change of plans?|on second thoughts?|changed (?:my|our|his|her) minds?)\b|改主意|计划有变"
)
_THINKS_AGAIN = re.compile(
    rf"{_TAKES_BACK.pattern}|^\W*actually\b|\bafter all\b|\b(?:tak(?:es|ing)|took) over\b|又说|接[手替]"
)
_ASKS = re.compile(r"(?:[?？]|吗)\W*$")
_ASKS_IN_CHINESE = re.compile(r"[^，。 都也]*(?:多久|咋|如何|有没有|是不是)[^，。 都也]*$")
_OPENS_A_QUESTION = re.compile(
    r"(?:what'?s?|why|how|which|who|is|are|does|(?:do|can|should) (?:i|u|you|we))\b[^.!?]*$|为什么|怎么", re.IGNORECASE
)
_OPENS_BY_ASKING_IN_CHINESE = re.compile(
    r"(?:[^，。！ ]| (?<=[!-~] ))*?"
    r"(?:(?:咋|啥|哪|什么|怎么)(?![么都也]|\w[都也])|[吗呢](?!\w)|多[久少]|几[点号]|是不是|有没有|区别)"
)


def asks_for_a_piece(sentence: str) -> bool:
    return _A_PIECE.search(for_patterns(sentence)) is not None and not is_for_every_time(sentence)


def takes_back(text: str) -> bool:
    return _TAKES_BACK.search(for_patterns(text)) is not None


def thinks_again(text: str) -> bool:
    return _THINKS_AGAIN.search(for_patterns(text)) is not None


def is_one_off(text: str) -> bool:
    return _ONE_OFF.search(for_patterns(text)) is not None


def is_for_every_time(text: str) -> bool:
    return _EVERY_TIME.search(for_patterns(text)) is not None


def ends_in_a_question(text: str) -> bool:
    return _ASKS.search(text) is not None


def is_a_question(text: str) -> bool:
    """People often leave out the mark."""
    return ends_in_a_question(text) or bool(_OPENS_A_QUESTION.match(text) or _ASKS_IN_CHINESE.match(text))


def opens_by_asking(first_sentence: str) -> bool:
    """Chinese chat runs on after its question, with no mark."""
    return is_a_question(first_sentence) or _OPENS_BY_ASKING_IN_CHINESE.match(fold(first_sentence)) is not None


def is_a_request(question: str) -> bool:
    return _REQUEST.search(for_patterns(question)) is not None
