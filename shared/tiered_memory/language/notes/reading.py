"""Which words of a message are worth a note. The filter judges sentences; this sets its bar and cuts the note."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from tiered_memory.language.chinese import simplified
from tiered_memory.language.notes import CHANGE, DECISION, FACT, KINDS, LIMIT, ORDER, tasks
from tiered_memory.language.notes.features import classes_in
from tiered_memory.language.notes.topics import is_whole_word, points_back, topic_words
from tiered_memory.language.rules.clauses import LONGEST_SENTENCE, opening, own_words, without_markup
from tiered_memory.language.rules.grammar import languages_of
from tiered_memory.text.scripts import HAN
from tiered_memory.text.sentences import sentences
from tiered_memory.text.tokens import estimate_tokens, one_line

Filter = Callable[[str], Mapping[str, float]]

# The log-odds that a sentence of a short message must reach. A missed limit or change costs the most.
_BARS = {ORDER: -0.4, LIMIT: -0.9, CHANGE: -0.7, DECISION: -0.7, FACT: 0.2}
_SHORT_MESSAGE, _SHORT_CHINESE_MESSAGE = 40, 64  # tokens, for about thirty words
_FEW_SENTENCES = 2
_CHINESE = re.compile(f"[{HAN}]")
_BAR_OF_PROSE, _BAR_A_DOUBLING = 1.7, 0.4
"""The longer a message, the likelier that it is a brief for one task, or pasted."""
_HIGHEST_BAR = 3.5
_WORDS_ALONE = 2
_LIKELY, _SURE = 0.65, 0.9
_LIKELY_OF_NOBODY = 0.75
"""An English fact or limit that names nobody is more often a title or an exercise. Chinese leaves out its subjects."""
# Classes of words. On text unlike its training data the filter can be fairly sure for no good reason, so a note
# needs a sign of its kind.
_STANDING = ("always", "onwards", "never", "scope")
_SIGNS = {
    ORDER: (*_STANDING, "must", "style", "tool"),
    LIMIT: ("ailment", "medicine", "diet", "ceiling", "cannot"),
    CHANGE: ("changed", "now"),
    DECISION: ("chose", "option"),
    FACT: ("i", "we", "kin"),
}
_PERSONAL = ("i", "we", "kin", "chose")
_OF_SOMEBODY = (*_PERSONAL, "they", "cannot", "never", "ceiling")
_SENTENCES_AT_EACH_END = 6
_LONGEST_LEAD_IN = 40  # tokens
_ASKS = re.compile(r"(?:[?？]|吗)\W*$")
_OPENS_A_QUESTION = re.compile(
    r"(?:what'?s?|why|how|which|who|is|are|does|(?:do|can|should) (?:i|u|you|we))\b[^.!?]*$|为什么|怎么", re.IGNORECASE
)
_LAID_OUT = re.compile(r"^\W*(?:\d+[.)、]\s*$|[#|>])|[:：]\W*$|[{}=]|\*\*")


class Note(NamedTuple):
    text: str
    kind: str
    """One of `KINDS`."""
    chance: float


def judged(text: str, score: Filter) -> Note:
    """`text` with its likeliest kind, and the chance that it is of any. What it quotes has no say."""
    chances = score(without_markup(text, languages_of(text)[0]))
    return Note(text, max(KINDS, key=lambda kind: chances.get(kind, 0)), min(sum(chances.values()), 1.0))


def notes_in(text: str, score: Filter, *, among_people: bool = False) -> list[Note]:
    """A short message is one note, and a longer one has a note for each run of lasting sentences.

    `among_people` is for words that were said to another person, and not to the assistant.
    """
    said = _own_sentences(text)
    short_message = _SHORT_CHINESE_MESSAGE if _CHINESE.search(text) else _SHORT_MESSAGE
    length = max(estimate_tokens(text) / short_message, len(said) / _FEW_SENTENCES, 1)
    is_short = length == 1 and not among_people
    bar_of_prose = min(_BAR_OF_PROSE + _BAR_A_DOUBLING * math.log2(length), _HIGHEST_BAR)

    def passes(note: Note) -> bool:
        is_likely = note.chance >= _chance(_BARS[note.kind] if is_short else bar_of_prose)
        return note.chance == 1 or (is_likely and _may_last(note, alone=not is_short))

    found = {place: judged(sentence, score) for place, sentence in enumerate(said) if len(sentence) <= LONGEST_SENTENCE}
    kept = {place: note for place, note in found.items() if passes(note)}
    if not is_short or len(said) < 2:
        return [_joined(said, run, kept) for run in _runs(list(kept))]
    whole = judged(_statement(said), score)
    best = max(filter(passes, [*kept.values(), whole]), key=lambda note: note.chance, default=None)
    return [best._replace(text=whole.text if best.text in whole.text else " ".join(said))] if best else []


def is_a_question(text: str) -> bool:
    """People often leave out the mark."""
    return bool(_ASKS.search(text) or _OPENS_A_QUESTION.match(text))


def _own_sentences(text: str) -> list[str]:
    """As written, without code, quoted speech, jokes and material to be worked on. Of a long text, both ends."""
    text = opening(text)
    language = languages_of(text)[0]
    own = one_line(own_words(without_markup(simplified(text), language), language))
    said = sentences(text)
    if len(said) > 2 * _SENTENCES_AT_EACH_END:
        said = said[:_SENTENCES_AT_EACH_END] + said[-_SENTENCES_AT_EACH_END:]
    return [each for each in said if one_line(without_markup(simplified(each), language)) in own]


def _may_last(note: Note, *, alone: bool) -> bool:
    """Whether it can be read later. What is cut from a longer text must say `alone` whom and what it is about."""
    words = sum(map(is_whole_word, topic_words(note.text)))
    if _LAID_OUT.search(note.text) or words < (_WORDS_ALONE if alone else 1):
        return False
    classes = classes_in(note.text)
    if _is_for_one_task(note, classes):
        return False
    if note.kind in (FACT, LIMIT) and classes.isdisjoint(_OF_SOMEBODY) and not _CHINESE.search(note.text):
        return not alone and note.chance >= _LIKELY_OF_NOBODY and not is_a_question(note.text)
    is_standing = not classes.isdisjoint(_STANDING)
    asks = is_a_question(note.text)
    # "Why does it always jam?" is no order, and "Can you always use metric?" is one.
    outlasts_the_task = "onwards" in classes or (is_standing and (not asks or "you" in classes))
    if (asks or "material" in classes) and not outlasts_the_task and note.kind != LIMIT and note.chance < _SURE:
        return False
    has_a_sign = not classes.isdisjoint(_SIGNS[note.kind])
    if alone:
        return has_a_sign and (is_standing if note.kind == ORDER else not classes.isdisjoint(_PERSONAL))
    return has_a_sign or note.chance >= _LIKELY


def _is_for_one_task(note: Note, classes: frozenset[str]) -> bool:
    """What is asked of one piece of work, or for the moment, binds nothing later. Who it is for may still matter."""
    if "onwards" in classes or tasks.is_for_every_time(note.text):
        return False
    if note.kind == ORDER and is_a_question(note.text) and not tasks.is_a_request(note.text):
        return True
    is_about_health = note.kind == LIMIT and not classes.isdisjoint(("ailment", "medicine", "diet"))
    return note.kind not in (DECISION, CHANGE) and not is_about_health and tasks.is_one_off(note.text)


def _statement(said: Sequence[str]) -> str:
    """Without the question that follows it."""
    return " ".join(said[:-1] if _ASKS.search(said[-1]) else said)


def _runs(places: Sequence[int]) -> Iterator[range]:
    for start in (place for place in places if place - 1 not in places):
        end = start + 1
        while end in places:
            end += 1
        yield range(start, end)


def _joined(said: Sequence[str], run: range, kept: Mapping[int, Note]) -> Note:
    """Words that point back, as in "Keep her away from it", bring the sentence before."""
    start = run.start
    if start and points_back(said[start]) and estimate_tokens(said[start - 1]) <= _LONGEST_LEAD_IN:
        start -= 1
    best = max((kept[place] for place in run), key=lambda note: note.chance)
    return best._replace(text=" ".join(said[start : run.stop]))


def _chance(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))
