"""What the rules find in messages, read in their conversation, and how any learner's results are committed."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone
from enum import IntFlag
from itertools import takewhile

from tiered_memory.concurrency.give_way import giving_way
from tiered_memory.language.rules import dialogue, extract
from tiered_memory.language.rules.clauses import LONGEST_TEXT
from tiered_memory.language.rules.news import News, news_in
from tiered_memory.language.rules.partings import Parting, partings
from tiered_memory.language.rules.reversals import Reversal, reversals
from tiered_memory.language.terms import terms
from tiered_memory.learning import corrections, endings
from tiered_memory.learning.corrections import Amendment
from tiered_memory.learning.recorder import Recorder
from tiered_memory.long_term import changes, removal
from tiered_memory.recall import arguments
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import messages, sessions, users
from tiered_memory.storage.columns import moment
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.storage.write import Write
from tiered_memory.types import Finding

_LOOK_BACK = 20
_UNCONFIRMED = changes.SURE_ENOUGH - 0.1


class Learner(IntFlag):
    """The bits of a message's `learned`."""

    RULES = 1
    LLM = 2
    EXTRACTORS = 4
    LLM_FAILED_ONCE = 8


@dataclass(frozen=True)
class Extraction:
    """What one learner found in one message."""

    source: StoredMessage
    learner: Learner
    findings: Sequence[Finding] = ()
    amendment: Amendment | None = None
    reversals: Sequence[Reversal] = ()
    partings: Sequence[Parting] = ()
    news: News | None = None


class Reader:
    """Reads messages as learners may see them: masked, in the user's zone, and after what came before them."""

    def __init__(self, scope: Scope, read: Sequence[StoredMessage]) -> None:
        user = users.read(scope.sql)
        self._scope = scope
        self._zone = scope.zone(user) if scope.timezone or (user and user.timezone) else None
        self._conversations: dict[str, list[StoredMessage]] = defaultdict(list)
        self._extended: set[str] = set()
        self._role_play: dict[int, bool | None] = {}
        for stored in read:
            self._conversations[stored.session_id].append(stored)

    def text(self, stored: StoredMessage) -> str:
        # The margin keeps a secret that lies across the cut whole for masking.
        return self._scope.store.mask(stored.message.text[: 2 * LONGEST_TEXT])[:LONGEST_TEXT]

    def time(self, stored: StoredMessage) -> datetime:
        """In the user's zone or, if none is set, at the offset that the message's time was given in."""
        return moment(stored.at).astimezone(self._zone or timezone(timedelta(seconds=stored.utc_offset)))

    def before(self, stored: StoredMessage) -> list[StoredMessage]:
        """Newest first."""
        known = self._conversations[stored.session_id]
        if stored.session_id not in self._extended:
            self._extended.add(stored.session_id)
            session, now = sessions.key_of(stored.session_id), self._scope.store.now()
            known[:0] = reversed(
                messages.newest(self._scope.sql, session, now=now, limit=_LOOK_BACK, before=known[0].item)
            )
        return [each for each in known if each.item < stored.item][: -_LOOK_BACK - 1 : -1]

    def in_role_play(self, stored: StoredMessage) -> bool:
        if dialogue.role_play(stored.message.text) is False:
            return False
        for earlier in self.before(stored):
            if earlier.item not in self._role_play:
                self._role_play[earlier.item] = dialogue.role_play(earlier.message.text) if _is_users(earlier) else None
            if (playing := self._role_play[earlier.item]) is not None:
                return playing
        return False


def unread(read: Iterable[StoredMessage], learner: Learner) -> list[StoredMessage]:
    return [stored for stored in read if stored.recallable and _is_users(stored) and not stored.learned & learner]


def by_rules(scope: Scope, read: Sequence[StoredMessage]) -> list[Extraction]:
    reader, found = Reader(scope, read), []
    for stored in giving_way(unread(read, Learner.RULES)):
        text = reader.text(stored)
        findings = extract(text, at=reader.time(stored))
        correction = dialogue.correction(text)
        taken_back = reversals(text)
        left_behind = partings(text)
        news = news_in(text)
        if not (findings or correction or taken_back or left_behind or news) or reader.in_role_play(stored):
            continue
        if correction:
            findings = [replace(finding, announces_change=True) for finding in findings]
        elif dialogue.insists(text):
            findings = [_checked_against_sources(scope, stored, finding) for finding in findings]
        amendment = _amendment(reader, stored, correction, findings) if correction else None
        found.append(Extraction(stored, Learner.RULES, findings, amendment, taken_back, left_behind, news))
    return found


