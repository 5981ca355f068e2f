"""Which words of a message are worth a note. The filter judges sentences; this sets its bar and cuts the note."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from tiered_memory.language.chinese import simplified
from tiered_memory.language.notes import CHANGE, DECISION, FACT, KINDS, LIMIT, ORDER, tasks
from tiered_memory.language.notes.topics import points_back
from tiered_memory.language.notes.worth import Note, may_last, only_wonders
from tiered_memory.language.rules.clauses import LONGEST_SENTENCE, opening, own_words, without_markup
from tiered_memory.language.rules.grammar import languages_of
from tiered_memory.text.scripts import HAN, has_chinese
from tiered_memory.text.sentences import sentences
from tiered_memory.text.tokens import estimate_tokens, one_line

Filter = Callable[[str], Mapping[str, float]]

# The log-odds that a sentence of a short message must reach. A missed limit or change costs the most.
_BARS = {ORDER: -0.4, LIMIT: -0.5, CHANGE: -0.5, DECISION: -0.5, FACT: -0.2}
_SHORT_MESSAGE, _SHORT_CHINESE_MESSAGE = (40, 4), (64, 4)  # tokens, for about thirty words, and sentences
_TRIES, _CHINESE_TRIES, _FOR_MORE_TRIES = 2, 3, 1.6
"""Each sentence is a try at the bar, so it rises for a short message with more than so many."""
_PAUSE = re.compile(f"(?<=[{HAN}]) (?=[{HAN}])|，")
"""Chinese chat runs sentences together with spaces or commas, and an idle one would drown a lasting one."""
_SHORTEST_CLAUSE, _LIKELY_CLAUSE = 5, 0.6  # characters; chance
_BARS_OF_PROSE = {ORDER: 2.3, LIMIT: 2.0, CHANGE: 2.0, DECISION: 2.6, FACT: 1.0}
"""In a longer text, orders and choices mostly steer the task in hand. What people say of themselves holds anywhere."""
_BAR_A_DOUBLING, _MOST_DOUBLINGS = 0.4, 4.5
"""The longer a message, the likelier that it is a brief for one task, or pasted."""
_SENTENCES_AT_EACH_END = 6
_LONGEST_LEAD_IN = 40  # tokens
_IDLE = 0.25
_FAINT = 1 / 6


def judged(text: str, score: Filter) -> Note:
    """`text` with its likeliest kind, and the chance that it is of any."""
    chances = _chances(text, score)
    return Note(text, max(KINDS, key=lambda kind: chances.get(kind, 0)), min(sum(chances.values()), 1.0))


def notes_in(text: str, score: Filter, *, among_people: bool = False) -> list[Note]:
    """A short message is one note, and a longer one has a note for each run of lasting sentences.

    `among_people` is for words that were said to another person, and not to the assistant.
    """
    said = _own_sentences(text)
    length = _length(text, said)
    is_short = length == 1 and not among_people
    for_length = _BAR_A_DOUBLING * min(math.log2(length), _MOST_DOUBLINGS)
    if is_short and len(said) > (_CHINESE_TRIES if has_chinese(text) else _TRIES):
        for_length = _FOR_MORE_TRIES
    in_a_brief = any(map(tasks.asks_for_a_piece, said))
    bars = _BARS if is_short and not only_wonders(said) else _BARS_OF_PROSE

    def passes(note: Note) -> bool:
        is_likely = note.chance >= _chance(bars[note.kind] + for_length)
        return note.chance == 1 or (is_likely and may_last(note, alone=not is_short, in_a_brief=in_a_brief))

    found = {place: judged(sentence, score) for place, sentence in enumerate(said) if len(sentence) <= LONGEST_SENTENCE}
    kept = {place: note for place, note in found.items() if passes(note)}
    if not (is_short and said):
        return [_joined(said, run, kept) for run in _runs(list(kept))]
    whole = judged(_statement(said), score) if len(said) > 1 else found.get(0, Note(said[0], FACT, 0))
    readings = [*kept.values(), whole, *_by_clause(whole.text, score)]
    best = max(filter(passes, readings), key=lambda note: note.chance, default=None)
    if best is None:
        return []
    core = " ".join(note.text for note in found.values() if note.chance >= _IDLE)
    return [best._replace(text=whole.text if best.text in whole.text else " ".join(said), core=core)]


def faint_change_in(text: str, score: Filter) -> Note | None:
    """A short statement that sounds a little like a change: "bumped the sourdough to ten fifty"."""
    said = _own_sentences(text)
    if not said or _length(text, said) > 1 or tasks.opens_by_asking(said[0]) or tasks.is_one_off(text):
        return None
    statement = _statement(said)
    chance = max((_chances(each, score).get(CHANGE, 0) for each in [statement, *said[1:]] if statement), default=0)
    is_faint = chance >= _FAINT or (statement and tasks.thinks_again(statement))
    return Note(statement, CHANGE, max(chance, _FAINT)) if is_faint else None


def _chances(text: str, score: Filter) -> Mapping[str, float]:
    """What it quotes has no say."""
    return score(without_markup(text, languages_of(text)[0]))


def _length(text: str, said: Sequence[str]) -> float:
    """As a multiple of the longest short message, and at least 1."""
    few_tokens, few_sentences = _SHORT_CHINESE_MESSAGE if has_chinese(text) else _SHORT_MESSAGE
    return max(estimate_tokens(text) / few_tokens, len(said) / few_sentences, 1)


def _own_sentences(text: str) -> list[str]:
    """As written, without code, quoted speech, jokes and material to be worked on. Of a long text, both ends."""
    text = opening(text)
    language = languages_of(text)[0]
    own = one_line(own_words(without_markup(simplified(text), language), language))
    said = sentences(text)
    if len(said) > 2 * _SENTENCES_AT_EACH_END:
        said = said[:_SENTENCES_AT_EACH_END] + said[-_SENTENCES_AT_EACH_END:]
    return [each for each in said if one_line(without_markup(simplified(each), language)) in own]


def _statement(said: Sequence[str]) -> str:
    """Without the question that follows it."""
    return " ".join(said[:-1] if tasks.ends_in_a_question(said[-1]) else said)


def _by_clause(text: str, score: Filter) -> list[Note]:
    """The whole text, as each of its likely clauses reads. Any chat has a clause like a fact."""
    clauses = [each for each in _PAUSE.split(text) if _SHORTEST_CLAUSE <= len(each) < len(text)]
    found = (judged(each, score) for each in clauses)
    return [note._replace(text=text) for note in found if note.chance >= _LIKELY_CLAUSE and note.kind != FACT]


def _runs(places: Sequence[int]) -> Iterator[range]:
    for start in (place for place in places if place - 1 not in places):
        end = start + 1
        while end in places:
            end += 1
        yield range(start, end)


def _joined(said: Sequence[str], run: range, kept: Mapping[int, Note]) -> Note:
    """Words that point back, as in "Keep her away from it", bring the sentence before. A fact has to do without."""
    start = run.start
    leans = kept[start].kind != FACT and points_back(said[start])
    if start and leans and estimate_tokens(said[start - 1]) <= _LONGEST_LEAD_IN:
        start -= 1
    best = max((kept[place] for place in run), key=lambda note: note.chance)
    return best._replace(text=" ".join(said[start : run.stop]))


def _chance(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))
