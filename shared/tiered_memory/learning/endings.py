"""Ends the memories that a new statement takes back, whatever their keys."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tiered_memory.language.notes import ORDER
from tiered_memory.language.notes.topics import says_no_more
from tiered_memory.language.rules.claims import claims, plain_claims
from tiered_memory.language.rules.dialogue import topic_of
from tiered_memory.language.rules.findings import CONFIDENCE, RuleFinding, key_part
from tiered_memory.language.rules.news import News
from tiered_memory.language.rules.partings import Parting
from tiered_memory.language.rules.reversals import Order, Reversal, taste
from tiered_memory.learning.recorder import Recorder
from tiered_memory.long_term import changes, ledger, removal
from tiered_memory.long_term.sameness import says_the_same
from tiered_memory.storage import memories
from tiered_memory.storage.memories import NOTE, StoredMemory
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.types import Finding

_INSTRUCTION = "instruction"
_LANGUAGE = "instruction:language"
_LONGEST_ORDER = 80


class Parted(NamedTuple):
    """The words that left a key with no value, ended an order, or put a memory in doubt."""

    source: StoredMessage
    sentence: str


def record(
    recorder: Recorder, source: StoredMessage, findings: Sequence[Finding], said: Sequence[Reversal]
) -> list[Parted]:
    """Record what the rules found in one message, and end what that message takes back."""
    orders = [finding for finding in findings if finding.kind == _INSTRUCTION]
    successors, parted = _end_instructions(recorder, source, orders, said) if said or orders else ([], [])
    for finding in [*findings, *successors]:
        if _applies(recorder, source, finding):
            recorder.record(source, _among_tastes(recorder, source, finding))
    return parted


def end_facts(recorder: Recorder, source: StoredMessage, said: Sequence[Parting]) -> list[Parted]:
    """Call it after `record`, so that a key which the message gave a new value is left alone."""
    if not said:
        return []
    standing = memories.standing(recorder.write, not_ended_by=recorder.write.now)
    parted = []
    for memory in standing:
        parting = next((each for each in said if memory.key and each.ends(memory.key, memory.value)), None)
        if parting and can_end(recorder, source, memory):
            ending = Finding(parting.sentence, confidence=CONFIDENCE, announces_change=True)
            if end(recorder, source, memory, ending):
                parted.append(Parted(source, parting.sentence))
    return parted


def is_unsettled_by(recorder: Recorder, source: StoredMessage, news: News) -> bool:
    """Whether it bears on a memory that the rules have left standing. Call it after `record` and `end_facts`."""

    def bears_on(memory: StoredMemory) -> bool:
        can_be_called_off = memory.kind == _INSTRUCTION or memory.is_note
        return topic_of(memory.key or "") in in_doubt or (can_be_called_off and news.calls_off(memory.text))

    if news.is_sure:
        return not _is_guest(recorder, source)
    standing = memories.standing(recorder.write, not_ended_by=recorder.write.now)
    in_doubt = news.keys - {topic_of(memory.key or "") for memory in standing if source.source in memory.said_in}
    return any(bears_on(memory) and can_end(recorder, source, memory) for memory in standing)


def can_end(recorder: Recorder, source: StoredMessage, memory: StoredMemory) -> bool:
    """Only the user ends a memory, and only one that was last stated before."""
    is_earlier = memory.statements[-1].at <= source.at and source.source not in memory.sources
    return memory.status == "active" and is_earlier and not _is_guest(recorder, source)


def end(recorder: Recorder, source: StoredMessage, memory: StoredMemory, ending: Finding) -> StoredMemory | None:
    """A pinned memory ends only on the user's word, as it changes only on that."""
    ending = replace(ending, kind=memory.kind, ends=True, value=None, pinned=False, at=None, metadata={})
    store, write = recorder.scope.store, recorder.write
    draft = replace(recorder.draft(source, ending), key=memory.key)
    if memory.key is not None:
        stored = changes.propose(store, write, draft, announced=ending.announces_change)
    else:
        stored = ledger.create(
            store, write, replace(draft, chain=memory.chain, status="pending", derived_from=[memory.id])
        )
        if not memory.pinned and ending.confidence >= changes.SURE_ENOUGH:
            stored = ledger.admit(store, write, stored)
    if stored is not None:
        write.audit("propose" if stored.status == "pending" else "learn", [stored.id])
    return stored


def _is_guest(recorder: Recorder, source: StoredMessage) -> bool:
    return recorder.attributed(source, Finding("")).text != ""


