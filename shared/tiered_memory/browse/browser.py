"""`Browser`: the reads that an operator's or a privacy screen needs."""

from collections.abc import Iterable
from functools import partial

from tiered_memory.browse import pages
from tiered_memory.browse.rehearsal import rehearse
from tiered_memory.browse.values import Counts, Loss, Page, Record
from tiered_memory.concurrency.twins import twin
from tiered_memory.errors import InvalidInput, NotFound
from tiered_memory.inputs import checks
from tiered_memory.language.finding import Needle
from tiered_memory.retention import forget
from tiered_memory.runtime.scope import Scope
from tiered_memory.short_term import conversations
from tiered_memory.storage import browse, items, memories, messages, sessions
from tiered_memory.storage.columns import has_expired
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.types import Conversation, Id, Item, Memory, Message, Source


class Browser:
    """Get one from `UserMemory.browse`. It shows what is stored, unranked, and changes nothing."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def counts(self) -> Counts:
        """How many conversations, archived messages, memories and items the user has."""
        now = self._scope.store.now()
        totals = browse.totals(self._scope.sql, now=now)
        kinds = browse.kinds(self._scope.sql, now=now)
        return Counts(**totals._asdict(), memories=sum(kinds.values()), kinds=kinds)

    def conversation(self, id: Id) -> Conversation | None:
        """One line of `UserMemory.conversations`, or None if the user has no such conversation."""
        return conversations.one(self._scope, checks.identifier(id, "The session id"))

    def messages(
        self,
        *,
        session: Id | None = None,
        containing: str | None = None,
        cleared: bool | None = None,
        recallable: bool | None = None,
        before: int | None = None,
        after: int | None = None,
        limit: int = 50,
    ) -> Page[Record]:
        """A page of messages, by default the newest of all conversations.

        Args:
            session: Only those of this conversation.
            containing: Only those that have this text, in any case and even within a word. Tool calls are searched
                too. It reads messages until the page is full, so a rare text costs a pass over all of them.
            cleared: Only those that were cleared from their transcript, or only the others.
            recallable: Only those that recall can find, or only the others.
            before: Only those with a lower `Record.number`.
            after: The first ones with a higher `Record.number`.
            limit: The size of the page.
        """
        needle = _needle(containing)
        session_id = checks.optional_identifier(session, "session")
        read = partial(
            browse.messages_in,
            self._scope.sql,
            now=self._scope.store.now(),
            session=None if session_id is None else sessions.key_of(session_id),
            cleared=_optional_flag(cleared, "cleared"),
            recallable=_optional_flag(recallable, "recallable"),
        )
        keep = None if needle is None else lambda stored: any(map(needle.is_in, _texts_of(stored.message)))
        return pages.page(read, self._record, keep=keep, before=before, after=after, limit=limit)

    def memories(
        self,
        *,
        kind: str | None = None,
        status: str | None = None,
        pinned: bool | None = None,
        containing: str | None = None,
        before: int | None = None,
        after: int | None = None,
        limit: int = 50,
    ) -> Page[Memory]:
        """A page of memories, by default the newest. The arguments work as those of `messages` do."""
        status = checks.optional_status(status)
        needle = _needle(containing)
        read = partial(
            browse.memories_in,
            self._scope.sql,
            now=self._scope.store.now(),
            kind=checks.optional_identifier(kind, "kind"),
            status=status,
            pinned=_optional_flag(pinned, "pinned"),
        )
        keep = None if needle is None else lambda stored: needle.is_in(stored.text) or needle.is_in(stored.key or "")
        return pages.page(read, StoredMemory.public, keep=keep, before=before, after=after, limit=limit)

    def find(self, names: Iterable[str | Source]) -> dict[str | Source, Record | Memory | Item]:
        """What each name stands for. One that is unknown, forgotten or expired is left out.

        Args:
            names: Ids from hits, memories, items or the audit trail, or pairs of a session id and a message id.
        """
        if isinstance(names, str) or not isinstance(names, Iterable):
            raise InvalidInput("names must be a list of ids, or of (session id, message id) pairs.")
        sql, now = self._scope.sql, self._scope.store.now()
        keys = {name: self._message_key(name) for name in map(_name, names)}
        ids = [name for name, key in keys.items() if key is None and isinstance(name, str) and name.isprintable()]

        def lasts(expires_at: int | None) -> bool:
            return not has_expired(expires_at, now)

        said = messages.by_keys(sql, {key for key in keys.values() if key})
        found: dict[str | Source, Record | Memory | Item] = {
            name: self._record(said[key]) for name, key in keys.items() if key in said and lasts(said[key].expires_at)
        }
        found |= {each.id: each.public() for each in memories.by_ids(sql, ids) if lasts(each.expires_at)}
        others = [id for id in ids if id not in found]
        found |= {each.id: each.public() for each in items.by_ids(sql, others) if lasts(each.expires_at)}
        return {name: found[name] for name in keys if name in found}

    def would_forget(self, id: str, *, history: bool = True) -> Loss:
        """All that `UserMemory.forget` would take, for asking before it is done.

        It makes the change and rolls it back, so it holds the user's write lock for that long.

        Raises:
            NotFound: If the user has nothing with that id.
        """
        named = checks.identifier(id, "id")
        whole = checks.flag(history, "history")
        outcome = rehearse(self._scope, lambda write: forget.destroy_named(self._scope, write, named, history=whole))
        if not outcome.destroyed:
            raise NotFound("This user has no message or memory with that id. It may already be forgotten.")
        return Loss(
            destroyed=tuple(self.find(outcome.destroyed).values()),
            unrecalled=tuple(each for each in self.find(outcome.unrecalled).values() if isinstance(each, Record)),
            revived=tuple(each for each in self.find(outcome.revived).values() if isinstance(each, Memory)),
        )

    def _message_key(self, name: str | Source) -> str | None:
        return messages.key_in(self._scope.owner, name) if isinstance(name, str) else messages.key_of(*name)

    def _record(self, stored: StoredMessage) -> Record:
        return Record(
            id=messages.hit_id(self._scope.owner, stored.key),
            number=stored.item,
            session_id=stored.session_id,
            message=stored.message,
            masked_text=self._scope.store.mask(stored.message.text),
            cleared=stored.cleared,
            recallable=stored.recallable,
        )

    acounts = twin(counts)
    aconversation = twin(conversation)
    amessages = twin(messages)
    amemories = twin(memories)
    afind = twin(find)
    awould_forget = twin(would_forget, writes=True)


def _name(name: object) -> str | Source:
    if isinstance(name, tuple | list) and len(name) == 2:
        return checks.identifier(name[0], "A session id"), checks.identifier(name[1], "A message id")
    return checks.identifier(name, "An id")


def _needle(containing: object) -> Needle | None:
    return None if containing is None else Needle(checks.text(containing, "containing"))


def _optional_flag(value: object, what: str) -> bool | None:
    return None if value is None else checks.flag(value, what)


def _texts_of(message: Message) -> list[str]:
    calls = [f"{call['function']['name']}({call['function']['arguments']})" for call in message.tool_calls]
    return [message.text, *calls]
