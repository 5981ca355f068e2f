"""Notes: a user's lasting words, kept as they were said. They only ever add to what the other learners find."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from tiered_memory.concurrency.give_way import giving_way
from tiered_memory.errors import InvalidInput
from tiered_memory.language.notes import CHANGE, KINDS, answers
from tiered_memory.language.notes.reading import Filter, faint_change_in, notes_in
from tiered_memory.language.notes.topics import says_no_more
from tiered_memory.language.notes.worth import Note
from tiered_memory.language.rules.clauses import LONGEST_TEXT
from tiered_memory.language.rules.findings import CONFIDENCE, RuleFinding
from tiered_memory.learning.endings import Parted
from tiered_memory.learning.extraction import Extraction, Reader, still_there
from tiered_memory.learning.recorder import Recorder
from tiered_memory.learning.subjects import Subjects
from tiered_memory.long_term import ledger
from tiered_memory.long_term.lasting import is_told_by
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import memories
from tiered_memory.storage.memories import LASTING, NOTE, StoredMemory
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.storage.write import Write
from tiered_memory.types import Finding, Source


class Noted(NamedTuple):
    source: StoredMessage
    note: Note
    question: StoredMessage | None = None
    """The assistant's turn, if the note quotes it."""
    is_a_fallback: bool = False
    """A rule has read the same, but whether that applies depends on what is stored."""
    is_faint: bool = False
    """It is worth keeping only if it takes up something that is stored."""

    @property
    def waits_for_the_rules(self) -> bool:
        """The rest are stored first, since a rule may end the fact that one of them repeats."""
        return self.is_a_fallback or self.is_faint


class _FilterFailed(Exception):
    pass


def find(
    scope: Scope, read: Sequence[StoredMessage], extractions: Sequence[Extraction]
) -> tuple[list[Noted], tuple[int, str] | None]:
    """A message on which the filter fails is passed over, and parked for `maintain()` to try again."""
    if scope.store.policy.note_filter is None:
        return [], None
    finder = _Finder(scope, read, _checked(scope.store.policy.note_filter))
    stated: dict[int, list[Finding]] = defaultdict(list)
    for extraction in extractions:
        # An ending leaves no memory to be shown, and a note of what it ends would stand unanswered.
        stated[extraction.source.item] += [finding for finding in extraction.findings if not finding.ends]
    found: list[Noted] = []
    failure = None
    for stored in giving_way([each for each in read if each.recallable and each.message.role == "user"]):
        try:
            noted = finder.notes_of(stored)
        except _FilterFailed as error:
            failure = failure or (stored.item, f"Policy.note_filter failed: {error}")
        else:
            found += _beside(stated[stored.item], noted)
    return found, failure


def _beside(findings: Sequence[Finding], noted: Sequence[Noted]) -> list[Noted]:
    """Those that the findings of their message may not make needless."""
    certain = [each for each in findings if not (isinstance(each, RuleFinding) and each.only_if)]
    return [
        each._replace(is_a_fallback=_adds_nothing(each.note, findings))
        for each in noted
        if not _adds_nothing(each.note, certain)
    ]


def _adds_nothing(note: Note, learned: Sequence[Finding | StoredMemory]) -> bool:
    return any(is_told_by(text, note.kind, learned) for text in (note.text, note.core) if text)


def commit(scope: Scope, write: Write, found: Sequence[Noted], extractions: Sequence[Extraction]) -> None:
    if not found:
        return
    current = still_there(write, [each for noted in found for each in (noted.source, noted.question) if each])
    resting = memories.resting_on(write, [noted.source.source for noted in found])
    taught: dict[Source, list[StoredMemory]] = defaultdict(list)
    for memory in resting:
        for said_in in memory.said_in:
            taught[said_in].append(memory)
    speakers = [each.source.message.name for each in extractions] + [each.source.message.name for each in found]
    recorder = Recorder(scope, write, speakers)
    subjects = Subjects(write)
    for noted in found:
        source, note, question = noted[:3]
        is_gone = any(each and each.key not in current for each in (source, question))
        finding = _as_finding(source, note)
        is_a_guests = recorder.attributed(source, finding) != finding
        if is_gone or is_a_guests or _is_dealt_with(note, taught[source.source]):
            continue
        if not noted.is_faint or (not taught[source.source] and subjects.are_taken_up_by(note.text, at=source.at)):
            _store(recorder, noted)


