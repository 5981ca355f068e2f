"""`restore`: the whole file is checked first, and then written in one transaction."""

from dataclasses import replace
from typing import Any

from tiered_memory.errors import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.inputs.messages import redacted
from tiered_memory.runtime.scope import Scope
from tiered_memory.runtime.store import Store
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.storage.write import Write
from tiered_memory.text.strings import map_strings
from tiered_memory.transfer.report import TransferReport
from tiered_memory.transfer.snapshot import envelope, fields, records
from tiered_memory.transfer.snapshot.fields import Fields
from tiered_memory.transfer.snapshot.merge import Contents, Merge
from tiered_memory.transfer.snapshot.records import Record, SavedSession
from tiered_memory.transfer.source import Source, checked_path, fault, nothing_written
from tiered_memory.transfer.spool import Spool

_TYPES = fields.one_of(("session", "message", "memory", "forgotten"))


def restore(scope: Scope, path: object, *, replacing: bool) -> TransferReport:
    file_path = checked_path(path)

    def work(write: Write) -> TransferReport:
        if replacing:
            write.empty()
            write.user.timezone = scope.timezone
        write.user.timezone = write.user.timezone or contents.timezone
        write.audit("replace" if replacing else "restore")
        return Merge(scope.store, write, contents).run()

    with Spool[Any]() as sessions, Spool[Any]() as items, Spool[Any]() as forgotten:
        contents = Contents(sessions, items, forgotten)
        with nothing_written(file_path, "restored"), file_path.open("rb") as file:
            _Reader(scope.store, contents).read(Source(file))
        report = scope.write(work)
    if replacing:
        scope.store.database.scrub()
    return report


class _Reader:
    def __init__(self, store: Store, contents: Contents) -> None:
        self._store, self._contents = store, contents
        self._session_ids: set[str] = set()
        self._episodes: dict[str | None, str] = {}
        self._position = 0

    def read(self, source: Source) -> None:
        for number, record in envelope.read(source):
            try:
                self._header(record) if number == 1 else self._record(record)
            except InvalidInput as error:
                raise fault(number, f"it was altered, or is not valid. {error}") from None

    def _header(self, record: Record) -> None:
        header = Fields(record, "header")
        header.take("exported_at", fields.time)
        header.take("user", checks.identifier)
        self._contents.timezone = header.done(header.optional("timezone", lambda name, _: checks.zone_name(name)))

    def _record(self, record: Record) -> None:
        kind = _TYPES(record.pop("type", None), "type")
        given = Fields(record, kind)
        if kind == "session":
            self._session(records.to_session(given))
        elif kind == "message":
            self._message(records.to_message(given))
        elif kind == "memory":
            self._memory(records.to_memory(given))
        else:
            stone = records.to_forgotten(given)
            self._note_positions(stone.item)
            self._contents.forgotten.add(stone)

    def _session(self, session: SavedSession) -> None:
        if session.id in self._session_ids:
            raise InvalidInput("The session is there twice.")
        self._session_ids.add(session.id)
        self._episodes[session.episode_id] = session.id
        self._note_positions(session.digested_to, session.summaries_after)
        digest = session.digest
        if digest:
            summary, entities, requests = self._clean([digest.summary, digest.entities, digest.requests])
            digest = replace(digest, summary=summary, entities=entities, requests=requests)
        self._contents.sessions.add(replace(session, goal=self._clean(session.goal), digest=digest))

    def _message(self, stored: StoredMessage) -> None:
        if stored.session_id not in self._session_ids:
            raise InvalidInput("The message's session has no record above it.")
        if self._store.policy.redact:
            stored.message = redacted(stored.message, self._store.redact)
        self._item(stored)

    def _memory(self, memory: StoredMemory) -> None:
        memory.text, memory.value = self._clean([memory.text, memory.value])
        if summed_up := self._episodes.get(memory.id):
            memory.statements = [each._replace(session_id=summed_up) for each in memory.statements]
        self._note_positions(*(each.order for each in memory.statements))
        self._item(memory)

    def _item(self, stored: StoredMessage | StoredMemory) -> None:
        if stored.item <= self._position:
            raise InvalidInput("Its position must be above that of the message or memory before it.")
        self._position = stored.item
        self._note_positions(stored.item)
        self._contents.items.add(stored)

    def _note_positions(self, *positions: int | None) -> None:
        self._contents.positions.extend(filter(None, positions))

    def _clean(self, value: Any) -> Any:
        """This store's policy may be stricter than that of the one which wrote the file."""
        return map_strings(value, self._store.clean)
