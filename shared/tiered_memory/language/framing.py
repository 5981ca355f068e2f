"""The words of a query that belong to the asking, and say nothing of what is asked about."""

import re

_TALKS = r"(?:conversations?|chats?|sessions?|discussions?|talks)"
_TOLD = r"(?:mention(?:ed)?|discuss(?:ed)?|b(?:ring|rought) up|talk(?:ed)? about|t(?:ell|old) you(?: about)?)"
_ENGLISH = re.compile(
    # An order to report.
    r"\b(?:(?:can|could|would|will) you )?(?:please )?"
    r"(?:tell me(?: about)?|remind me(?: of| about)?(?! to\b)|summari[sz]e|sum up|recap|walk me through"
    r"|(?:give me|provide) an? (?:\w+ ){0,3}?(?:summary|overview|recap|rundown)(?: of)?)\b"
    r"|\bdo you (?:still )?(?:remember|recall)\b"
    # Where to look.
    rf"|\b(?:(?:in|from|across|throughout|during|over|based on) )?(?:all )?(?:of )?"
    rf"(?:our|(?:our |my |the )?(?:previous|past|earlier|different)) {_TALKS}\b"
    rf"|\bacross (?:my |the )?{_TALKS}\b|\bso far\b"
    rf"|(?:(?<=\bi )|(?<=\bwe )|(?<=\bi've )|(?<=\bwe've ))(?:ever )?{_TOLD}\b"
    # How to lay the answer out.
    r"|\bin (?:chronological |time )?order\b(?! to\b| for\b)|\b(?:list )?the order in which\b|\bchronologically\b",
    re.IGNORECASE,
)
_CHINESE_FRAMES = re.compile(
    "(?:帮我)?(?:总结|回顾|概括|梳理)(?:一下)?|我们(?:之前|以前)?的(?:对话|聊天)[中里]?|到目前为止"
)
_CHINESE_ASKING_WORDS = re.compile(
    "为?什么(?:时候|样)?|怎么样?|怎样|如何|多少|哪[里儿个些位天一]?"
    "|是否|是不是|有没有|请问|曾经|还?记得|提到过?|告诉|一下|是?谁"
)


def without_frames(text: str) -> str:
    """Without "summarise our conversations" and the like, which would find other talk about talking."""
    text = _ENGLISH.sub(" ", text)
    return " ".join((text if text.isascii() else _CHINESE_FRAMES.sub(" ", text)).split())


def without_asking_words(text: str) -> str:
    """English ones are stop words."""
    return text if text.isascii() else _CHINESE_ASKING_WORDS.sub(" ", text)
