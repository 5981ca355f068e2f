"""When a conversation's digest is due, and what makes it void."""

from collections.abc import Mapping

from tiered_memory.long_term import removal
from tiered_memory.runtime import queues
from tiered_memory.runtime.store import Store
from tiered_memory.storage import memories, messages, sessions
from tiered_memory.storage.sql import Row
from tiered_memory.storage.write import Write

_NO_DIGEST = {"digest": None, "digested_to": 0}


def queue_if_due(store: Store, write: Write, session: str, row: Row) -> None:
    """As soon as anything leaves the window, and from then on every few turns."""
    policy = store.policy
    turns, tokens = (policy.summary_every, 2 * policy.max_tokens) if row.digested_to else (1, policy.max_tokens)
    if not row.digest_due and (row.open_turns >= policy.max_turns + turns or row.open_tokens > tokens):
        _queue(store, write, session)


def set_goal(write: Write, session_id: str, goal: str | None) -> None:
    sessions.touch(write, session_id)
    sessions.change(write, sessions.key_of(session_id), goal=goal)
    write.audit("set_goal")


def clear(write: Write, session_id: str) -> None:
    session = sessions.key_of(session_id)
    if sessions.read(write, session) is not None:
        messages.clear(write, session)
        sessions.touch_after_change(write, session_id)
        sessions.change(write, session, **_NO_DIGEST, goal=None, open_turns=0, open_tokens=0, digest_due=False)
        write.audit("clear")


def rewind(store: Store, write: Write, session_id: str, *, start: int) -> None:
    """Take the messages from `start` on out of the transcript. They stay recallable."""
    session = sessions.key_of(session_id)
    messages.clear(write, session, start=start)
    if sessions.touch_after_change(write, session_id).digested_to >= start:
        _queue(store, write, session, **_NO_DIGEST)
    write.audit("rewind")


def void(store: Store, write: Write, first_items: Mapping[str, int]) -> None:
    """Drop the digests and episodes that may quote these sessions' messages from that item on, to be rebuilt."""
    for row in sessions.read_many(write, first_items):
        sessions.touch_after_change(write, row.session_id)
        if row.episode_id:
            sessions.change(write, row.session, episode_id=None, written_at=row.written_at)
            removal.destroy(store, write, memories.by_ids(write, [row.episode_id]))
            write.enqueue(queues.EPISODES, 0)
        if row.digested_to >= first_items[row.session]:
            _queue(store, write, row.session, **_NO_DIGEST)
    write.destroyed_text = True


def _queue(store: Store, write: Write, session: str, **values: object) -> None:
    sessions.change(write, session, digest_due=True, **values)
    write.enqueue(queues.digesting(store), 0)
