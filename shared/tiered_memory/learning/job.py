"""The job that learns memories from what users said: by rules at once, and by an LLM in batches."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace

from tiered_memory.errors import InvalidInput
from tiered_memory.learning import extraction, notes, recorder
from tiered_memory.learning.extraction import Extraction, Learner
from tiered_memory.learning.llm import batch
from tiered_memory.runtime.scope import Scope
from tiered_memory.runtime.step import Step
from tiered_memory.runtime.store import Store
from tiered_memory.storage import messages, users
from tiered_memory.storage.jobs import Job
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.storage.sql import Sql
from tiered_memory.storage.write import Write

_MESSAGES_A_STEP = 256


def first_reads(store: Store, sql: Sql, job: Job) -> None:
    _messages(store, sql, job)
    users.read(sql)


def learn(scope: Scope, job: Job) -> Step:
    read = _messages(scope.store, scope.sql, job)
    following = read[-1].item + 1 if len(read) == _MESSAGES_A_STEP else None
    if job.queue.model:
        return batch.learn(scope, read, following=following, urgent=job.urgent)
    extracted, failure = _by_extractors(scope, read)
    # The sort is stable, so within a message the user's own extractors have the last word.
    extractions = sorted([*extraction.by_rules(scope, read), *extracted], key=lambda each: each.source.item)
    noted, filter_failure = notes.find(scope, read, extractions)

    def commit(write: Write) -> None:
        notes.commit(scope, write, [each for each in noted if not each.waits_for_the_rules], extractions)
        parted = extraction.commit(scope, write, extractions)
        notes.commit(scope, write, [each for each in noted if each.waits_for_the_rules], extractions)
        notes.commit_partings(scope, write, parted)

    parked = min(filter(None, (failure, filter_failure)), default=None)
    keys = {each.source.key for each in extractions}
    return Step(commit, following, parked=parked, reads=lambda sql: messages.by_keys(sql, keys))


def _messages(store: Store, sql: Sql, job: Job) -> list[StoredMessage]:
    return messages.oldest(sql, start=job.start, now=store.now(), limit=_MESSAGES_A_STEP)


def _whole(scope: Scope, stored: StoredMessage) -> StoredMessage:
    if not stored.abridged:
        return stored
    return messages.by_keys(Sql(scope.store.database, scope.owner), [stored.key]).get(stored.key, stored)


def _by_extractors(scope: Scope, read: Sequence[StoredMessage]) -> tuple[list[Extraction], tuple[int, str] | None]:
    """A message on which an extractor fails is passed over, and parked for `maintain()` to try again."""
    extractors, found, failure = scope.store.policy.extractors, [], None
    for stored in extraction.unread(read, Learner.EXTRACTORS) if extractors else ():
        whole = _whole(scope, stored).message
        message = replace(deepcopy(whole), content=scope.store.mask(whole.text))
        try:
            findings = [recorder.checked(scope, each) for extractor in extractors for each in extractor(message) or ()]
        except Exception as error:  # noqa: BLE001 - the user's code, at the job boundary
            reason = str(error) if isinstance(error, InvalidInput) else type(error).__name__
            failure = failure or (stored.item, f"One of Policy.extractors failed: {reason}")
        else:
            found.append(Extraction(stored, Learner.EXTRACTORS, findings))
    return found, failure
