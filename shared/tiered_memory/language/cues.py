"""What the wording of a query says about the answer that it wants."""

import re
from enum import Flag, auto

from tiered_memory.language.terms import for_patterns
from tiered_memory.text.scripts import CJK
from tiered_memory.text.sentences import sentences


class Cue(Flag):
    NONE = 0
    PERSONAL = auto()
    """It is about the user or about earlier talk."""
    ADVICE = auto()
    """A good answer depends on the user's tastes, whether or not it says so."""
    ASSISTANT = auto()
    """It asks what the assistant said."""
    WHEN = auto()
    AMOUNT = auto()
    FACT = auto()
    """It asks how something is or was, and not for advice or for work to be done."""
    PAST = auto()
    """It asks about earlier talk, about what happened, or for a fact about the user."""
    TALK = auto()
    """It names earlier talk itself: "what did we discuss?"."""


_SAID = (
    "said|told|gave|wrote|showed|suggested|recommended|mentioned|explained|proposed|advised|provided|listed"
    "|outlined|described|shared"
)
_SAY = r"say|tell|give|write|show|suggest|recommend|mention|explain|propose|advise|provide|list"
_PATTERNS = {
    Cue.PERSONAL: r"\b(?:i|me|my|mine|myself|we|us|our|remember|remind|earlier|last time|again)\b"
    r"|[我咱俺]|记得|上次|之前|曾经|最近|那天|后来|[这那][个些位几]|[他她]"
    r"|[爸妈哥姐弟妹叔姑舅姨侄]|[父母]亲|爷爷|奶奶|外[公婆]|儿子|女儿|孩子|老[公婆板家]|丈夫|妻子|同[事学]|上司|下属|领导|邻居|朋友",
    Cue.ADVICE: r"\b(?:recommend\w*|suggest\w*|should (?:i|we)|ideas?|tips|advice|options|"
    r"(?:best|good|great) (?:ways?|places?|option|choice|fit)|"
    r"must-\w+|(?:ways|places|things) to|\w+s (?:that )?(?:i|we) (?:can|could|should)|"
    r"what(?:'s| is) a good|(?:^|please |help (?:me|us) )(?:plan|order|book|pick|choose|find))\b"
    r"|推荐|建议|[吃喝买玩]点?什么",
    Cue.ASSISTANT: rf"\b(?:did you (?:{_SAY})|you(?:'ve| have| had)? (?:{_SAID})|"
    r"your (?:advice|answer|suggestion|recommendation))"
    r"|你(?:曾经?|之前|以前|上次|当时)(?:[给向跟和对]我|告诉|推荐|建议|说|提)|你(?:给我)?(?:推荐|建议|分享|介绍|说|讲|提到?)[过的了]",
    Cue.WHEN: r"^when\b|\bhow long\b|\b(?:what|which) (?:year|month|day|date)\b|什么时候|哪一?[天年]|几月|多久",
    Cue.AMOUNT: r"\bhow (?:many|much|old|long)\b|多少|多大|几[个次岁]",
}
_EARLIER_TALK = (
    rf"\b(?:i|we)(?:'ve| have| had)?(?: \w+)? (?:{_SAID}|asked|discussed|talked|decided|agreed|planned|brought up)\b"
    r"|\b(?:you (?:remember|recall|know about)|remember (?:when|what|how|where)|remind me (?!to\b)|so far|last time"
    r"|(?:based on|considering|given) (?:all |what |everything |how )?(?:my|our|i|we)"
    r"|(?:our|previous|past|earlier) (?:conversation|chat|session|discussion|talk)s?)\b"
    r"|记得|回顾|回忆|(?:说|提到?|聊|讲|问|讨论|分享|告诉[你我])过|上次|到目前|我们的?(?:对话|聊天)"
    r"|我[给向跟和]你\w{2}[了过]"
)
_QUESTION = (
    r"\?\W*$|^\W*(?:what|when|where|who|whose|which|why|how|did|does|is|are|was|were|has|(?:am|do|have|had) (?:i|we))\b"
    r"|什么|哪|谁|多少|多[大久高远]|几[个次岁月号点天年]|是否|是不是|有没有|怎么|如何|[吗呢]\W*$"
)
# An order to report is a question too.
_REPORT = (
    r"(?:^\W*|\b(?:you|please) )(?:tell me|list|summari[sz]e|sum up|recap|describe|walk me through|remind me (?!to\b)"
    r"|give me an? (?:\w+ ){0,3}(?:summary|overview|recap|timeline|list))"
    r"|\bdo you (?:know|remember|recall)\b|告诉我|总结|列出|列举|梳理|概括|说说"
)
_TASK = (
    r"\b(?:(?:can|could|would|will|do) you|(?:can|could|should|shall) (?:i|we)|how (?:do|would) (?:i|we)|how to"
    r"|(?:what|how) about (?:a|an|we)|help me|(?:i|we) (?:can|could|should))\b"
    r"|(?:^|[\W请你能以])[帮给替]我|能不能|可不可以|[我你]们?可以|可以.*吗|[该要想]怎么|该不该|该\w{1,3}[啥什]|怎么[办做写]|如何(?!\W*$)|你觉得"
)
_EXPLAIN = (
    r"^\W*(?:please |(?:can|could) you )?(?:explain|define|describe) |^(?:请|帮我|给我)?(?:解释|讲讲|科普|介绍一下)"
)
_PAST_TENSE = (
    r"\b(?:did|was|were|had|happened|(?:have|has) (?:i|we|my|our))\b|之前|以前|曾经?|当时|后来|[^不难经]过(?!敏)"
)
_WHAT_SOMEONE_LIKES = "(?:喜欢|爱|不能?)[吃喝买玩]什么"
# "Tell me the capital of Peru" says nothing of the one who asks.
_POLITE_FRAME = (
    r"\b(?:(?:tell|give|show|teach|write|help) (?:me|us)|to me|i (?:wonder|want to know)|how do i)\b"
    r"|告诉我|[帮给教替]我|我想(?:知道|问)|我国"
)
_SMALL_TALK = """
    ah aha alright amazing and appreciate appreciated awesome bye cheers cool day doing evening excellent fine for good
    goodbye got great haha hahaha have hello help hey hi hmm it k later lol lot makes many morning much nice night no
    nope noted np oh ok okay perfect please problem right s see sense so sorry sounds sure take care thank thanks that
    the there thx understood very welcome well wow yeah yep yes you a all afternoon
    really helpful helps helped works worked again
"""
_SMALL_TALK_WORDS = frozenset(_SMALL_TALK.split())
_GREETINGS = r"how are you(?: today)?|how(?:'s| is) it going|what'?s up|i see|never mind"
_CHINESE_SMALL_TALK = (
    "[你您]好|[早晚]上好|[上中下]午好|[早晚]安|谢谢[你您]?|多谢|感谢|再见|拜拜|明白|知道|收到|没问题"
    "|没事|不客气|辛苦|好的|可以|不错|在吗|非常|[太很真]?[好棒]|是的|[嗯哦噢哈嘿嗨喂啊呀啦了吧呢吗行对]"
)
_COURTESIES = re.compile(f"{_GREETINGS}|{_CHINESE_SMALL_TALK}")
_LONE_TOPICS = frozenset({"day", "evening", "morning", "night", "afternoon", "care", "help", "problem", "sense", "lot"})
_FOLLOW_UP = (
    r"^(?:(?:ok|okay|so|but),? )?(?:and|what about|how about|also|then|or)\b"
    r"|\b(?:it|that|this|them|those|these|there|one|he|she|they|his|her|their|more|else)\b|^why\W*$"
    r"|^(?:那|还有|然后|另外)|呢\W*$|[它他她]|[这那][个些里儿家]"
)
_WORD = re.compile(rf"[{CJK}]|[^\W{CJK}]+")


