"""The kinds of background work."""

from tiered_memory.runtime.store import Store
from tiered_memory.storage.jobs import Queue

INDEX, LEARN, DIGEST = "index", "learn", "digest"
LLM = "llm"
EPISODES = Queue("episode")


def indexing(store: Store) -> Queue:
    return Queue(INDEX, store.embedder_name)


def learning(store: Store) -> list[Queue]:
    """Rules first, then the LLM if there is one."""
    return [Queue(LEARN), *([Queue(LEARN, LLM)] if store.llm else [])]


def roles_read_by(store: Store, queue: Queue) -> set[str]:
    """Only the LLM learns from other roles than the user's."""
    roles = set(store.policy.learn_from) if store.policy.learn else set()
    return roles if queue.model else roles & {"user"}


def digesting(store: Store) -> Queue:
    return Queue(DIGEST, LLM if store.llm else "")


def workable(store: Store) -> list[Queue]:
    """The queues whose models this store has."""
    every = [*learning(store), Queue(DIGEST), digesting(store), EPISODES, Queue(INDEX), indexing(store)]
    return list(dict.fromkeys(every))
