"""Turns a rule's match into findings."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Literal

from tiered_memory.language import chinese
from tiered_memory.language.dates import Period, find_periods
from tiered_memory.language.rules.grammar import Language, Rule
from tiered_memory.types import Finding

CONFIDENCE = 0.9
UNSURE = 0.5
"""Such a finding never replaces a value unasked."""
LONGEST_KEY_PART = 60
_EDGES = " \t,.;:!-，。；：！、~～"


@dataclass(frozen=True)
class RuleFinding(Finding):
    only_if: Literal["set", "unset"] | None = field(default=None, kw_only=True)
    """Whether its key must already have a value, or must not."""


class Script:
    """Rules read simplified Chinese. This gives what they find the characters that its message was written in."""

    def __init__(self, written: str) -> None:
        self.simplified = chinese.simplified(written)
        self._is_traditional = chinese.is_traditional(written)
        pairs = zip(self.simplified, written, strict=True) if self.simplified != written else ()
        self._written = {ord(new): old for new, old in pairs if new != old}

    def as_written(self, words: str) -> str:
        return words.translate(self._written)

    def write(self, template: str, slots: Mapping[str, str]) -> str:
        template = chinese.traditional(template) if self._is_traditional else template
        return " ".join(template.format_map({name: self.as_written(value) for name, value in slots.items()}).split())


def findings_of(rule: Rule, match: re.Match[str], language: Language, script: Script) -> Iterator[Finding]:
    slots = {name: (value or "").strip(_EDGES) for name, value in match.groupdict().items()}
    slots["clause"] = match.string.strip(_EDGES)
    slots.setdefault("value", slots["clause"])
    slots.setdefault("period", "")
    for value in filter(None, _values(rule, slots["value"] or slots.get("other", ""), language)):
        if not (rule.reject and language.regex(rule.reject).search(value)):
            yield _finding(rule, {**slots, "value": value}, language, script)
        elif rule.kind == "preference":
            return  # "I love you, bot" is no list


def dated(finding: Finding, rule: Rule, text: str, at: datetime) -> Finding | None:
    """`finding` with the date that `text` gives it, or None if the rule needs a date and there is none."""
    past = rule.when == "past"
    periods = find_periods(text, at, prefer="past" if past else "future")
    period = next((period for period in periods if (period.start <= at if past else period.end > at)), None)
    if period is None:
        return finding if rule.when == "open" else None
    finding = replace(finding, text=f"{finding.text} ({_label(period)})")
    if past:
        # Noon keeps the date the same when it is shown in another zone.
        return replace(finding, at=min(period.start + timedelta(hours=12), at))
    return replace(finding, metadata={**finding.metadata, "due": period.start.isoformat()})


def key_part(words: str) -> str:
    return re.sub(r"[^\w+#.]+", "_", words.casefold()).strip("_.")[:LONGEST_KEY_PART]


def _values(rule: Rule, value: str, language: Language) -> list[str]:
    if rule.only:
        return [match[0] for match in language.regex(rule.only).finditer(value)]
    if not rule.each:
        return [value]
    if rule.kind == "preference" and language.part("phrase").search(value):
        return [value]  # "hot and humid weather" is one thing, not a list
    return [member.strip(_EDGES) for member in language.part("list_break").split(value)]


def _finding(rule: Rule, slots: Mapping[str, str], language: Language, script: Script) -> Finding:
    names = {name: language.canonical.get(value.lower(), value) for name, value in slots.items()}
    text = script.write(
        rule.text, {**slots, **{name.upper(): value.replace("_", " ") for name, value in names.items()}}
    )
    parts = [script.write(part, slots) for part in rule.relation]
    return RuleFinding(
        text[:1].upper() + text[1:],
        key=rule.key and rule.key.format_map({name: key_part(value) for name, value in names.items()}),
        kind=rule.kind,
        value=script.write(rule.value, slots) if isinstance(rule.value, str) else rule.value,
        confidence=UNSURE if rule.unsure else CONFIDENCE,
        only_if=rule.only_if,
        pinned=rule.pinned,
        announces_change=rule.changes,
        ends=rule.ends,
        metadata=dict(zip(("subject", "predicate", "object"), parts, strict=False)),
    )


def _label(period: Period) -> str:
    first, last = period.start.date(), (period.end - timedelta(days=1)).date()
    if period.grain in ("month", "year"):
        return first.isoformat()[: 7 if period.grain == "month" else 4]
    return first.isoformat() if first == last else f"{first} – {last}"