def cues_of(text: str) -> Cue:
    plain = _plain(text)
    unframed = re.sub(_POLITE_FRAME, " ", plain)
    found = Cue.NONE
    for cue, pattern in _PATTERNS.items():
        if re.search(pattern, unframed if cue is Cue.PERSONAL else plain):
            found |= cue
    if re.search(_EARLIER_TALK, plain):
        found |= Cue.PAST | Cue.TALK
    for sentence in sentences(plain):
        found |= _kind_of_question(sentence)
    return found


def _kind_of_question(sentence: str) -> Cue:
    reports = re.search(_REPORT, sentence)
    if not reports and not re.search(_QUESTION, sentence):
        return Cue.NONE
    wants_work = not reports and re.search(_TASK, sentence)
    if not wants_work and re.search(_PAST_TENSE, sentence):
        return Cue.FACT | Cue.PAST
    if wants_work or re.search(_PATTERNS[Cue.ADVICE], re.sub(_WHAT_SOMEONE_LIKES, " ", sentence)):
        return Cue.NONE
    is_personal = re.search(_PATTERNS[Cue.PERSONAL], re.sub(_POLITE_FRAME, " ", sentence))
    return Cue.FACT | Cue.PAST if is_personal else Cue.FACT


def is_small_talk(text: str) -> bool:
    """Greetings, thanks and assent. A lone "problem" or "morning" may be a search, so it is not."""
    plain = _plain(text)
    return plain not in _LONE_TOPICS and _SMALL_TALK_WORDS.issuperset(_WORD.findall(_COURTESIES.sub(" ", plain)))


def wants_knowledge(text: str) -> bool:
    """A question in the shape of an order: "Explain how tides work"."""
    return re.search(_EXPLAIN, _plain(text)) is not None


def asks(sentence: str) -> bool:
    """Whether it is a question or a request, and not what leads up to one."""
    return re.search(f"{_QUESTION}|{_REPORT}|{_TASK}", _plain(sentence)) is not None


def leans_on_earlier_turns(text: str) -> bool:
    return re.search(_FOLLOW_UP, _plain(text)) is not None


def first_person(name: str, *, possessive: bool) -> str:
    """What people say in place of their own name."""
    if re.match(f"[{CJK}]", name):
        return "我"
    return "my" if possessive else "I"


def _plain(text: str) -> str:
    return for_patterns(text).strip()
