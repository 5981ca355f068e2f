"""When a conversation's digest is due, and what makes it void."""

from collections.abc import Mapping

from tiered_memory.long_term import removal
from tiered_memory.runtime import queues
from tiered_memory.runtime.store import Store
from tiered_memory.storage import memories, messages, sessions, tombstones
from tiered_memory.storage.sessions import StoredSession
from tiered_memory.storage.write import Write


def queue_if_due(store: Store, write: Write, session: str, row: StoredSession) -> None:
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
        tombstones.clear(write, session)
        sessions.touch_after_change(write, session_id)
        sessions.drop_digest(write, session, goal=None, open_turns=0, open_tokens=0, digest_due=False)
        write.audit("clear")


def rewind(store: Store, write: Write, session_id: str, *, start: int) -> None:
    """Take the messages from `start` on out of the transcript. They stay recallable."""
    session = sessions.key_of(session_id)
    messages.clear(write, session, start=start)
    if sessions.touch_after_change(write, session_id).digested_to >= start:
        _rebuild_digest(store, write, session)
    write.audit("rewind")


def void(store: Store, write: Write, first_items: Mapping[str, int]) -> None:
    """Drop the digests and episodes that may quote these sessions' messages from that item on, to be rebuilt."""
    for row in sessions.read_many(write, first_items):
        sessions.touch_after_change(write, row.session_id)
        if episodes := memories.episodes_of(write, [row.session]):
            sessions.change(write, row.session, written_at=row.written_at)
            removal.destroy(store, write, episodes)
            write.enqueue(queues.EPISODES, 0)
        if row.digested_to >= first_items[row.session]:
            _rebuild_digest(store, write, row.session)
    write.destroyed_text = True


def stop_summing_up(store: Store, write: Write, session_id: str) -> None:
    """Its episode was forgotten, so no later summary draws on what has been said so far."""
    session = sessions.key_of(session_id)
    void(store, write, {session: 0})
    sessions.change(write, session, summaries_after=write.next_item())
    sessions.drop_digest(write, session)


def _rebuild_digest(store: Store, write: Write, session: str) -> None:
    sessions.drop_digest(write, session)
    _queue(store, write, session)


def _queue(store: Store, write: Write, session: str) -> None:
    sessions.change(write, session, digest_due=True)
    write.enqueue(queues.digesting(store), 0)
