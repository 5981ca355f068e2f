"""Short answers, which mean something only beside what the assistant asked or offered."""

import re

from tiered_memory.language.cues import is_small_talk
from tiered_memory.language.notes import CHANGE, DECISION, FACT, ORDER
from tiered_memory.language.notes.features import classes_in
from tiered_memory.language.notes.reading import Filter, judged
from tiered_memory.language.notes.topics import points_outside, topic_words, word_count
from tiered_memory.language.notes.worth import Note, named_in
from tiered_memory.language.terms import fold
from tiered_memory.text.sentences import sentences
from tiered_memory.text.tokens import cut_end, estimate_tokens, one_line

_SHORT, _BARE = 32, 9  # tokens
_QUOTE_TOKENS, _OPTION_TOKENS, _MOST_OPTIONS = 60, 14, 6
_FEW_WORDS = 3
_LIKELY = 0.7
_LEANING = 0.2

_ASKS = re.compile(r"[?？]|[吗呢]\W*$|^(?:what|why|how|which|who|where|when|can|could|is|are|do|does)\b|什么|怎么")
_NO_ANSWER = re.compile(
    r"^\W*(?:thanks?|thx|ta|hi|hello|hey|bye|ok(?:ay)?|hmm+|lol|not sure|no idea|dunno|i don'?t know|never ?mind|"
    r"谢谢|你好|再见|好的?|不知道|不清楚|不确定|随便|哈+)\W*$|\b(?:thanks|thank you)\b"
)
_PICKS = re.compile(
    r"^(?:\W*(?:ok(?:ay)?|yes|yeah|yep|hmm|let'?s|go|going|with|do|take|i'?ll|the|then|嗯|好|行|那|就|选|要|用|按|还是))*\W*"
    r"(?:(?:first|second|third|fourth|last|latter|former|middle|cheaper|1st|2nd|3rd)(?: one| option)?"
    r"|(?:option|plan|number|方案) ?[a-e1-6一二三四]|[a-e1-6]|第[一二三四1-6][个种款套家]?|[前后]者|最后[一那]个)"
    r"(?: please| pls| then| it is|吧|好了)?\W*$"
)
_NAMES_A_PLACE = re.compile(
    r"\b(?:the (?:first|second|third|last|middle) (?:one|option)|the (?:latter|former)|option [a-e1-6])\b"
    r"|(?:第[一二三四]|(?:中间|最后)[一那]+)[个种款套家]|[前后]者|方案[a-e一二三四]|(?<![a-z])[a-e](?:吧|好了)"
)
_TAKES_IT = re.compile(
    r"\b(?:(?:go(?:ing)? with|let'?s (?:do|use|have)|(?:i|we)'?ll (?:do|take|have|use)) (?:that|it|yours)"
    r"|that'?s the (?:one|plan)|(?:ok(?:ay)?|yes|yeah|fine),? that one|that one then|do that then)\b"
    r"|就(?:它|[这那]么[办定]|[按照用选][这那你]|[这那]个(?:了|吧))|听你的"
)
_FINDS_FAULT = re.compile(
    r"\b(?:explain|expand|rewrite|more (?:about|on)|wrong|too|later|maybe)\b|展开|解释|详细|不对|太"
)
_ABOUT_THE_USER = re.compile(
    r"\b(?:are you|do you (?:still )?(?:have|use|own|live|work|eat|drink|take|drive|rent|run|speak))\b"
    r"|\b(?:is|are|does|what'?s) your\b|\bany (?:\w+ )?(?:restriction|condition)|allerg|intoleran"
    r"|[你您](?:家|们)?.{0,3}(?:是|有|在|用|住|对|吃|平时)|过敏|忌口"
)
_ASKS_OF_A_CHANGE = re.compile(
    r"\b(?:did|have) you (?:just )?(?:changed?|moved?|switch(?:ed)?|quit|g[eo]t a new)\b|[换搬转]\w{0,4}了[吗？]"
)
_OFFER_OR_COURTESY = re.compile(
    r"\b(?:want|like (?:me|to|a|an|some|more)|need|ready|sure|interested|think|feel\w*|mean|else|questions?|how are|"
    r"tried|see|looking|okay|ok|thoughts|mind|today)\b|需要|要不要|想|觉得|感觉|还有|其他|问题|试过|意思|今天"
)
_ABOUT_THE_TALK = re.compile(
    r"\b(?:(?:start|begin) (?:with|by|on)|(?:proceed|continue) to|move on|go (?:on|over|through)|draft|outline|explain|"
    r"elaborate|discuss|explore|tackle|dive|delve|focus on|work on|next (?:step|one|question)|ready (?:to|for))\b"
    r"|继续[讲说写]|先[讲聊看]|从哪.{0,3}开始"
)
_INVITES_A_CHOICE = re.compile(
    r"\b(?:which|options?|choices?|choose|pick|prefer|either|alternatives?|recommend)\b|[哪选]|方案|还是|推荐"
)
_ALTERNATIVES = re.compile(r"\b(?:or|either|options?|while|whereas)\b|[,;，；、]|还是|或|\n")
_EITHER = re.compile(r"\bor\b|还是")
_OPTION = re.compile(r"^\W*(?:option |方案)?(?:\d|[a-e一二三四])[.):：、].*|^\s*[-*•] .*", re.IGNORECASE | re.MULTILINE)


