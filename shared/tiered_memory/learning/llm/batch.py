"""Learning by LLM: one call for many turns, which adds to what the rules have found."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from tiered_memory.language.rules import dialogue
from tiered_memory.language.terms import terms
from tiered_memory.learning import extraction
from tiered_memory.learning.extraction import Learner, Reader
from tiered_memory.learning.llm import inferences
from tiered_memory.learning.llm.evidence import Note, grounded_notes, plausible_inferences
from tiered_memory.learning.llm.prompt import LONGEST_TURN, Turn, extraction_prompt, known_id
from tiered_memory.learning.llm.reply import Reply, parse_reply
from tiered_memory.learning.recorder import Recorder
from tiered_memory.long_term import removal
from tiered_memory.runtime.scope import Scope, in_micros
from tiered_memory.runtime.step import Step
from tiered_memory.storage import memories, sessions
from tiered_memory.storage.memories import INFERENCE, StoredMemory
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.storage.write import Write

FEWEST_TURNS, MOST_TURNS = 12, 30
_MOST_CHARACTERS = FEWEST_TURNS * LONGEST_TURN
_MOST_KNOWN, _MOST_KNOWN_INFERENCES = 60, 10
_UNUSABLE = "The LLM's replies held no usable JSON, so only the rules have read some messages"
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Batch:
    sources: list[StoredMessage]
    turns: list[Turn]
    rest_from: int | None
    """The first turn that did not fit."""


def learn(scope: Scope, read: Sequence[StoredMessage], *, following: int | None, urgent: bool) -> Step:
    batch = _gather(scope, read)
    if not batch.turns:
        return Step(resume_from=following)
    if not (urgent or following or len(batch.turns) >= FEWEST_TURNS) and (wait := _until_it_ends(scope, read[-1])):
        return Step(resume_from=batch.sources[0].item, wait=wait)
    known = _known(scope)
    reply = _ask(scope, batch.turns, known)
    resume_from = batch.rest_from or following
    if reply is None:
        return _left_to_the_rules(batch, resume_from)
    notes = grounded_notes(reply.memories, batch.turns)
    # The rules run on another thread. What they have not committed yet goes first, so that nothing is said twice.
    by_rules = extraction.by_rules(scope, read)

    def commit(write: Write) -> None:
        extraction.commit(scope, write, by_rules)
        removal.expire(scope.store, write)
        current = extraction.still_there(write, batch.sources)
        ids = {known_id(place): memory.id for place, memory in enumerate(known)}
        ids |= _store_notes(scope, write, [(current.get(batch.sources[note.turn].key), note) for note in notes])
        # An inference may draw on any message of the batch, so it must not outlive one that went meanwhile.
        for inference in plausible_inferences(reply.inferences) if len(current) == len(batch.sources) else ():
            inferences.infer(scope, write, inference, ids)
        extraction.mark(write, current, [(stored, Learner.LLM) for stored in batch.sources])

    return Step(commit, resume_from)


def _gather(scope: Scope, read: Sequence[StoredMessage]) -> _Batch:
    """Turns that only ask, quote or play are not worth a call."""
    reader, room = Reader(scope, read), _MOST_CHARACTERS
    sources: list[StoredMessage] = []
    turns: list[Turn] = []
    for stored in extraction.unread(read, Learner.LLM):
        text = reader.text(stored)[:LONGEST_TURN]
        if not dialogue.assertions(text) or reader.in_role_play(stored):
            continue
        if (room := room - len(text)) < 0 or len(turns) == MOST_TURNS:
            return _Batch(sources, turns, stored.item)
        replies = [each for each in reader.before(stored)[:1] if each.message.role == "assistant" and each.recallable]
        sources.append(stored)
        turns.append(Turn(text, reader.time(stored), after=reader.text(replies[0]) if replies else ""))
    return _Batch(sources, turns, None)


def _until_it_ends(scope: Scope, last: StoredMessage) -> timedelta:
    """How much more silence ends the conversation. A short batch waits for that."""
    store, row = scope.store, sessions.read(scope.sql, sessions.key_of(last.session_id))
    left = row.written_at + in_micros(store.policy.episode_after) - store.now() if row else 0
    return timedelta(microseconds=max(left, 0))


def _known(scope: Scope) -> list[StoredMemory]:
    now = scope.store.now()
    keyed = [each for each in memories.standing(scope.sql, not_ended_by=now) if each.status == "active" and each.key]
    inferred = memories.page(scope.sql, kind=INFERENCE, status="active")
    shown = sorted(keyed, key=lambda each: each.item)[-_MOST_KNOWN:] + inferred[-_MOST_KNOWN_INFERENCES:]
    return [each for each in shown if each.expires_at is None or each.expires_at > now]


def _ask(scope: Scope, turns: Sequence[Turn], known: Sequence[StoredMemory]) -> Reply | None:
    llm, shown = scope.store.llm, [memory.public() for memory in known]
    assert llm is not None  # only a store with an LLM claims this job
    reply = parse_reply(llm.complete(extraction_prompt(turns, shown)))
    return reply or parse_reply(llm.complete(extraction_prompt(turns, shown, again=True)))


def _left_to_the_rules(batch: _Batch, resume_from: int | None) -> Step:
    """Parked the first time, which `health()` shows. A model that fails again is not paid a third time."""
    new = [stored for stored in batch.sources if not stored.learned & Learner.LLM_FAILED_ONCE]
    done = [(stored, Learner.LLM_FAILED_ONCE if stored in new else Learner.LLM) for stored in batch.sources]
    if not new:
        _log.warning("%s. They will not be tried again.", _UNUSABLE)

    def commit(write: Write) -> None:
        extraction.mark(write, extraction.still_there(write, batch.sources), done)

    return Step(commit, resume_from, parked=(new[0].item, _UNUSABLE) if new else None)


def _store_notes(scope: Scope, write: Write, notes: Sequence[tuple[StoredMessage | None, Note]]) -> dict[str, str]:
    """Gives the memory for each note's label. A turn that the user has corrected is passed over."""
    usable = [(source, note) for source, note in notes if source and source.weight == 1]
    usable = sorted((pair for pair in usable if not pair[0].learned & Learner.LLM), key=lambda pair: pair[0].item)
    recorder = Recorder(scope, write, [source.message.name for source, _ in usable])
    recorded = memories.resting_on(write, [source.source for source, _ in usable])
    ids = {}
    for source, note in usable:
        finding = recorder.attributed(source, note.finding)
        words = set(terms(note.finding.value if isinstance(note.finding.value, str) else note.finding.text))
        memory = next(
            (
                each
                for each in recorded
                if source.source in each.said_in
                and ((each.key and each.key == finding.key) or words <= set(terms(each.text)))
            ),
            None,
        )
        if memory := memory or recorder.record(source, note.finding):
            recorded.append(memory)
            ids[note.label] = memory.id
    return ids
