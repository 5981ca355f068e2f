"""From what a learner found in a message to memories."""

import re
from collections.abc import Sequence
from dataclasses import replace

from tiered_memory.archive.heads import MESSAGE
from tiered_memory.errors import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.language.dates import find_periods
from tiered_memory.language.rules.findings import key_part
from tiered_memory.language.secrets import MASK
from tiered_memory.language.terms import terms
from tiered_memory.language.words import TASK_FILLER
from tiered_memory.long_term import changes, ledger
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import memories, messages
from tiered_memory.storage.columns import key_hash, micros, moment
from tiered_memory.storage.memories import ENDING, StoredMemory
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.storage.write import Write
from tiered_memory.text.strings import map_strings
from tiered_memory.types import Finding, Source

_SPEAKER = "speaker"
_SHORTEST_TASK, _LONGEST_TASK = 2, 300
_OPENING_MESSAGES = 50


class Recorder:
    """Lives for one transaction. Where several people write as `user`, one is the user and the others are guests."""

    def __init__(self, scope: Scope, write: Write, speakers: Sequence[str | None]) -> None:
        self.scope, self.write = scope, write
        self._open_tasks: list[tuple[StoredMemory, set[str]]] | None = None
        self._host = self._find_host([_speaker_mark(name) for name in speakers if name])

    def record(self, source: StoredMessage, finding: Finding, *, quotes: Sequence[Source] = ()) -> StoredMemory | None:
        """`quotes` are the other messages that the finding took words from."""
        store, write = self.scope.store, self.write
        finding = self.attributed(source, finding)
        if MASK in str(finding.value) and finding.key is not None:
            return None  # a mask is no value, and must not replace one
        draft = self.draft(source, finding, quotes=quotes)
        if finding.ends and finding.key is None:
            stored = self._close_task(draft) if finding.kind == "task" else None
        else:
            stored = changes.propose(store, write, draft, announced=finding.announces_change)
        if stored is not None and stored.kind == "task" and stored.status == "active" and self._open_tasks is not None:
            self._open_tasks.append((stored, _task_terms(stored)))
        if stored is not None:
            write.audit("propose" if stored.status == "pending" else "learn", [stored.id])
        return stored

    def attributed(self, source: StoredMessage, finding: Finding) -> Finding:
        name = source.message.name
        if not name or _speaker_mark(name) == self._host:
            return finding
        name = self.scope.store.mask(name)[:60]
        subject = {"subject": name} if finding.metadata.get("subject") == "user" else {}
        key = finding.key and f"guest:{key_part(name)}:{finding.key}"
        # A guest's orders are not the user's standing instructions.
        kind = "fact" if finding.kind == "instruction" else finding.kind
        return replace(finding, text=f"{name}: {finding.text}", key=key, kind=kind, metadata=finding.metadata | subject)

    def draft(self, source: StoredMessage, finding: Finding, *, quotes: Sequence[Source] = ()) -> StoredMemory:
        speaker = source.message.name
        at = source.at if finding.at is None else micros(finding.at)
        return StoredMemory(
            text=finding.text,
            kind=finding.kind,
            key=finding.key,
            value=finding.value,
            statements=[ledger.statement(self.write, at, source.source, quotes=quotes)],
            pinned=finding.pinned,
            expires_at=None if finding.pinned or finding.ends else self.scope.expiry(finding.kind, self.write.now),
            confidence=finding.confidence,
            notes=({ENDING: True} if finding.ends else {}) | ({_SPEAKER: self._host} if speaker else {}),
            metadata=finding.metadata,
        )

    def _find_host(self, present: list[str]) -> str | None:
        """The speaker who was the user before, else the one named like the user, else the first."""
        if not present:
            return None
        if host := memories.first_note(self.write, _SPEAKER):
            return host
        own = _speaker_mark(self.scope.identity.user_id)
        return own if own in present or own in self._first_speakers() else present[0]

    def _first_speakers(self) -> set[str]:
        """The user may have spoken without teaching anything yet."""
        first = messages.oldest(self.write, start=0, now=self.write.now, limit=_OPENING_MESSAGES)
        return {_speaker_mark(each.message.name) for each in first if each.message.name}

    def _close_task(self, done: StoredMemory) -> StoredMemory | None:
        """A report such as "renewed my passport" closes "To do: renew my passport by Friday"."""
        store, write, said = self.scope.store, self.write, set(terms(done.text))
        if self._open_tasks is None:
            self._open_tasks = [
                (task, _task_terms(task)) for task in memories.page(write, kind="task", status="active")
            ]
        for task, wanted in self._open_tasks:
            shared = len(wanted & said)
            if shared >= _SHORTEST_TASK and shared * 2 > len(wanted) and task.valid_from <= done.valid_from:
                self._open_tasks = [each for each in self._open_tasks if each[0].id != task.id]
                ending = replace(done, chain=task.chain, key=task.key, status="pending", derived_from=[task.id])
                return ledger.admit(store, write, ledger.create(store, write, ending))
        return None


def checked(scope: Scope, finding: object) -> Finding:
    """What a user's own extractor gave, held to the same limits as the arguments of `remember`."""
    if not isinstance(finding, Finding) or finding.kind == MESSAGE or not 0 <= finding.confidence <= 1:
        raise InvalidInput("An extractor must give Findings, with a confidence from 0 to 1 and a memory's kind.")
    mask = scope.store.mask
    return replace(
        finding,
        text=mask(checks.text(finding.text, "A finding's text")),
        key=checks.optional_identifier(finding.key, "A finding's key"),
        kind=checks.identifier(finding.kind, "A finding's kind"),
        value=map_strings(checks.json_value(finding.value, "A finding's value"), mask),
        pinned=checks.flag(finding.pinned, "A finding's pinned"),
        at=checks.optional_moment(finding.at, "A finding's at"),
        metadata=checks.metadata(finding.metadata, "A finding's metadata"),
    )


def _speaker_mark(name: str) -> str:
    return key_hash(name.casefold())


def _task_terms(task: StoredMemory) -> set[str]:
    """What is to be done, without when."""
    text = task.text[:_LONGEST_TASK]
    for period in reversed(find_periods(text, moment(task.valid_from))):
        text = f"{text[: period.span[0]]} {text[period.span[1] :]}"
    return set(terms(re.sub(TASK_FILLER, " ", text)))