def may_answer(text: str) -> bool:
    """Whether it is worth looking at the turn before."""
    plain = fold(text).strip()
    return bool(plain) and estimate_tokens(text) <= _SHORT and not (_ASKS.search(plain) or _NO_ANSWER.search(plain))


def answer_to(asked: str, text: str, note: Note | None, score: Filter) -> Note | None:
    """The note that `text` makes together with the assistant's turn. `note` is what it made alone."""
    # To say what the assistant should do or tell next decides nothing that lasts.
    question = _last_question(asked)
    if _ABOUT_THE_TALK.search(fold(question)) or is_small_talk(asked):
        return None
    text = one_line(text)
    is_left_open = bool(question) and asked.rstrip().endswith(question)
    only_answers = is_left_open and estimate_tokens(text) <= _BARE
    found = note if note and (only_answers or _needs_the_question(note, was_asked=bool(question))) else None
    if note is None:
        found = _bare_answer(asked, text, score)
    return found and found._replace(text=f'{found.text} (after "{_quote(asked, text)}")')


def _needs_the_question(note: Note, *, was_asked: bool) -> bool:
    """A full sentence may open with "she" or "that" and still have nothing to do with the turn before."""
    is_brief = word_count(topic_words(note.text)) <= _FEW_WORDS
    takes_an_offer = any(each.search(fold(note.text)) for each in (_NAMES_A_PLACE, _TAKES_IT))
    leans = takes_an_offer or (points_outside(note.text) and (is_brief or was_asked))
    return (is_brief or leans) if note.kind == DECISION else leans and (is_brief or note.kind == CHANGE)


def _bare_answer(asked: str, text: str, score: Filter) -> Note | None:
    lists_options = 1 < len(_OPTION.findall(asked)) <= _MOST_OPTIONS
    has_alternatives = estimate_tokens(asked) <= _QUOTE_TOKENS and _ALTERNATIVES.search(fold(asked))
    offers_a_choice = lists_options or has_alternatives
    # A lone letter or digit is more often a move in a quiz or a game.
    if offers_a_choice and _PICKS.match(fold(text)) and (len(text) > 2 or _last_question(asked)):
        return Note(text, DECISION, _LIKELY)
    if (offers_a_choice and _NAMES_A_PLACE.search(fold(text))) or _TAKES_IT.search(fold(text)):
        return None if _FINDS_FAULT.search(fold(text)) else Note(text, DECISION, _LIKELY)
    alone = judged(text, score)
    is_bare = estimate_tokens(text) <= _BARE
    question = fold(_last_question(asked))
    if is_bare and "onwards" in classes_in(question):
        return Note(text, ORDER, _LIKELY)
    if is_bare and _ASKS_OF_A_CHANGE.search(question):
        return Note(text, CHANGE, _LIKELY)
    if is_bare and _ABOUT_THE_USER.search(question) and not _OFFER_OR_COURTESY.search(question):
        return Note(text, FACT, _LIKELY)
    # Most lists are steps or points, and any reply shares a word with them.
    is_a_menu = lists_options and _INVITES_A_CHOICE.search(fold(asked))
    offered = asked if has_alternatives else " ".join(_OPTION.findall(asked)) if is_a_menu else ""
    names_an_option = bool(named_in(text) & named_in(offered))
    names_its_number = any(word.isdigit() for word in topic_words(text) & topic_words(question))
    if (names_an_option or names_its_number) and is_bare and _EITHER.search(question):
        return Note(text, DECISION, _LIKELY)
    least = _LEANING if names_an_option else _LIKELY
    decides = alone.kind in (DECISION, CHANGE) and alone.chance >= least and (names_an_option or points_outside(text))
    return alone._replace(chance=_LIKELY) if decides else None


def _last_question(text: str) -> str:
    """Only one that closes the turn."""
    return next((each for each in reversed(sentences(text)[-2:]) if each.endswith(("?", "？"))), "")


def _quote(asked: str, answer: str) -> str:
    """A short turn whole. Of a longer one the options, or else what the answer takes up and the closing question."""
    if estimate_tokens(asked) <= _QUOTE_TOKENS:
        return one_line(asked)
    options = _OPTION.findall(asked)
    if 1 < len(options) <= _MOST_OPTIONS:
        return " ".join(cut_end(one_line(option), _OPTION_TOKENS, estimate_tokens) for option in options)
    said = sentences(asked)
    words = topic_words(answer)
    taken_up = max(reversed(said), key=lambda sentence: len(words & topic_words(sentence)))
    parts = dict.fromkeys([taken_up, _last_question(asked) or said[-1]])
    return " … ".join(cut_end(part, _QUOTE_TOKENS // len(parts), estimate_tokens) for part in parts)
