"""The long-term tier's calls, with their arguments checked."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

from tiered_memory.archive.heads import MESSAGE
from tiered_memory.errors import InvalidInput, NotFound
from tiered_memory.inputs import checks
from tiered_memory.inputs.where import checked_where
from tiered_memory.long_term import changes, expiry, ledger, profile, relations, reminders, removal
from tiered_memory.runtime.scope import Scope
from tiered_memory.storage import memories, users
from tiered_memory.storage.columns import micros
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.sql import Sql
from tiered_memory.storage.write import Write
from tiered_memory.text.strings import map_strings
from tiered_memory.types import Memory

_TESTED_AT_ONCE = 500


def remember(
    scope: Scope,
    text: str,
    *,
    key: object,
    kind: object,
    value: Any,
    ttl: timedelta | None,
    pinned: bool,
    derived_from: Iterable[str],
    metadata: object,
    at: object,
) -> Memory:
    store = scope.store
    if isinstance(derived_from, str) or not isinstance(derived_from, Iterable):
        raise InvalidInput("derived_from must be a list of memory ids.")
    draft = StoredMemory(
        text=store.clean(checks.text(text, "text")),
        key=checks.optional_identifier(key, "key"),
        kind=checks.identifier(kind, "kind"),
        value=map_strings(checks.json_value(value, "value"), store.clean),
        pinned=checks.flag(pinned, "pinned"),
        derived_from=list(dict.fromkeys(checks.identifier(each, "An id in derived_from") for each in derived_from)),
        metadata=checks.metadata(metadata, "metadata"),
    )
    if draft.kind == MESSAGE:
        raise InvalidInput("The kind 'message' is for messages. Add one to a session, or use the kind 'passage'.")
    if draft.text != text and isinstance(draft.value, str) and draft.value in text and draft.value not in draft.text:
        draft.value = None  # only the text could tell that this value is a secret
    lifetime = None if ttl is None else checks.duration(ttl, "ttl")
    time = checks.optional_moment(at, "at")

    def work(write: Write) -> Memory:
        removal.expire(store, write)
        bases = [existing(write, each) for each in draft.derived_from]
        own_expiry = None if pinned and lifetime is None else scope.expiry(draft.kind, write.now, lifetime)
        expiries = [each for each in (own_expiry, *(base.expires_at for base in bases)) if each is not None]
        stated = [ledger.statement(write, write.now if time is None else micros(time))]
        stored = changes.apply(store, write, replace(draft, statements=stated, expires_at=min(expiries, default=None)))
        write.audit("remember", [stored.id])
        return ledger.published(write, stored)

    return scope.write(work)


def resolve(scope: Scope, id: str, accept: bool) -> Memory:
    def work(write: Write) -> Memory:
        removal.expire(scope.store, write)
        change = existing(write, id)
        if change.status != "pending":
            raise InvalidInput(f"That memory is {change.status}, not pending. pending() lists the changes that wait.")
        write.audit("accept" if accept else "reject", [id])
        return (changes.accept if accept else ledger.reject)(scope.store, write, change).public()

    return scope.write(work)


def related(scope: Scope, entity: object, depth: object) -> list[Memory]:
    name, steps = checks.identifier(entity, "entity"), checks.count(depth, "depth", least=1)
    stored = _unswept(scope).over(memories.page(scope.sql, kind="relation"))
    known = [each for each in stored if each.status in ("active", "archived")]
    return [each.public() for each in relations.around(known, name, depth=steps)]


def raise_reminders(scope: Scope) -> list[Memory]:
    cooldown = scope.store.policy.reminder_cooldown

    def work(write: Write) -> list[Memory]:
        removal.expire(scope.store, write)
        raised = reminders.worth_raising(write, now=write.now, cooldown=cooldown)
        for memory in raised:
            reminders.note_raised(write, memory)
        return [memory.public() for memory in raised]

    # Most calls find nothing, and need no lock.
    any_due = _unswept(scope).over(reminders.worth_raising(scope.sql, now=scope.store.now(), cooldown=cooldown))
    return (scope.write_if_known(work) or []) if any_due else []


def pin(scope: Scope, id: str, pinned: bool) -> Memory:
    def work(write: Write) -> Memory:
        removal.expire(scope.store, write)
        memory = existing(write, id)
        status = "active" if pinned and memory.status == "archived" else memory.status
        write.audit("pin" if pinned else "unpin", [id])
        return ledger.save(scope.store, write, replace(memory, pinned=pinned, status=status)).public()

    return scope.write(work)


def facts(scope: Scope, as_of: object) -> dict[str, Memory]:
    time = checks.optional_moment(as_of, "as_of")
    if (user := profile.settled(scope, users.read(scope.sql))) is None:
        return {}
    found = (
        profile.as_of(scope, user, micros(time)) if time else profile.profile(scope, user, scope.store.now()).current
    )
    return dict(sorted((each.key, each.detached()) for each in found if each.key is not None))


def history(scope: Scope, key: str) -> list[Memory]:
    chain = _unswept(scope).over(memories.of_chains(scope.sql, [memories.chain_of(key)]))
    return [each.public() for each in sorted(chain, key=lambda each: (each.statements[0][:2], each.item))]


def get(scope: Scope, id: str) -> Memory:
    return existing(scope.sql, id, _unswept(scope)).public()


def page(scope: Scope, *, kind: object, status: object, where: object, limit: object, after: object) -> list[Memory]:
    status = checks.optional_status(status)
    wanted = checks.optional_identifier(kind, "kind")
    most, last = checks.optional_count(limit, "limit"), checks.optional_identifier(after, "after")
    condition = checked_where(where)
    sweep = _unswept(scope)
    stored_status = None if sweep.changed else status
    read = partial(memories.page, scope.sql, kind=wanted, status=stored_status)
    start = 0 if last is None else existing(scope.sql, last).item
    if condition is None and not sweep.gone:
        return [each.public() for each in read(after=start, limit=most)]
    found: list[StoredMemory] = []
    while (most is None or len(found) < most) and (batch := read(after=start, limit=_TESTED_AT_ONCE)):
        current = [each for each in sweep.over(batch) if status in (None, each.status)]
        found += [each for each in current if condition is None or condition.matches(each.metadata)]
        start = batch[-1].item
    return [each.public() for each in found[:most]]


def _unswept(scope: Scope) -> expiry.Sweep:
    """Call it before the read that it corrects."""
    return expiry.due(scope.sql, profile.settled(scope, users.read(scope.sql)), scope.store.now())


def existing(sql: Sql, id: str, sweep: expiry.Sweep | None = None) -> StoredMemory:
    stored = memories.by_ids(sql, [id]) if id.isprintable() else []
    found = sweep.over(stored) if sweep else stored
    if not found:
        raise NotFound("This user has no memory with that id. It may have expired or been forgotten.")
    return found[0]
