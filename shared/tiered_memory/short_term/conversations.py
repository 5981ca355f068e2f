"""Listing, naming and tagging a user's conversations."""

from typing import Any

from tiered_memory.errors import NotFound
from tiered_memory.inputs import checks
from tiered_memory.runtime.scope import Scope
from tiered_memory.runtime.store import Store
from tiered_memory.storage import conversations, sessions
from tiered_memory.storage.columns import moment
from tiered_memory.storage.conversations import Listed
from tiered_memory.storage.write import Write
from tiered_memory.text.tokens import cut_end, estimate_tokens, one_line
from tiered_memory.types import Conversation, Message

_DEFAULT_TITLE_TOKENS = 24
_READ_FOR_TITLE = 2000  # characters: enough for a secret that starts within the title to be recognised


def page(scope: Scope, *, limit: object, after: object) -> list[Conversation]:
    most = checks.optional_count(limit, "limit")
    last = None if after is None else sessions.key_of(checks.identifier(after, "after"))
    found = conversations.page(scope.sql, now=scope.store.now(), limit=most, after=last)
    if last is not None and not found and sessions.read(scope.sql, last) is None:
        raise NotFound("after names no conversation of this user. It may have been deleted: start from the first page.")
    return [_conversation(scope.store, each) for each in found]


def one(scope: Scope, session_id: str) -> Conversation | None:
    listed = conversations.one(scope.sql, sessions.key_of(session_id), now=scope.store.now())
    return listed and _conversation(scope.store, listed)


def update(scope: Scope, session_id: str, *, title: object, metadata: object) -> None:
    """What is `...` stays as it is."""
    changes: dict[str, Any] = {}
    if title is not ...:
        changes["title"] = None if title is None else scope.store.clean(checks.text(title, "title"))
    if metadata is not ...:
        changes["metadata"] = checks.metadata(metadata, "metadata")

    def work(write: Write) -> None:
        session = sessions.key_of(session_id)
        if sessions.read(write, session) is None:
            sessions.touch(write, session_id)
        sessions.change(write, session, **changes)
        write.audit("update")

    if changes:
        scope.write(work)


def _conversation(store: Store, listed: Listed) -> Conversation:
    question = Message("user", (listed.first_question or {}).get("content")).text
    opening = one_line(store.mask(question[:_READ_FOR_TITLE]))
    return Conversation(
        id=listed.session_id,
        title=listed.title or cut_end(opening, _DEFAULT_TITLE_TOKENS, estimate_tokens),
        started_at=moment(listed.started_at),
        updated_at=moment(listed.updated_at),
        messages=listed.messages,
        metadata=listed.metadata or {},
    )
