"""`restore`: the whole file is checked first, and then written in one transaction."""

from typing import Any

from tiered_memory.errors import InvalidInput
from tiered_memory.inputs.messages import redacted
from tiered_memory.retention import old_corrections
from tiered_memory.runtime.scope import Scope
from tiered_memory.runtime.store import Store
from tiered_memory.storage import items, messages
from tiered_memory.storage.items import StoredItem
from tiered_memory.storage.links import Statement, Wording
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.storage.tombstones import Tombstone
from tiered_memory.storage.write import Write
from tiered_memory.text.strings import map_strings
from tiered_memory.transfer.report import TransferReport
from tiered_memory.transfer.snapshot import envelope
from tiered_memory.transfer.snapshot.merge import Contents, Merge
from tiered_memory.transfer.snapshot.records import (
    TYPES,
    ForgottenRecord,
    Header,
    ItemRecord,
    MemoryRecord,
    MessageRecord,
    SessionRecord,
)
from tiered_memory.transfer.source import Source, checked_path, fault, nothing_written
from tiered_memory.transfer.spool import Spool


def restore(scope: Scope, path: object, *, replacing: bool) -> TransferReport:
    file_path = checked_path(path)

    def work(write: Write) -> TransferReport:
        if replacing:
            write.empty()
            write.user.timezone = scope.timezone
        write.user.timezone = write.user.timezone or contents.timezone
        write.audit("replace" if replacing else "restore")
        report = Merge(scope, write, contents).run()
        if reader.version == 1:
            old_corrections.link(scope.store, write)
        return report

    with Spool[Any]() as sessions, Spool[Any]() as written, Spool[Any]() as documents, Spool[Any]() as forgotten:
        contents = Contents(sessions, written, documents, forgotten)
        reader = _Reader(scope.store, contents)
        with nothing_written(file_path, "restored"), file_path.open("rb") as file:
            reader.read(Source(file))
        contents.taken_paths = _held_by_others(scope, contents)
        report = scope.write(work)
    if replacing:
        scope.store.database.scrub()
    return report


def _held_by_others(scope: Scope, contents: Contents) -> set[str]:
    """A namespace and key name one item in the whole tenant."""
    paths = (item.path for batch in contents.documents.batches() for item in batch)
    held = items.at_paths(scope.store.database, scope.identity.tenant, paths)
    return {item.path for item in held if item.owner != scope.owner}


class _Reader:
    def __init__(self, store: Store, contents: Contents) -> None:
        self._store = store
        self._contents = contents
        self.version = 0
        self._position = 0
        self._last_said: dict[str, int | None] = {}
        """For each session, the time of its last message so far."""
        self._named_episodes: dict[str, str] = {}
        self._cleared: dict[tuple[str, int], list[str]] = {}
        """By session and fingerprint, the keys of the cleared messages that may still get a copy."""

    def read(self, source: Source) -> None:
        for number, given in envelope.read(source):
            try:
                self._header(given) if number == 1 else self._record(given)
            except InvalidInput as error:
                raise fault(number, f"it was altered, or is not valid. {error}") from None

    def _header(self, given: dict[str, Any]) -> None:
        header = Header.read(given, "header")
        self.version = header.version
        self._contents.timezone = header.timezone

    def _record(self, given: dict[str, Any]) -> None:
        name = given.pop("type", None)
        if not isinstance(name, str) or name not in TYPES:
            raise InvalidInput(f"type must be one of {', '.join(TYPES)}.")
        match TYPES[name].read(given, name):
            case SessionRecord() as session:
                self._session(session)
            case MessageRecord() as message:
                self._message(message.stored())
            case MemoryRecord() as memory:
                self._memory(memory.stored())
            case ItemRecord() as item:
                self._document(item.stored())
            case ForgottenRecord() as forgotten:
                self._forgotten(forgotten.stored())

    def _session(self, session: SessionRecord) -> None:
        if session.id in self._last_said:
            raise InvalidInput("The session is there twice.")
        self._last_said[session.id] = None
        if session.episode:
            self._named_episodes[session.episode] = session.id
        self._note_positions(session.digested_to, session.summaries_after)
        session.title = self._clean(session.title)
        session.goal = self._clean(session.goal)
        if working := session.working_memory:
            working.summary = self._clean(working.summary)
            working.entities = self._clean(working.entities)
            working.requests = self._clean(working.requests)
        self._contents.sessions.add(session)

    def _message(self, stored: StoredMessage) -> None:
        if stored.session_id not in self._last_said:
            raise InvalidInput("The message's session has no record above it.")
        self._last_said[stored.session_id] = stored.at
        if self.version == 1:
            stored.copy_of = self._original_of(stored)
        if self._store.policy.redact:
            stored.message = redacted(stored.message, self._store.redact)
        self._item(stored)

    def _original_of(self, stored: StoredMessage) -> str | None:
        """Version 1 does not link the copies that `sync` made. One is out of recall, and repeats a cleared message."""
        said = stored.session_id, messages.fingerprint(stored.message)
        if (alike := self._cleared.get(said)) and not stored.recallable:
            return alike[-1] if stored.cleared else alike.pop()  # an original has one copy in the transcript at most
        if stored.cleared:
            self._cleared.setdefault(said, []).append(stored.key)
        return None

    def _memory(self, memory: StoredMemory) -> None:
        memory.text = self._clean(memory.text)
        memory.value = self._clean(memory.value)
        memory.statements = [self._cleaned(each) for each in memory.statements]
        if self.version == 1 and (summed_up := self._session_summed_up(memory)):
            memory.statements = [each._replace(session_id=summed_up, message_id=None) for each in memory.statements]
        self._note_positions(*(each.order for each in memory.statements))
        self._item(memory)

    def _cleaned(self, statement: Statement) -> Statement:
        if statement.wording is None:
            return statement
        text, value, metadata = statement.wording
        return statement._replace(wording=Wording(self._clean(text), self._clean(value), metadata))

    def _session_summed_up(self, memory: StoredMemory) -> str | None:
        """In version 1 a session names one episode. A second, left by a race, is told by its date and metadata."""
        if memory.id in self._named_episodes:
            return self._named_episodes[memory.id]
        session_id = memory.metadata.get("session_id")
        if memory.kind != "summary" or len(memory.metadata) != 1 or not isinstance(session_id, str):
            return None
        return session_id if self._last_said.get(session_id) == memory.valid_from < memory.changed_at else None

    def _document(self, item: StoredItem) -> None:
        redact = self._store.redact
        self._contents.documents.add(
            item._replace(value=map_strings(item.value, redact), texts=map_strings(item.texts, redact))
        )

    def _forgotten(self, stone: Tombstone) -> None:
        self._note_positions(stone.item)
        self._contents.forgotten.add(stone)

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
