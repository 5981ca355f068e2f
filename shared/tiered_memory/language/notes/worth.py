"""Whether words that the filter likes will mean something later. On text unlike its data it can be sure by chance."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tiered_memory.language.notes import CHANGE, DECISION, FACT, LIMIT, ORDER, tasks
from tiered_memory.language.notes.features import classes_in, without_classes
from tiered_memory.language.notes.topics import is_whole_word, points_outside, topic_words
from tiered_memory.language.terms import fold
from tiered_memory.text.scripts import has_chinese

_WORDS_ALONE = 2
_LIKELY, _SURE = 0.46, 0.9
_LIKELY_OF_A_SCRAP = 0.65
"""Two words are little to go by."""
_LIKELY_OF_NOBODY = 0.5
"""An English fact or limit that names nobody is more often a title or an exercise. Chinese leaves out its subjects."""

# Classes of words, from classes.toml.
_STANDING = ("always", "onwards", "never", "scope")
_HEALTH = ("ailment", "medicine", "diet")
_SIGNS = {
    ORDER: (*_STANDING, "must", "style", "tool"),
    LIMIT: (*_HEALTH, "ceiling", "cannot"),
    CHANGE: ("changed",),
    DECISION: ("chose",),
    FACT: ("i", "we", "kin"),
}
_WEAK_SIGNS = {CHANGE: "now", DECISION: "option"}
"""In English these need a speaker: "we're in Leith now", but not "send it now" or "safety first"."""
_PERSONAL = ("i", "we", "kin", "chose")
_OF_SOMEBODY = (*_PERSONAL, "they", "cannot", "never", "ceiling")
_OF_SOMEBODYS_OWN = ("i", "we", "you", "kin", "onwards", "scope", "ailment", "ceiling")
_NAMING_NOTHING = ("chose", "assent", "next", "work", "praise", "taste", "warmth")

_ALLERGY = re.compile(r"allerg|anaphyla|epi-?pen|过敏")
_LAID_OUT = re.compile(r"^\W*(?:\d+[.)、]\s*$|[#|>])|[:：]\W*$|[{}=]|\*\*")
_OPENS = r"^\W*(?:(?:and|but|so|also|ok(?:ay)?|alright|yes|well|now|then)\b\W*)*"
_ABOUT_ONESELF = re.compile(
    rf"{_OPENS}(?:[^,]{{1,40}}(?:,| -) |\w+ ){{0,2}}(?:i|im|ive|we|my|our|let['’]?s)\b", re.IGNORECASE
)
_INTENDS = re.compile(
    rf"{_OPENS}i(?:['’]ll| will| can(?! only)| could|(?:['’]m| am) (?:going|ready|about) to)\b(?!['’])", re.IGNORECASE
)
_STILL_OPEN = re.compile(
    rf"{_OPENS}(?:once|as soon as|maybe|perhaps)\b"
    r"|\b(?:need|have|has|yet|got) to (?:decide|choose|pick|agree|settle|finali[sz]e|(?:lock|pin|nail) down)\b",
    re.IGNORECASE,
)
_SAYS_ONLY_THAT = re.compile(r"\b(?:locked(?: in)?|finali[sz]ed|settled)\W*$|^\W*confirm\b", re.IGNORECASE)
"""It tells that something is settled, and not how."""
_SUGGESTS = re.compile(r"\b(?:maybe|perhaps|(?:would|will|might) be (?:more|better))\b", re.IGNORECASE)


class Note(NamedTuple):
    text: str
    kind: str
    """One of `KINDS`."""
    chance: float
    core: str = ""
    """What of the text is lasting, where it is kept with a question or with idle sentences."""


def may_last(note: Note, *, alone: bool, in_a_brief: bool) -> bool:
    """`alone` is for what is cut from a longer text, and `in_a_brief` if that text asks for a piece of work."""
    if _LAID_OUT.search(note.text) or _words_named(note) < (_WORDS_ALONE if alone else 1):
        return False
    if note.kind == DECISION and _SAYS_ONLY_THAT.search(note.text):
        return False
    classes = classes_in(note.text)
    if _is_unsettled(note, classes) or _is_for_one_task(note, classes, in_a_brief=in_a_brief):
        return False
    if note.kind in (FACT, LIMIT) and classes.isdisjoint(_OF_SOMEBODY) and not has_chinese(note.text):
        return not alone and note.chance >= _LIKELY_OF_NOBODY and not tasks.is_a_question(note.text)
    if not _has_a_sign(note, classes):
        return not alone and note.chance >= (_LIKELY if _words_named(note) > _WORDS_ALONE else _LIKELY_OF_A_SCRAP)
    return not alone or _stands_alone(note, classes)


def only_wonders(said: Sequence[str]) -> bool:
    """A question about nobody, with its afterthoughts: "Why do cakes sink? They always do"."""
    if not said or not tasks.opens_by_asking(said[0]) or tasks.is_a_request(said[0]):
        return False
    return classes_in(" ".join(said)).isdisjoint(_OF_SOMEBODYS_OWN)


def named_in(text: str) -> frozenset[str]:
    """Its topic words, without those that any talk about work has. "The plan is confirmed" names nothing."""
    return frozenset(filter(is_whole_word, topic_words(without_classes(text, _NAMING_NOTHING))))


def has_a_word_of_change(text: str) -> bool:
    return "changed" in classes_in(text)


def is_about_health(text: str) -> bool:
    return not classes_in(text).isdisjoint(_HEALTH)


def is_about_treatment(text: str) -> bool:
    return "medicine" in classes_in(text)


def names_an_allergy(text: str) -> bool:
    return _ALLERGY.search(fold(text)) is not None


def _words_named(note: Note) -> int:
    """A change may lean on earlier words, as "scrap that plan" does, since it is sent with them."""
    return sum(map(is_whole_word, topic_words(note.text))) if note.kind == CHANGE else len(named_in(note.text))


def _has_a_sign(note: Note, classes: frozenset[str]) -> bool:
    has_a_speaker = not classes.isdisjoint(_PERSONAL) or has_chinese(note.text)
    return not classes.isdisjoint(_SIGNS[note.kind]) or (has_a_speaker and _WEAK_SIGNS.get(note.kind) in classes)


def _is_unsettled(note: Note, classes: frozenset[str]) -> bool:
    """A choice that is still to be made, a change that waits for something, or an order that is only an idea."""
    if note.kind == ORDER:
        return classes.isdisjoint(_STANDING) and bool(_SUGGESTS.search(note.text) or _INTENDS.match(note.text))
    return note.kind in (DECISION, CHANGE) and bool(_STILL_OPEN.search(note.text))


def _is_for_one_task(note: Note, classes: frozenset[str], *, in_a_brief: bool) -> bool:
    """What is asked of one piece of work, or for the moment, binds nothing later. Who it is for may still matter."""
    if "onwards" in classes:
        return False
    asks = tasks.is_a_question(note.text)
    # "Why does it always jam?" is no order, and "Can you always use metric?" is one.
    outlasts_the_task = not classes.isdisjoint(_STANDING) and (not asks or "you" in classes)
    names_a_limit = note.kind == LIMIT and not classes.isdisjoint(_SIGNS[LIMIT])
    if (asks or "material" in classes) and not (outlasts_the_task or names_a_limit) and note.chance < _SURE:
        return True
    if tasks.is_for_every_time(note.text):
        return False
    if note.kind == ORDER and ((in_a_brief and "scope" not in classes) or (asks and not tasks.is_a_request(note.text))):
        return True
    guards_health = note.kind == LIMIT and not classes.isdisjoint(_HEALTH)
    return note.kind not in (DECISION, CHANGE) and not guards_health and tasks.is_one_off(note.text)


def _stands_alone(note: Note, classes: frozenset[str]) -> bool:
    """An order must say that it stands. The rest must be about the speaker or a dependant's health, and no mood."""
    if note.kind == ORDER:
        return not classes.isdisjoint(_STANDING) and not _INTENDS.match(note.text)
    if note.kind == FACT and (_INTENDS.match(note.text) or points_outside(note.text)):
        return False
    if note.kind == LIMIT and not classes.isdisjoint(_HEALTH) and not classes.isdisjoint(("kin", "they")):
        return True
    if has_chinese(note.text):
        return not classes.isdisjoint(_PERSONAL)
    is_a_mood = "fleeting" in classes and classes.isdisjoint(_HEALTH)
    return bool(_ABOUT_ONESELF.match(note.text)) and not is_a_mood
