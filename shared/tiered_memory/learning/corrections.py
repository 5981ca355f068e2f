"""Acts on "No, I meant…": the wrong memory is rejected, and the wrong turn is demoted in recall."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from tiered_memory.language.dates import find_periods
from tiered_memory.language.rules import dialogue, extract
from tiered_memory.language.rules.dialogue import Correction, topic_of
from tiered_memory.learning.recorder import Recorder
from tiered_memory.long_term import ledger
from tiered_memory.long_term.demotion import demote
from tiered_memory.storage import memories
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.types import Finding


@dataclass(frozen=True)
class Amendment:
    """What a correction does to the user's turn before it. `answers` are the replies to that turn."""

    turn: StoredMessage
    answers: Sequence[StoredMessage]
    wrong: Sequence[Finding] = ()
    right: Sequence[Finding] = ()
    misspoke: bool = False


def amended(
    said: str, at: datetime, correction: Correction, stated: Sequence[Finding]
) -> tuple[list[Finding], list[Finding]]:
    """The findings of `said` that were wrong, and those that replace them. `stated` are the correction's own."""
    before = extract(said, at=at)
    if stated:
        topics = {_topic(finding) for finding in stated}
        wrong = [each for each in before if _topic(each) in topics and each.text not in {new.text for new in stated}]
        # Of "peanuts and eggs", a correction does not say which was wrong, unless it takes one back by name.
        taken_back = [each for each in wrong if any(new.ends and new.key == each.key for new in stated)]
        return (taken_back or (wrong if len(wrong) == len({_topic(each) for each in wrong}) else [])), []
    slip = correction.wrong or _only_value(said, at, before, correction.right)
    if not (slip and correction.right):
        return [], []
    after = extract(re.sub(re.escape(slip), lambda _: correction.right, said, flags=re.IGNORECASE), at=at)
    right = [each for each in after if each not in before]
    return ([each for each in before if each not in after], right) if right else ([], [])


def amend(recorder: Recorder, source: StoredMessage, amendment: Amendment) -> None:
    store, write, turn = recorder.scope.store, recorder.write, amendment.turn
    wrong = [recorder.attributed(turn, finding) for finding in amendment.wrong]
    for memory in memories.resting_on(write, [turn.source]) if wrong else ():
        is_wrong = any(memory.key == each.key and (each.key or memory.text == each.text) for each in wrong)
        if not is_wrong or turn.source not in memory.said_in or memory.status == "rejected":
            continue
        if others := [each for each in memory.statements if each.source != turn.source]:
            ledger.relink(store, write, replace(memory, statements=others))
            ledger.rechain(store, write, memory.chain)
        else:
            ledger.reject(store, write, memory)
        write.audit("correct", [memory.id])
    for finding in amendment.right:
        recorder.record(source, replace(finding, announces_change=True), quotes=[turn.source])
    demoted = [*amendment.answers, *([turn] if wrong or amendment.misspoke else [])]
    demote(store, write, [each.source for each in demoted])


def _topic(finding: Finding) -> str:
    return topic_of(finding.key or finding.kind)


def _only_value(said: str, at: datetime, found: Sequence[Finding], right: str) -> str:
    """The words that `right` replaces, if there can be no doubt.

    After "I'm allergic to peanuts, suggest a snack", "No, I meant salty snacks" is not about the allergy.
    """
    if find_periods(right, at) and len(periods := find_periods(said, at)) == 1:
        return said[slice(*periods[0].span)]
    values = [each.value for each in found if isinstance(each.value, str) and each.value in said]
    if re.search(r"\d", right):
        values = [value for value in values if re.search(r"\d", value)]
    elif len(dialogue.assertions(said)) != len(found) or re.search("[?？]", said):
        return ""
    return values[0] if len(values) == 1 else ""
