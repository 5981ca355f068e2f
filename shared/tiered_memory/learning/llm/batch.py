"""Learning by LLM: one call for many turns, which adds to what the rules have found."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from tiered_memory.language.terms import terms
from tiered_memory.learning import extraction
from tiered_memory.learning.extraction import Learner, Reader
from tiered_memory.learning.llm import inferences
from tiered_memory.learning.llm.evidence import grounded_notes, plausible_inferences
from tiered_memory.learning.llm.keeping import Exchange, keep
from tiered_memory.learning.llm.prompt import LONGEST_TURN, Turn, abridged, extraction_prompt
from tiered_memory.learning.llm.reply import Reply, parse_reply
from tiered_memory.long_term import fields, removal
from tiered_memory.runtime.scope import Scope, in_micros
from tiered_memory.runtime.step import Step
from tiered_memory.storage import memories, sessions
from tiered_memory.storage.columns import has_expired
from tiered_memory.storage.memories import INFERENCE, StoredMemory
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.storage.write import Write
from tiered_memory.types import Memory

FEWEST_TURNS, MOST_TURNS = 12, 30
_MOST_CHARACTERS = FEWEST_TURNS * LONGEST_TURN
_MOST_KNOWN, _MOST_KNOWN_INFERENCES = 60, 10
_ENDABLE_KINDS = ("fact", "preference", "relation", "task")
_UNUSABLE = "The LLM's replies held no usable JSON, so only the rules have read some messages"
_log = logging.getLogger(__name__)


@dataclass
class _Batch:
    exchanges: list[Exchange] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    rest_from: int | None = None
    """The first turn that did not fit."""

    @property
    def sources(self) -> list[StoredMessage]:
        return [exchange.source for exchange in self.exchanges]


def learn(scope: Scope, read: Sequence[StoredMessage], *, following: int | None, urgent: bool) -> Step:
    batch = _gather(scope, read)
    if not batch.turns:
        return Step(resume_from=following)
    resume_from = batch.rest_from or following
    is_worth_a_call = urgent or resume_from or len(batch.turns) >= FEWEST_TURNS
    if not is_worth_a_call and (wait := _until_it_ends(scope, read[-1])):
        return Step(resume_from=batch.sources[0].item, wait=wait)
    known = {f"k{number}": memory.public() for number, memory in enumerate(_known(scope, batch.turns), 1)}
    reply = _ask(scope, batch.turns, known)
    if reply is None:
        return _left_to_the_rules(batch, resume_from)
    notes = grounded_notes(reply.memories, batch.turns, known, scope.store.policy.profile)
    # The rules run on another thread. What they have not committed yet goes first, so that nothing is said twice.
    by_rules = extraction.by_rules(scope, read) if "user" in scope.store.policy.learn_from else []

    def commit(write: Write) -> None:
        extraction.commit(scope, write, by_rules)
        removal.expire(scope.store, write)
        shown = [message for exchange in batch.exchanges for message in exchange if message]
        current = extraction.still_there(write, shown)
        ids = keep(scope, write, notes, batch.exchanges, current, {label: each.id for label, each in known.items()})
        # An inference may draw on any message of the batch, so it must not outlive one that went meanwhile.
        if all(message.key in current for message in shown):
            for inference in plausible_inferences(reply.inferences):
                inferences.infer(scope, write, inference, ids)
        extraction.mark(write, current, [(stored, Learner.LLM) for stored in batch.sources])

    return Step(commit, resume_from)


def _gather(scope: Scope, read: Sequence[StoredMessage]) -> _Batch:
    reader = Reader(scope, read)
    batch = _Batch()
    room = _MOST_CHARACTERS
    for stored in read:
        role = stored.message.role
        is_unread = stored.recallable and role in scope.store.policy.learn_from and not stored.learned & Learner.LLM
        if not is_unread or not stored.message.text.strip():
            continue
        before = _turn_before(reader, stored)
        turn = Turn(
            reader.text(stored)[:LONGEST_TURN],
            reader.time(stored),
            after=abridged(reader.text(before)) if before else "",
            after_role=before.message.role if before else "",
            role=role,
            in_role_play=reader.in_role_play(stored),
        )
        room -= len(turn.text) + len(turn.after)
        if room < 0 or len(batch.turns) == MOST_TURNS:
            batch.rest_from = stored.item
            break
        batch.exchanges.append(Exchange(stored, before))
        batch.turns.append(turn)
    return batch


def _turn_before(reader: Reader, stored: StoredMessage) -> StoredMessage | None:
    """The last thing that the user saw or said, unless that may not be learned from."""
    spoken = (
        each for each in reader.before(stored) if each.message.role in ("user", "assistant") and each.message.text
    )
    before = next(spoken, None)
    return before if before and before.recallable else None


def _until_it_ends(scope: Scope, last: StoredMessage) -> timedelta:
    """How much more silence ends the conversation. A short batch waits for that."""
    store, row = scope.store, sessions.read(scope.sql, sessions.key_of(last.session_id))
    left = row.written_at + in_micros(store.policy.episode_after) - store.now() if row else 0
    return timedelta(microseconds=max(left, 0))


def _known(scope: Scope, turns: Sequence[Turn]) -> list[StoredMemory]:
    """What the turns may change: first the profile's fields and what shares their words, then the newest."""
    now = scope.store.now()
    profile = scope.store.policy.profile
    typed_keys = fields.by_key(profile).keys() if profile else ()
    said = {term for turn in turns for term in terms(f"{turn.text} {turn.after}")}

    def bearing(memory: StoredMemory) -> tuple[bool, bool, float, int]:
        words = set(terms(memory.text[:LONGEST_TURN]))
        return memory.key in typed_keys, memory.kind == "instruction", len(words & said) / (len(words) + 1), memory.item

    stated = {each.id: each for each in memories.standing(scope.sql, not_ended_by=now) if each.status == "active"}
    for kind in _ENDABLE_KINDS:
        stated |= {each.id: each for each in memories.page(scope.sql, kind=kind, status="active")}
    chosen = sorted(sorted(stated.values(), key=bearing)[-_MOST_KNOWN:], key=lambda each: each.item)
    inferred = memories.page(scope.sql, kind=INFERENCE, status="active")[-_MOST_KNOWN_INFERENCES:]
    return [each for each in chosen + inferred if not has_expired(each.expires_at, now)]


def _ask(scope: Scope, turns: Sequence[Turn], known: Mapping[str, Memory]) -> Reply | None:
    llm = scope.store.llm
    assert llm is not None  # only a store with an LLM claims this job
    reply = parse_reply(llm.complete(extraction_prompt(turns, known, scope.store.policy)))
    return reply or parse_reply(llm.complete(extraction_prompt(turns, known, scope.store.policy, again=True)))


def _left_to_the_rules(batch: _Batch, resume_from: int | None) -> Step:
    """Parked the first time, which `health()` shows. A model that fails again is not paid a third time."""
    new = [stored for stored in batch.sources if not stored.learned & Learner.LLM_FAILED_ONCE]
    done = [(stored, Learner.LLM_FAILED_ONCE if stored in new else Learner.LLM) for stored in batch.sources]
    if not new:
        _log.warning("%s. They will not be tried again.", _UNUSABLE)

    def commit(write: Write) -> None:
        extraction.mark(write, extraction.still_there(write, batch.sources), done)

    return Step(commit, resume_from, parked=(new[0].item, _UNUSABLE) if new else None)
