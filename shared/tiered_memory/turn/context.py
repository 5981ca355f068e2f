"""`context`: reading what one model call needs of the three tiers."""

from collections.abc import Sequence

from tiered_memory.archive.heads import MESSAGE
from tiered_memory.long_term import profile
from tiered_memory.runtime.scope import Scope
from tiered_memory.short_term import transcript
from tiered_memory.short_term.summary import Digest
from tiered_memory.short_term.window import Window
from tiered_memory.storage import sessions
from tiered_memory.turn.budget import Assembly
from tiered_memory.types import Context


def build(
    scope: Scope, session_id: str, query: str | None, *, budget: int, shared: Sequence[Scope], note_use: bool
) -> Context:
    store, session = scope.store, sessions.key_of(session_id)
    now = store.now()
    found, row = sessions.read_with_user(scope.sql, session) or (None, None)
    user = profile.settled(scope, found)
    stored = transcript.newest_first(scope, session, row.stamp, now) if row and row.stamp else ()
    window = Window(
        stored,
        query,
        stored_as=query and store.redact(query),
        max_turns=store.policy.max_turns,
        count=store.policy.token_counter,
    )
    working = Digest(**row.digest) if row and row.digest else Digest()
    if working.expires_at is not None and working.expires_at <= now:
        working = Digest()
    context = Assembly(scope, user, window, budget, now).run(row.goal if row else None, working, shared)
    if note_use and (used := [hit.id for hit in context.hits if hit.kind != MESSAGE]):
        for each in (scope, *shared):  # an id means nothing to any user but its owner
            each.store.activity.note_use(each.identity, used, now)
    return context
