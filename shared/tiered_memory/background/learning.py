"""The job that learns memories from what users said."""

from tiered_memory.background.step import Step
from tiered_memory.long_term import ledger
from tiered_memory.long_term.rules import extract
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import messages, users
from tiered_memory.storage.columns import micros, moment
from tiered_memory.storage.jobs import Job
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.write import Write

_MESSAGES_A_STEP = 256
_BY_RULES = 1


def learn(scope: Scope, job: Job) -> Step:
    store = scope.store
    if job.queue.model:
        return Step()
    zone = scope.zone(users.read(scope.sql))
    read = messages.oldest(scope.sql, start=job.start, now=store.now(), limit=_MESSAGES_A_STEP)
    unread = [each for each in read if each.recallable and each.message.role == "user" and not each.learned]
    found = [(each, extract(store.mask(each.message.text), at=moment(each.at).astimezone(zone))) for each in unread]

    def commit(write: Write) -> None:
        current = messages.by_keys(write, [stored.key for stored, findings in found if findings])
        for stored, findings in found:
            for finding in findings:
                if not finding.ends and current.get(stored.key) == stored:
                    stated = ledger.statement(write, micros(finding.at) if finding.at else stored.at, stored.source)
                    draft = StoredMemory(
                        text=finding.text, key=finding.key, kind=finding.kind, value=finding.value, statements=[stated]
                    )
                    write.audit("learn", [ledger.state(store, write, draft).id])
        messages.change(write, [stored.item for stored, findings in found if findings], learned=_BY_RULES)

    return Step(commit, read[-1].item + 1 if len(read) == _MESSAGES_A_STEP else None)
