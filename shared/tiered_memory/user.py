"""`UserMemory`: all that is known of one user."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from datetime import timedelta, tzinfo
from typing import Any

from tiered_memory.browse.browser import Browser
from tiered_memory.concurrency.twins import twin
from tiered_memory.inputs import checks
from tiered_memory.items import reads as item_reads
from tiered_memory.long_term import calls, correction, fields
from tiered_memory.recall import arguments
from tiered_memory.retention import forget
from tiered_memory.runtime.scope import Scope
from tiered_memory.runtime.telemetry import span
from tiered_memory.session import Session
from tiered_memory.short_term import conversations
from tiered_memory.storage import audit, sessions, users
from tiered_memory.transfer.report import TransferReport
from tiered_memory.types import AuditEntry, Conversation, Hit, Id, Item, Memory, Time
from tiered_memory.worker.catch_up import catch_up
from tiered_memory.worker.flush import flush
from tiered_memory.worker.progress import reported

__all__ = ["UserMemory"]


class UserMemory:
    """Get one from `TieredMemory.user`."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    @property
    def id(self) -> str:
        """The id that `TieredMemory.user` was given, as a string."""
        return self._scope.identity.user_id

    def __repr__(self) -> str:
        return f"UserMemory({self.id!r})"

    def session(self, id: Id) -> Session:
        """A handle on one conversation. It costs nothing, and the conversation exists from its first write."""
        return Session(self._scope, checks.identifier(id, "The session id"))

    def exists(self) -> bool:
        """Whether anything was ever stored for this user, and not erased since."""
        return users.read(self._scope.sql) is not None

    def browse(self) -> Browser:
        """Counts, pages, text search and lookups of what is stored, for an operator's or a privacy screen."""
        return Browser(self._scope)

    def sessions(self, *, limit: int | None = None, after: Id | None = None) -> list[str]:
        """The ids of the user's conversations, sorted. `after` is the last id of the page before."""
        limit, after = checks.optional_count(limit, "limit"), checks.optional_identifier(after, "after")
        return [row.session_id for row in sessions.page(self._scope.sql, limit=limit, after=after)]

    def conversations(self, *, limit: int | None = None, after: Id | None = None) -> list[Conversation]:
        """The user's conversations as a sidebar lists them, the most recently written first.

        Args:
            limit: The most to return. By default, all.
            after: The last id of the page before.

        Raises:
            NotFound: If `after` names no conversation.
        """
        return conversations.page(self._scope, limit=limit, after=after)

    def items(self, *, limit: int | None = 100, after: str | None = None) -> list[Item]:
        """What a `TieredStore` holds for this user, in the order written. `after` is the last id of the page before."""
        return item_reads.page(self._scope, limit=limit, after=after)

    def remember(
        self,
        text: str,
        *,
        key: str | None = None,
        kind: str = "fact",
        value: Any = None,
        ttl: timedelta | None = None,
        pinned: bool = False,
        derived_from: Iterable[str] = (),
        metadata: Mapping[str, Any] | None = None,
        at: Time | None = None,
    ) -> Memory:
        """Store a memory at once. A key holds one value: the latest `at` wins, and the others stay in its history.

        Args:
            text: One statement that makes sense on its own. Secrets in it are masked.
            key: For something with one current value, such as "city".
            kind: Such as "fact", "preference", "instruction", "event", "task", or one of your own.
            value: Any JSON, for your own code to read.
            ttl: How long to keep it, from now.
            pinned: True puts it into every context, and keeps it from fading.
            derived_from: The ids of the memories that it rests on. It is forgotten with them.
            metadata: A JSON object, which `where` can test.
            at: When it became true. By default, now.

        Raises:
            InvalidInput: For a bad argument. Nothing is then stored.
        """
        with span("remember"):
            return calls.remember(
                self._scope,
                text,
                key=key,
                kind=kind,
                value=value,
                ttl=ttl,
                pinned=pinned,
                derived_from=derived_from,
                metadata=metadata,
                at=at,
            )

    def recall(
        self,
        query: str,
        *,
        k: int = 5,
        kinds: Iterable[str] | None = None,
        since: Time | None = None,
        until: Time | None = None,
        as_of: Time | None = None,
        where: Mapping[str, Any] | None = None,
    ) -> list[Hit]:
        """The messages and memories that fit the query, best first; none if nothing is relevant.

        Args:
            query: A question, or some words.
            k: The most hits.
            kinds: Only these kinds of memory. "message" stands for messages.
            since: Only what was said from this time on.
            until: Only what was said before this time.
            as_of: What was true at this time, rather than now.
            where: A condition on metadata, such as {"price": {"$lt": 9}}.
        """
        with span("recall"):
            return arguments.recall(
                self._scope, query, k=k, kinds=kinds, since=since, until=until, as_of=as_of, where=where
            )

    def cards(self, query: str, *, k: int = 5) -> dict[str, str]:
        """What fits the query, best first, as the dated lines that a context shows: each under its `Hit.id`.

        It is for a search tool of your own. The lines hold the user's words, so give them to a model as data.
        """
        with span("recall"):
            return arguments.cards(self._scope, query, k=k)

    def facts(self, *, as_of: Time | None = None) -> dict[str, Memory]:
        """Each key's value now, or at that time."""
        catch_up(self._scope)
        return calls.facts(self._scope, as_of)

    def profile(self, model: type[fields.Model]) -> fields.Model:
        """The current facts as that pydantic model. Each field takes the value of the key of its name or alias.

        A value that does not fit its field is left out. Raises `InvalidInput` if a required field then has none.
        """
        return fields.filled(model, self.facts())

    def history(self, key: str) -> list[Memory]:
        """All the values of a key, oldest first."""
        return calls.history(self._scope, checks.identifier(key, "key"))

    def get(self, id: str) -> Memory:
        """One memory, whatever its status. Raises `NotFound` if this user has none with that id."""
        return calls.get(self._scope, checks.identifier(id, "id"))

    def memories(
        self,
        *,
        kind: str | None = None,
        status: str | None = None,
        where: Mapping[str, Any] | None = None,
        limit: int | None = 100,
        after: str | None = None,
    ) -> list[Memory]:
        """The user's memories in the order written, past and rejected ones too.

        Args:
            kind: Only this kind, such as "instruction".
            status: Only this status, such as "active".
            where: A condition on metadata, as for `recall`.
            limit: The most to return. None gives all.
            after: The last id of the page before.
        """
        return calls.page(self._scope, kind=kind, status=status, where=where, limit=limit, after=after)

    def correct(
        self, id: str, text: str, *, key: str | None = correction.FOLLOW, value: Any = correction.FOLLOW
    ) -> Memory:
        """Replace a wrong memory. The old one is rejected: it was never true.

        Left out, `key` and `value` follow the new text where they can be read from it. A key of your own stays.
        """
        return correction.correct(self._scope, checks.identifier(id, "id"), text, key=key, value=value)

    def pin(self, id: str, *, pinned: bool = True) -> Memory:
        """A pinned memory is in every context, and never fades."""
        return calls.pin(self._scope, checks.identifier(id, "id"), checks.flag(pinned, "pinned"))

    def pending(self) -> list[Memory]:
        """The changes that wait for the user's word."""
        return self.memories(status="pending", limit=None)

    def resolve(self, id: str, *, accept: bool) -> Memory:
        """Make a pending change the current value, or reject it."""
        return calls.resolve(self._scope, checks.identifier(id, "id"), checks.flag(accept, "accept"))

    def related(self, entity: str, *, depth: int = 1) -> list[Memory]:
        """The relations within `depth` steps of an entity or its aliases, nearest first."""
        return calls.related(self._scope, entity, depth)

    def reminders(self) -> list[Memory]:
        """Due and long-open tasks, imminent events and pending changes. Each then keeps quiet for a cool-down."""
        return calls.raise_reminders(self._scope)

    def forget(self, id: str, *, history: bool = True) -> None:
        """Destroy what a `Memory.id` or `Hit.id` names, and all that was derived from it.

        Args:
            id: Of a message, a memory or a store's item.
            history: False spares the other values of a memory's key, such as the right one beside a rejected one.
        """
        with span("forget"):
            forget.forget(self._scope, checks.identifier(id, "id"), history=checks.flag(history, "history"))

    def erase(self) -> None:
        """Destroy everything of this user. One audit entry records that it was done."""
        with span("erase"):
            forget.erase(self._scope)

    def export(self, path: str | os.PathLike[str]) -> TransferReport:
        """Write everything of this user to one readable file, which `restore` takes on any store."""
        from tiered_memory.transfer.snapshot.export import export

        with span("export"):
            return export(self._scope, path)

    def restore(self, path: str | os.PathLike[str], *, replace: bool = False) -> TransferReport:
        """Merge an export, skipping known and forgotten ids. `replace=True` rolls the user back to it, atomically."""
        from tiered_memory.transfer.snapshot.restore import restore

        with span("restore"):
            return restore(self._scope, path, replacing=checks.flag(replace, "replace"))

    def import_file(
        self,
        path: str | os.PathLike[str],
        *,
        format: str | None = None,
        session: Id | None = None,
        encoding: str | None = None,
        date_order: str | None = None,
        timezone: str | tzinfo | None = None,
        roles: Mapping[str, str] | None = None,
        progress: Callable[[int, int | None], object] | None = None,
    ) -> TransferReport:
        """Bring in a chat log, memories, notes or a git history, with their times. Repeating it is harmless.

        Args:
            path: A file, a folder of notes, or a git repository.
            format: "json", "csv", "chat", "markdown", "text", "notes" or "git". By default it is detected.
            session: Put all messages into this conversation.
            encoding: One of Python's codecs. By default it is detected.
            date_order: "dmy", "mdy" or "ymd", for dates such as 03/04/25.
            timezone: The zone of times that name none. By default, UTC.
            roles: Each speaker's role, as in {"Ana": "user"}.
            progress: Called with the records done and their total, which is None while the file is being checked.

        Raises:
            InvalidInput: With the line and the cause, if the file is broken or ambiguous. Nothing is then stored.
        """
        from tiered_memory.transfer.importer import import_file

        with span("import"):
            return import_file(
                self._scope,
                path,
                format=format,
                session=session,
                encoding=encoding,
                date_order=date_order,
                timezone=timezone,
                roles=roles,
                progress=progress,
            )

    def audit(
        self,
        *,
        limit: int | None = 100,
        after: int | None = None,
        action: str | None = None,
        via: str | None = None,
        item: str | None = None,
    ) -> list[AuditEntry]:
        """What changed, newest first.

        Args:
            limit: The most to return. None gives all.
            after: The last id of the page before.
            action: Only this action, such as "forget".
            via: Only this writer's changes.
            item: Only the entries that name this id.
        """
        return audit.entries(
            self._scope.sql,
            limit=checks.optional_count(limit, "limit"),
            before=None if after is None else checks.count(after, "after", most=2**62),
            action=checks.optional_identifier(action, "action"),
            via=checks.optional_identifier(via, "via"),
            item=checks.optional_identifier(item, "item"),
        )

    def flush(self, *, progress: Callable[[int, int], object] | None = None) -> bool:
        """Finish this user's background work alone. False if some of it failed, and stays queued.

        Args:
            progress: Called from another thread, twice a second, with the chunks indexed and their total.
        """
        with span("flush"), reported(self._scope, progress) if progress else nullcontext():
            return flush(self._scope.store, None, owner=self._scope.owner)

    aexists = twin(exists)
    asessions = twin(sessions)
    aconversations = twin(conversations)
    aitems = twin(items)
    aremember = twin(remember, writes=True)
    arecall = twin(recall)
    acards = twin(cards)
    afacts = twin(facts)
    aprofile = twin(profile)
    ahistory = twin(history)
    aget = twin(get)
    amemories = twin(memories)
    acorrect = twin(correct, writes=True)
    apin = twin(pin, writes=True)
    apending = twin(pending)
    aresolve = twin(resolve, writes=True)
    arelated = twin(related)
    areminders = twin(reminders)
    aforget = twin(forget, writes=True)
    aerase = twin(erase, writes=True)
    aexport = twin(export)
    arestore = twin(restore, writes=True)
    aimport_file = twin(import_file, writes=True)
    aaudit = twin(audit)
    aflush = twin(flush)
