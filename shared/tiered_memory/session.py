"""`Session`: one conversation."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from types import EllipsisType
from typing import TYPE_CHECKING, Any

from tiered_memory.concurrency import tally
from tiered_memory.concurrency.twins import twin
from tiered_memory.errors import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.inputs.messages import MessageLike, checked_messages
from tiered_memory.inputs.where import checked_where
from tiered_memory.retention import forget
from tiered_memory.runtime.scope import Scope
from tiered_memory.runtime.telemetry import span
from tiered_memory.short_term import conversations, working_memory
from tiered_memory.storage import messages as stored_messages
from tiered_memory.storage import sessions
from tiered_memory.turn import add, context, sync
from tiered_memory.types import Context, Message
from tiered_memory.worker.catch_up import catch_up

if TYPE_CHECKING:
    from tiered_memory.user import UserMemory

__all__ = ["Session"]


class Session:
    """Get one from `UserMemory.session`."""

    def __init__(self, scope: Scope, id: str) -> None:
        self._scope = scope
        self._id = id

    @property
    def id(self) -> str:
        """The id that `UserMemory.session` was given, as a string."""
        return self._id

    def __repr__(self) -> str:
        return f"Session({self._id!r}, user={self._scope.identity.user_id!r})"

    def add(self, messages: MessageLike | Iterable[MessageLike], *, learn: bool = True) -> list[Message]:
        """Store one message or many, all or none, and return those written.

        A message with a known id is skipped, or replaced in place if its content changed. `learn=False` keeps the
        messages out of long-term memory, the archive and summaries.
        """
        with span("add"):
            return add.add(self._scope, self._id, self._checked(messages), learn=checks.flag(learn, "learn"))

    def sync(self, messages: Iterable[MessageLike], *, learn: bool = True) -> list[Message]:
        """Take a whole resent history, and add what follows the transcript.

        Where the two differ, the transcript is rewound to follow the history, and nothing is learned twice.
        `learn` is that of `add`.
        """
        with span("sync"):
            return sync.sync(self._scope, self._id, self._checked(messages), learn=checks.flag(learn, "learn"))

    def messages(self, last: int | None = None) -> list[Message]:
        """The transcript in the order written, or its last messages."""
        limit, now = checks.optional_count(last, "last"), self._scope.store.now()
        found = stored_messages.newest(self._scope.sql, sessions.key_of(self._id), now=now, limit=limit)
        return [stored.message for stored in reversed(found)]

    def context(
        self,
        query: str | None = None,
        *,
        max_tokens: int | None = None,
        shared: Iterable[UserMemory] = (),
        where: Mapping[str, Any] | None = None,
        note_use: bool = True,
    ) -> Context:
        """What to send to the model for `query`, by default the last user message. It stores no message.

        Once tool steps follow the question, window and block stay as they were, and each request extends the last.

        Args:
            query: The question, whether it is stored yet or not.
            max_tokens: A budget in place of the policy's. It bounds the tool steps too, unless the policy was given
                `turn_tokens`.
            shared: Other users to recall from too.
            where: A condition on metadata, as for `recall`. Of the profile it leaves out only what has one of the
                fields and fails, such as an instruction that was given in a message that fails.
            note_use: False leaves the recalled memories to fade as if they had not been used.
        """
        return self._context(query, max_tokens=max_tokens, shared=shared, where=checked_where(where), note_use=note_use)

    def _context(
        self, query: str | None = None, *, max_tokens: int | None = None, shared: Iterable[UserMemory] = (), **more: Any
    ) -> Context:
        """For the adapters: `more` are the other fields of `context.Options`."""
        budget = None if max_tokens is None else checks.count(max_tokens, "max_tokens", least=1)
        question = None if query is None else checks.text(query, "query", may_be_blank=True)
        others = [getattr(user, "_scope", None) for user in shared] if isinstance(shared, Iterable) else [None]
        scopes = {(scope.store, scope.owner): scope for scope in others if isinstance(scope, Scope)}
        if not all(isinstance(scope, Scope) for scope in others):
            raise InvalidInput("shared must be a list of user handles, such as [memory.user('team')].")
        scopes.pop((self._scope.store, self._scope.owner), None)
        with span("context"):
            catch_up(self._scope, in_session=sessions.key_of(self._id), embedded_too=True)
            options = context.Options(max_tokens=budget, shared=list(scopes.values()), **more)
            built = context.build(self._scope, self._id, question, options)
            tally.add(tokens=built.tokens, cards=len(built.hits), degraded=len(built.degraded))
            return built

    def set_goal(self, text: str | None) -> None:
        """Keep this task in view at every turn. None removes it."""
        goal = None if text is None else self._scope.store.clean(checks.text(text, "The goal", may_be_blank=True))
        self._scope.write(
            lambda write: working_memory.set_goal(write, self._id, goal if goal and goal.strip() else None)
        )

    def update(
        self, *, title: str | EllipsisType | None = ..., metadata: Mapping[str, Any] | EllipsisType | None = ...
    ) -> None:
        """Name and tag the conversation, for `UserMemory.conversations`. What is left out stays as it is.

        Args:
            title: Its name. None goes back to the start of its first question.
            metadata: Any JSON object, in place of the present one.
        """
        conversations.update(self._scope, self._id, title=title, metadata=metadata)

    def clear(self) -> None:
        """Empty transcript, summary, goal and entities. What was said and learned stays recallable."""
        self._scope.write_if_known(lambda write: working_memory.clear(write, self._id))

    def forget(self, message_id: str) -> None:
        """Destroy one message, and the memories that have no other source."""
        key = stored_messages.key_of(self._id, checks.identifier(message_id, "message_id"))
        with span("forget"):
            forget.forget(self._scope, stored_messages.hit_id(self._scope.owner, key))

    def delete(self) -> None:
        """Destroy all the conversation's messages, cleared ones too, as `forget` does."""
        with span("delete"):
            forget.delete_session(self._scope, self._id)

    def _checked(self, messages: MessageLike | Iterable[MessageLike]) -> list[Message]:
        store = self._scope.store
        return checked_messages(messages, store.redact if store.policy.redact else None)

    aadd = twin(add, writes=True)
    async_ = twin(sync, writes=True)
    amessages = twin(messages)
    acontext = twin(context)
    aset_goal = twin(set_goal, writes=True)
    aupdate = twin(update, writes=True)
    aclear = twin(clear, writes=True)
    aforget = twin(forget, writes=True)
    adelete = twin(delete, writes=True)


# The twin of `sync` would be the keyword `async`. It is there for code that builds the name.
setattr(Session, "async", Session.async_)
