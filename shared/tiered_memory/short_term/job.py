"""The jobs that keep a conversation's running summary, and keep it as an episode once it ends."""

import logging
from collections.abc import Sequence
from dataclasses import asdict

from tiered_memory.errors import ModelError
from tiered_memory.long_term import ledger, removal
from tiered_memory.runtime.scope import Scope, in_micros
from tiered_memory.runtime.step import Step
from tiered_memory.runtime.store import Store
from tiered_memory.short_term import summary
from tiered_memory.short_term.summary import Digest
from tiered_memory.short_term.turns import Turn, turns_of
from tiered_memory.short_term.window import stride
from tiered_memory.storage import memories, messages, sessions
from tiered_memory.storage.jobs import Job
from tiered_memory.storage.links import Statement
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.storage.sessions import StoredSession
from tiered_memory.storage.write import Write
from tiered_memory.text.tokens import estimate_tokens

_log = logging.getLogger(__name__)
_MESSAGES_A_STEP = 1000
_PROMPT_TOKENS = 3000
_SHORTEST_EPISODE = 3
_EPISODES_A_STEP = 16


def digest_session(scope: Scope, job: Job) -> Step:
    store, now = scope.store, scope.store.now()
    due = sessions.to_digest(scope.sql)
    if not due:
        return Step()
    row = due[0]
    window = _window(store, messages.newest(scope.sql, row.session, now=now, limit=20 * store.policy.max_turns))
    first_shown = window[-1].items[0] if window else 0
    start = row.digested_to + 1
    read = messages.of_session(scope.sql, row.session, start=start, now=now, limit=_MESSAGES_A_STEP, cleared_too=False)
    left = [stored for stored in read if stored.item < first_shown]
    working = Digest(**row.digest) if row.digest else Digest()
    if left:
        working = _folded(store, working, left, use_llm=bool(job.queue.model))

    def commit(write: Write) -> None:
        current = sessions.read(write, row.session)
        if current is None or (current.version, current.digested_to) != (row.version, row.digested_to):
            write.enqueue(job.queue, 0)
            return
        # The next update is due `summary_every` turns after a full window. What was added meanwhile counts towards it.
        turns = (store.policy.max_turns if left else len(window)) + current.open_turns - row.open_turns
        tokens = min(sum(map(_tokens, window)), store.policy.max_tokens) + current.open_tokens - row.open_tokens
        folded = {"digest": asdict(working), "digested_to": left[-1].item} if left else {}
        more = len(left) == _MESSAGES_A_STEP or turns >= store.policy.max_turns + store.policy.summary_every
        sessions.change(write, row.session, **folded, open_turns=turns, open_tokens=tokens, digest_due=more)
        if more:
            write.enqueue(job.queue, 0)

    return Step(commit, resume_from=0 if due[1:] else None, reads=lambda sql: sessions.read(sql, row.session))


def keep_episodes(scope: Scope) -> Step:
    store = scope.store
    ended = sessions.ended(
        scope.sql, silent_since=store.now() - in_micros(store.policy.episode_after), limit=_EPISODES_A_STEP
    )
    episodes = [(row, _episode(scope, row)) for row in ended]

    def commit(write: Write) -> None:
        for row, episode in episodes:
            current = sessions.read(write, row.session)
            if current is None or current.stamp != row.stamp or not current.episode_due:
                continue
            removal.destroy(store, write, memories.episodes_of(write, [row.session]))
            if episode is not None:
                draft, at = episode
                draft.statements = [Statement(at, write.next_item(), row.session_id)]
                ledger.create(store, write, draft)
            sessions.change(write, row.session, episode_due=False)

    return Step(commit, resume_from=0 if len(ended) == _EPISODES_A_STEP else None)


def _episode(scope: Scope, row: StoredSession) -> tuple[StoredMemory, int] | None:
    """The running summary with the last turns folded in, and the time at which the conversation ended."""
    store, now = scope.store, scope.store.now()
    working, start, turns, last = Digest(**row.digest) if row.digest else Digest(), row.digested_to + 1, 0, None
    while read := messages.of_session(
        scope.sql, row.session, start=start, now=now, limit=_MESSAGES_A_STEP, cleared_too=True
    ):
        working, start, last = _folded(store, working, read, use_llm=False), read[-1].item + 1, read[-1]
        turns += sum(stored.message.role == "user" for stored in read)
    if last is None or not working.summary or (turns < _SHORTEST_EPISODE and not row.digest):
        return None
    expiries = [each for each in (working.expires_at, scope.expiry("summary", now)) if each is not None]
    metadata = {"session_id": row.session_id}
    return StoredMemory(
        text=working.summary, kind="summary", metadata=metadata, expires_at=min(expiries, default=None)
    ), last.at


def _window(store: Store, newest_first: Sequence[StoredMessage]) -> list[Turn]:
    """About the turns that a context shows just after others have left it, newest first."""
    kept: list[Turn] = []
    room = store.policy.max_tokens // 2
    fewest = store.policy.max_turns - stride(store.policy.max_turns) + 1
    for turn in turns_of(newest_first):
        room -= _tokens(turn)
        if kept and (room < 0 or len(kept) == fewest):
            break
        kept.append(turn)
    return kept


def _tokens(turn: Turn) -> int:
    return sum(estimate_tokens(message.text) for message in turn.messages if message.role != "tool")


def _folded(store: Store, working: Digest, new: Sequence[StoredMessage], *, use_llm: bool) -> Digest:
    count = store.policy.token_counter
    limit = min(store.policy.summary_tokens, store.policy.max_tokens // 5)
    usable = [stored for stored in new if stored.recallable]
    said = [(role, store.mask(text[:20_000])) for role, text in summary.speaker_texts(each.message for each in usable)]
    story = working.summary
    if said and limit > 1:
        written = _written_by_llm(store, story, said, limit) if use_llm else ""
        story = written or summary.extract_summary(story, said, limit=limit, count=count)
    expiries = [each for each in (working.expires_at, *(stored.expires_at for stored in usable)) if each is not None]
    entities = summary.entities(working.entities, (text for role, text in said if role == "user"))
    requests = summary.requests(working.requests, said, count) if limit > 1 else []
    return Digest(story, entities, requests, min(expiries, default=None))


def _written_by_llm(store: Store, previous: str, said: Sequence[tuple[str, str]], limit: int) -> str:
    count = store.policy.token_counter
    if sum(count(text) for _, text in said) > _PROMPT_TOKENS:
        said = [
            ("excerpts", line)
            for line in summary.extract_summary("", said, limit=_PROMPT_TOKENS, count=count).splitlines()
        ]
    try:
        reply = (
            store.llm.complete(summary.summary_prompt(previous, said, limit=limit, count=count)) if store.llm else ""
        )
    except ModelError as error:
        _log.warning("The summary is extractive this time. %s", error)
        return ""
    return store.mask(summary.summary_in(reply, limit=limit, count=count))