def commit_partings(scope: Scope, write: Write, parted: Sequence[Parted]) -> None:
    """An ended memory is not shown, so the words that ended it are kept, whatever the filter made of them."""
    if not parted or scope.store.policy.note_filter is None:
        return
    recorder = Recorder(scope, write, [each.source.message.name for each in parted])
    for source, sentence in parted:
        noted = [each.text for each in memories.resting_on(write, [source.source]) if each.is_note]
        if not says_no_more(sentence, noted, but=0):
            _store(recorder, Noted(source, Note(sentence, CHANGE, CONFIDENCE)))


def _as_finding(source: StoredMessage, note: Note) -> Finding:
    return Finding(note.text, kind=NOTE, confidence=round(note.chance, 2), metadata=source.message.metadata)


def _store(recorder: Recorder, noted: Noted) -> None:
    source, note, question = noted[:3]
    store, write = recorder.scope.store, recorder.write
    draft = recorder.draft(source, _as_finding(source, note), quotes=[question.source] if question else [])
    if NOTE not in store.policy.ttl:  # who limits how long messages are kept means their words
        expiries = [each.expires_at for each in (source, question) if each and each.expires_at is not None]
        draft.expires_at = min(expiries, default=None)
    stored = ledger.state(store, write, replace(draft, notes=draft.notes | {LASTING: note.kind}), [])
    write.audit("learn", [stored.id])


def _is_dealt_with(note: Note, taught: Sequence[StoredMemory]) -> bool:
    """A message may be read again, as after a restore, when what it taught is stored or has even ended."""
    has_a_history = any(memory.is_note or memory.status in ("superseded", "rejected") for memory in taught)
    return has_a_history or _adds_nothing(note, taught)


class _Finder:
    """Reads the conversation only for a message that may be worth a note."""

    def __init__(self, scope: Scope, read: Sequence[StoredMessage], score: Filter) -> None:
        self._scope = scope
        self._read = read
        self._score = score
        self._reader: Reader | None = None

    def notes_of(self, stored: StoredMessage) -> list[Noted]:
        # The margin keeps a secret that lies across the cut whole for masking.
        text = self._scope.store.mask(stored.message.text[: 2 * LONGEST_TEXT])[:LONGEST_TEXT]
        score = cache(self._score)  # each reading below may ask about the same sentences
        notes = notes_in(text, score)
        may_answer = answers.may_answer(text)
        faint = None if notes else faint_change_in(text, score)
        if not (notes or may_answer or faint):
            return []
        reader = self._reader = self._reader or Reader(self._scope, self._read)
        if reader.in_role_play(stored):
            return []
        before = next(iter(reader.before(stored)), None)
        if before and before.message.role == "user" and before.message.name != stored.message.name:
            return [Noted(stored, note) for note in notes_in(text, score, among_people=True)]
        if before and before.message.role == "assistant" and before.recallable and may_answer:
            answer = answers.answer_to(reader.text(before), text, next(iter(notes), None), score)
            if answer:
                return [Noted(stored, answer, before)]
        return [Noted(stored, faint, is_faint=True)] if faint else [Noted(stored, note) for note in notes]


def _checked(score: Filter) -> Filter:
    def checked(sentence: str) -> dict[str, float]:
        try:
            chances = {kind: float(chance) for kind, chance in score(sentence).items()}
            if not all(kind in KINDS and 0 <= chance <= 1 for kind, chance in chances.items()):
                raise InvalidInput(f"It must give chances from 0 to 1, under the names {', '.join(KINDS)}.")
        except Exception as error:  # the user's code, at the job boundary
            raise _FilterFailed(str(error) if isinstance(error, InvalidInput) else type(error).__name__) from error
        return chances

    return checked
