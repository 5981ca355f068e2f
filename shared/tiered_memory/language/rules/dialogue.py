"""What a message does in a conversation: assert, correct, insist, or start a role-play."""

from __future__ import annotations

from dataclasses import dataclass

from tiered_memory.language.chinese import simplified
from tiered_memory.language.rules.clauses import opening, own_words, sentences, statements, without_markup
from tiered_memory.language.rules.grammar import Language, languages_of

# A correction opens its message, and is short.
_LONGEST_CORRECTION = 300


@dataclass(frozen=True, kw_only=True)
class Assertion:
    """A clause that its writer states. Chinese is in simplified characters."""

    text: str
    negated: bool
    about_another: bool


@dataclass(frozen=True)
class Correction:
    """From "No, I meant Graz, not Linz". Either part is empty if the user did not give it."""

    right: str = ""
    wrong: str = ""


def assertions(text: str) -> list[Assertion]:
    rules, text = _read(text)
    return [
        Assertion(
            text=clause.text,
            negated=is_negated(clause.text),
            about_another=bool(rules.part("third_party").search(clause.text)),
        )
        for sentence in sentences(own_words(without_markup(text, rules), rules), rules)
        if not rules.part("unreal").search(sentence)
        for clause in statements(sentence, rules)
        if not rules.part("doubt").search(clause.before + clause.text)
    ]


def correction(text: str) -> Correction | None:
    original = opening(text).strip()[:_LONGEST_CORRECTION]
    rules, text = _read(original)
    if not (match := rules.part("correction").match(text)):
        return None
    start = max(match.start(name) for name in match.groupdict())
    first_sentence = rules.part("sentence_break").split(text[start:])[0] if start >= 0 else ""
    if not (parts := rules.part("replacement").match(first_sentence)):
        return Correction()
    written = {name: original[start:][slice(*parts.span(name))].strip() for name in parts.groupdict()}
    return Correction(written["value"], written["wrong"] or written.get("old", ""))


def insists(text: str) -> bool:
    """The user says that they have said this before."""
    rules, text = _read(text)
    return bool(rules.part("insistence").search(text))


def role_play(text: str) -> bool | None:
    """True if the message starts a role-play, False if it ends one, and None if it does neither."""
    rules, text = _read(text)
    if rules.part("role_play_end").search(text):
        return False
    return True if rules.part("role_play_start").search(text) else None


def is_negated(text: str) -> bool:
    rules, text = _read(text)
    return bool(rules.part("negation").search(text))


def canonical(word: str) -> str:
    """The name that keys use for a word of any language: "mum" and 妈妈 are "mother"."""
    rules, word = _read(word)
    return rules.canonical.get(word.lower(), word)


def is_household(word: str) -> bool:
    rules, word = _read(word)
    return bool(rules.regex("<relative>|<animal>").fullmatch(word))


def affirmed(text: str) -> str:
    """`text` without its plain negations."""
    rules, text = _read(text)
    return rules.part("plain_negation").sub("", text)


def in_first_person(note: str) -> str:
    """Lets the rules read a note such as "Lives in Porto"."""
    rules, note = _read(note)
    for pattern, result in rules.grammar["first_person"]:
        note = rules.regex(pattern).sub(result, note)
    return note


def single_valued_claim(note: str) -> tuple[str, str, str] | None:
    """Subject, predicate and object of a note such as "Maria lives in Rome", which excludes any other object."""
    rules, note = _read(note)
    match = rules.part("single_valued").fullmatch(note)
    return match and (match["subject"].casefold(), match["predicate"].casefold(), match["object"])


def topic_of(key: str) -> str:
    return key.partition(":")[0]


def built_in_topics(text: str) -> frozenset[str]:
    return frozenset(topic_of(rule.key) for rule in _read(text)[0].rules if rule.key)


def _read(text: str) -> tuple[Language, str]:
    text = opening(text)
    rules = languages_of(text)[0]
    return rules, simplified(text)