def commit(scope: Scope, write: Write, extractions: Sequence[Extraction]) -> list[endings.Parted]:
    """Skips an extraction whose message was edited, forgotten or read by the same learner in the meantime."""
    if not extractions:
        return []
    removal.expire(scope.store, write)
    turns = [extraction.amendment.turn for extraction in extractions if extraction.amendment]
    current = still_there(write, [*(extraction.source for extraction in extractions), *turns])
    fresh = [
        each
        for each in extractions
        if each.source.key in current and not current[each.source.key].learned & each.learner
    ]
    recorder = Recorder(scope, write, [extraction.source.message.name for extraction in fresh])
    parted: list[endings.Parted] = []
    for extraction in fresh:
        if extraction.amendment and extraction.amendment.turn.key in current:
            corrections.amend(recorder, extraction.source, extraction.amendment)
        parted += endings.record(recorder, extraction.source, extraction.findings, extraction.reversals)
        parted += endings.end_facts(recorder, extraction.source, extraction.partings)
        if extraction.news and endings.is_unsettled_by(recorder, extraction.source, extraction.news):
            parted.append(endings.Parted(extraction.source, extraction.news.text))
    mark(write, current, [(extraction.source, extraction.learner) for extraction in fresh])
    return parted


def still_there(write: Write, seen: Sequence[StoredMessage]) -> dict[str, StoredMessage]:
    """By key, the present state of those messages that still say the same and may still be learned from."""
    current = messages.by_keys(write, {stored.key for stored in seen})
    pairs = ((stored, current.get(stored.key)) for stored in seen)
    return {now.key: now for then, now in pairs if now and now.recallable and now.message == then.message}


def mark(write: Write, current: dict[str, StoredMessage], done: Iterable[tuple[StoredMessage, Learner]]) -> None:
    bits: dict[int, int] = {}
    for stored, learner in done:
        if now := current.get(stored.key):
            bits[now.item] = bits.get(now.item, now.learned) | int(learner)
    for value in set(bits.values()):
        messages.change(write, [item for item, learned in bits.items() if learned == value], learned=value)


def _is_users(stored: StoredMessage) -> bool:
    return stored.message.role == "user"


def _amendment(
    reader: Reader, stored: StoredMessage, correction: dialogue.Correction, stated: Sequence[Finding]
) -> Amendment | None:
    before = reader.before(stored)
    answers = list(takewhile(lambda each: not _is_users(each), before))
    turn = before[len(answers)] if len(before) > len(answers) else None
    if turn is None or turn.message.name != stored.message.name:
        return None
    wrong, right = corrections.amended(reader.text(turn), reader.time(turn), correction, stated)
    replies = [each for each in answers if each.message.role == "assistant"]
    return Amendment(turn, replies, wrong, right, misspoke=bool(correction.right) and not stated and not replies)


def _checked_against_sources(scope: Scope, stored: StoredMessage, finding: Finding) -> Finding:
    """Saying "I told you before" settles a doubt if the user did. If not, it cannot replace a value unasked."""
    words = finding.value if isinstance(finding.value, str) else finding.text.partition(" ")[2] or finding.text
    hits = arguments.recall(scope, words, k=10, kinds=["message"], since=None, until=None, as_of=None, where=None)
    found = messages.by_keys(scope.sql, [messages.key_of(*hit.sources[0]) for hit in hits]).values()
    wanted, negated = set(terms(words)), dialogue.is_negated(finding.text)
    confirmed = any(
        wanted <= set(terms(assertion.text)) and assertion.negated == negated and not assertion.about_another
        for earlier in found
        if _is_users(earlier) and earlier.item < stored.item and earlier.weight == 1
        for assertion in dialogue.assertions(earlier.message.text)
    )
    return replace(finding, announces_change=True) if confirmed else replace(finding, confidence=_UNCONFIRMED)
