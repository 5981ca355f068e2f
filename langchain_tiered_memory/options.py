"""How much of a conversation the application hands over, and the conversation as those options let a run use it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from langchain_core.runnables import RunnableConfig, ensure_config

from langchain_tiered_memory import identity
from tiered_memory import Context, Message, TieredMemory, UserMemory
from tiered_memory.inputs import checks
from tiered_memory.runtime import nesting
from tiered_memory.sharing import checked_shared
from tiered_memory.turn import known

Shared = Iterable[UserMemory] | Callable[[RunnableConfig], Iterable[UserMemory] | None] | None
"""Other users to recall from, or a function from the run's config to them."""


@dataclass
class Options:
    memory: TieredMemory
    window: bool = True
    write: bool = True
    learn: bool = True
    shared: Shared = None
    tenant_key: str | None = None
    max_tokens: int | None = None

    def __post_init__(self) -> None:
        identity.checked(self.memory, self.tenant_key)
        for name in ("window", "write", "learn"):
            checks.flag(getattr(self, name), name)
        if self.max_tokens is not None:
            checks.count(self.max_tokens, "max_tokens", least=1)
        if not callable(self.shared):
            self.shared = checked_shared(self.shared)

    def user(self, user_id: object, config: RunnableConfig | None) -> UserMemory:
        return identity.user_of(self.memory, user_id, config, tenant_key=self.tenant_key)

    def others(self, config: RunnableConfig | None) -> list[UserMemory]:
        return checked_shared(self.shared(ensure_config(config)) if callable(self.shared) else self.shared)


class Conversation:
    """The session that a run names. Making one touches no database."""

    def __init__(
        self, options: Options, config: RunnableConfig | None = None, *, user_id: Any = None, session_id: Any = None
    ) -> None:
        self.options = options
        self.config = ensure_config(config)
        self.user = options.user(user_id, config)
        self.session = self.user.session(identity.thread_of(config) if user_id is None else session_id)
        self.owner = self.user._scope.owner
        self.key = (options.memory._store, self.owner, self.session.id)

    def context(self, query: str | None = None, *, task: bool = False, **turn: Any) -> Context:
        """An agent with a `task` sees nothing of the conversation, so the latest turns may be recalled for it too."""
        session = self.user.session(nesting.EMPTY_SESSION) if task else self.session
        return session._context(query, max_tokens=self.options.max_tokens, shared=self._others, **turn)

    def known(self, ids: Iterable[str | None]) -> set[str]:
        """Those of these ids that the session has, or had before they were cleared or forgotten."""
        return known.among(self.user._scope, self.session.id, [id for id in ids if id])

    def add(self, messages: Iterable[Message], *, learn: bool = True) -> None:
        self.session.add(messages, learn=learn and self.options.learn)

    def sync(self, messages: Iterable[Message]) -> None:
        self.session.sync(messages, learn=self.options.learn)

    @cached_property
    def _others(self) -> list[UserMemory]:
        return self.options.others(self.config)