def _applies(recorder: Recorder, source: StoredMessage, finding: Finding) -> bool:
    if not isinstance(finding, RuleFinding) or finding.only_if is None:
        return True
    draft = recorder.draft(source, recorder.attributed(source, finding))
    held = ledger.timeline(memories.end_of_chain(recorder.write, memories.chain_of(draft.key or "")))
    if finding.only_if == "set":
        return bool(held)
    return all(says_the_same(each, draft) for each in held)


def _end_instructions(
    recorder: Recorder, source: StoredMessage, orders: Sequence[Finding], said: Sequence[Reversal]
) -> tuple[list[Finding], list[Parted]]:
    """Gives the orders that take the place of those ended, where no rule has read them, or else the ending words."""
    instructions = memories.page(recorder.write, kind=_INSTRUCTION, status="active")
    notes = memories.page(recorder.write, kind=NOTE, status="active")
    short_orders = [note for note in notes if note.lasting == ORDER and _says_one_thing(note)]
    standing = [memory for memory in [*instructions, *short_orders] if can_end(recorder, source, memory)]
    own_notes = [note for note in notes if source.source in note.said_in]
    restated = {order.key for order in orders}
    ended: dict[str, tuple[StoredMemory, str]] = {}
    successors: dict[str, Finding] = {}
    for reversal in said:
        for memory in _taken_back(reversal, standing, source):
            ended[memory.id] = memory, reversal.sentence
            if reversal.gives_an_order and not orders and not (memory.is_note and own_notes):
                text = reversal.sentence.rstrip(".!。！")
                key = f"{_INSTRUCTION}:{key_part(text)}"
                successors[key] = Finding(text, key=key, kind=_INSTRUCTION, value=text, confidence=CONFIDENCE)
    for order in orders:
        new = Order.of(order.text)
        rivals = [memory for memory in standing if memory.key != _LANGUAGE and new.contradicts(Order.of(memory.text))]
        ended |= {memory.id: (memory, order.text) for memory in rivals}
    for memory, words in ended.values():
        if memory.key is None or memory.key not in restated:
            end(recorder, source, memory, Finding(words, confidence=CONFIDENCE, announces_change=True))
    repeated = [note for note in own_notes if says_no_more(note.text, [each.text for each in successors.values()])]
    removal.destroy(recorder.scope.store, recorder.write, repeated)
    last_words = [] if orders or successors else dict.fromkeys(words for _, words in ended.values())
    return list(successors.values()), [Parted(source, words) for words in last_words]


def _says_one_thing(note: StoredMemory) -> bool:
    """Of a longer note, the rest may still hold. It stays, and is sent with the user's later words."""
    return len(note.text) <= _LONGEST_ORDER and len(plain_claims(note.text)) == len(claims(note.text)) == 1


def _taken_back(reversal: Reversal, standing: Sequence[StoredMemory], source: StoredMessage) -> list[StoredMemory]:
    if reversal.move == "every_order":
        return list(standing)
    if reversal.move == "that_order":
        nearby = [memory for memory in standing if any(session == source.session_id for session, _ in memory.sources)]
        if nearby:
            return [max(nearby, key=lambda memory: memory.statements[-1][:2])]
        return list(standing) if len(standing) == 1 else []
    named = [memory for memory in standing if reversal.names(Order.of(memory.text))]
    return [] if reversal.move == "instead" and len(named) > 1 else named


def _among_tastes(recorder: Recorder, source: StoredMessage, finding: Finding) -> Finding:
    """ "I hate ramen" ends "Likes eating ramen", and a favourite that is ramen. "I love ramen" only repeats it."""
    if not isinstance(finding, RuleFinding) or not (finding.key or "").startswith("likes:"):
        return finding
    prefix, _, words = (recorder.attributed(source, finding).key or "").rpartition("likes:")
    verb, thing = taste(words.replace("_", " "))
    likes_it = finding.value is True and not finding.ends
    for memory in memories.page(recorder.write, kind="preference", status="active"):
        topic, _, known = (memory.key or "").removeprefix(prefix).partition(":")
        if not (memory.key or "").startswith(prefix) or memory.statements[-1].at > source.at:
            continue
        if topic == "favorite" and not likes_it and not verb and taste(str(memory.value))[1] == thing:
            end(recorder, source, memory, replace(finding, announces_change=True))
        known_verb, known_thing = taste(known.replace("_", " "))
        if topic != "likes" or known == words or known_thing != thing or not thing:
            continue
        # One may like football and hate watching it, or hate cooking fish and like eating it.
        is_the_same_taste = not verb or verb == known_verb or (not known_verb and finding.announces_change)
        if is_the_same_taste and (memory.value is True) != likes_it and not (finding.ends and memory.value is False):
            end(recorder, source, memory, finding)
        elif verb == known_verb and not finding.ends:
            return replace(finding, key=f"likes:{known}")
    return finding
