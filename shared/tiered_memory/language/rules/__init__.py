"""Learns from one message by rules, with no model. The rules are the TOML files beside this module."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from tiered_memory.language.notes.topics import topic_words, word_count
from tiered_memory.language.rules.clauses import Clause, opening, own_words, sentences, statements, without_markup
from tiered_memory.language.rules.findings import RuleFinding, Script, dated, findings_of
from tiered_memory.language.rules.grammar import Language, Rule, languages_of
from tiered_memory.types import Finding

__all__ = ["extract"]

_LONGEST_TIME_PHRASE = 25
_BUDGET = re.compile("budget|[预預]算", re.IGNORECASE)
_NAMES_SOMETHING = 2  # words


def extract(text: str, *, at: datetime) -> list[Finding]:
    """What the writer of `text` plainly states about themselves. `at` is when, in their own time zone."""
    text = opening(text)
    found: dict[str, Finding] = {}
    for finding in (finding for rules in languages_of(text) for finding in _read(text, rules, at)):
        if finding.key == "name" and "name" in found and finding.value != found["name"].value:
            finding = replace(finding, key="nickname")
        if isinstance(finding, RuleFinding) and _may_have_a_purpose(finding, text):
            finding = replace(finding, only_if="unset")
        if not (finding.ends and finding.key in found):  # "I live in Graz, I don't live in Porto"
            found[finding.key or f"{finding.kind} {finding.text}"] = finding
    return list(found.values())


def _may_have_a_purpose(finding: RuleFinding, text: str) -> bool:
    """ "Need a gift for Tom. My budget is £50" says nothing of the budget for the kitchen."""
    is_a_bare_budget = finding.key == "budget" and not (finding.only_if or finding.announces_change)
    return is_a_bare_budget and word_count(topic_words(_BUDGET.split(text)[0])) >= _NAMES_SOMETHING


def _read(text: str, rules: Language, at: datetime) -> list[Finding]:
    script = Script(text)
    if not rules.is_cued(script.simplified):
        return []
    prose = without_markup(script.simplified, rules)

    def findings_in(part: str) -> list[Finding]:
        return [found for sentence in sentences(part, rules) for found in _read_sentence(sentence, rules, script, at)]

    # Telling the writer's own words from the rest is slow, so it is done only when something was found.
    found = findings_in(prose)
    own = own_words(prose, rules) if found else prose
    return found if own == prose else findings_in(own)


def _read_sentence(sentence: str, rules: Language, script: Script, at: datetime) -> list[Finding]:
    if not rules.is_cued(sentence):
        return []
    stated = [each for clause in statements(sentence, rules) for each in _apply("clause", clause, rules, script, at)]
    whole = _apply("sentence", Clause(sentence, ""), rules, script, at)[:1]
    if not (stated or whole) or rules.part("unreal").search(sentence):
        return []
    if whole and whole[0].pinned and stated:  # "Remember that I am vegan" pins the diet, not a note about it
        stated, whole = [replace(finding, pinned=not finding.ends) for finding in stated], []
    elif whole:
        stated = [finding for finding in stated if finding.kind in ("fact", "relation")]
    if rules.part("change").search(sentence):
        return [replace(finding, announces_change=True) for finding in stated + whole]
    return stated + whole


def _apply(scope: str, clause: Clause, rules: Language, script: Script, at: datetime) -> list[Finding]:
    """The first rule to speak of a key wins, and dated rules apply only if nothing else did."""
    found: dict[str, Finding] = {}
    cued = [rule for rule in rules.cued(clause.text) if rule.scope == scope]
    for rule in sorted(cued, key=lambda rule: rule.when is not None):
        if rule.when and any(not finding.ends and finding.kind != "relation" for finding in found.values()):
            break
        if clause.is_anothers and (rule.key or "").startswith("budget"):
            continue  # the only rules that need no subject
        if rule.key == "budget" and any(key.startswith("budget:") for key in found):
            continue  # the sum has a purpose
        for finding in _matches(rule, clause, rules, script):
            result = dated(finding, rule, _with_time_phrase(clause), at) if rule.when else finding
            if result:
                found.setdefault(result.key or f"{result.kind} {result.ends}", result)
    return list(found.values())


def _matches(rule: Rule, clause: Clause, rules: Language, script: Script) -> Iterator[Finding]:
    for pattern in rule.patterns:
        if not rules.may_match(pattern, clause.text):
            continue
        for match in rules.regex(pattern).finditer(clause.text):
            if _is_stated(match, clause, rules):
                yield from findings_of(rule, match, rules, script)


def _is_stated(match: re.Match[str], clause: Clause, rules: Language) -> bool:
    """A sentence inside a clause ("the test expects I live in Rome") counts only after words known to be harmless."""
    lead = clause.text[: match.start()]
    is_embedded = bool(lead and rules.part("own_subject").match(match[0]))
    if is_embedded and not rules.part("harmless_lead").search(lead):
        return False
    return not rules.part("doubt").search(clause.before + lead)


def _with_time_phrase(clause: Clause) -> str:
    """The date may stand before the clause: "Yesterday, I ran a marathon"."""
    return f"{clause.text}, {clause.before}" if len(clause.before) <= _LONGEST_TIME_PHRASE else clause.text
