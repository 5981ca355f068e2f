"""Words that hint at a change, too vaguely for a rule to act. The patterns are in each language's news.toml.

"We've moved! Now at 3 Mill Lane" replaces nothing, and shares no word with "Lives in Leeds". But the model must not be
sent that fact alone.
"""

import re
from dataclasses import dataclass

from tiered_memory.language.chinese import simplified
from tiered_memory.language.notes.topics import is_whole_word, topic_words
from tiered_memory.language.rules.clauses import normalised, opening, own_words, without_markup
from tiered_memory.language.rules.grammar import languages_of
from tiered_memory.text.tokens import estimate_tokens, one_line

_SHORT = 40  # tokens
_CLAUSE_END = re.compile(r"[,.;!，。；！]")


@dataclass(frozen=True)
class News:
    text: str
    keys: frozenset[str]
    called_off: frozenset[str]
    """The words by which it names something that it cancels."""
    is_sure: bool
    """It cancels something, whether or not that is known."""

    def calls_off(self, order: str) -> bool:
        return 2 * len(self.called_off & topic_words(order)) >= len(self.called_off) > 0


def news_in(text: str) -> News | None:
    """Only a short message is taken, and whole, since the new value may be in its next sentence."""
    if estimate_tokens(text) > _SHORT:
        return None
    rules = languages_of(text)[0]
    plain = normalised(simplified(text), rules)
    calls_off = rules.part("calls_off")
    named = " ".join(calls_off.sub(" ", clause) for clause in _CLAUSE_END.split(plain) if calls_off.search(clause))
    called_off = _whole_words(named)
    is_sure = bool(called_off and rules.part("cancels").search(plain))
    news = News(one_line(text), keys_with_news(text), called_off, is_sure)
    if not (news.keys or news.called_off):
        return None
    is_a_question = rules.part("question_end").search(plain) and not rules.part("request").search(plain)
    is_quoted = own_words(without_markup(plain, rules), rules).split() != plain.split()
    return None if is_a_question or is_quoted or rules.part("unreal").search(plain) else news


def keys_with_news(text: str) -> frozenset[str]:
    found: set[str] = set()
    for rules in languages_of(text):
        plain = normalised(simplified(opening(text)), rules)
        for keys, pattern in rules.grammar["news"].items():
            if rules.regex(pattern).search(plain):
                found.update(keys.split())
    return frozenset(found)


def _whole_words(text: str) -> frozenset[str]:
    return frozenset(filter(is_whole_word, topic_words(text)))
