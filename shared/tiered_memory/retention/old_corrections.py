"""Links that the first release did not store, without which a forgotten message's words would stay in a memory.

After "My hearing is on Friday" and "No, I meant Saturday", it named only the second message as the new memory's source.
"""

from dataclasses import replace
from functools import partial

from tiered_memory.language.rules import dialogue, extract
from tiered_memory.language.terms import terms
from tiered_memory.long_term import ledger
from tiered_memory.runtime.scope import Scope
from tiered_memory.runtime.store import Store
from tiered_memory.storage import memories, messages, schema, sessions, users
from tiered_memory.storage.columns import moment
from tiered_memory.storage.messages import StoredMessage
from tiered_memory.storage.write import Write

_LONGEST_ANSWER = 50  # messages between a turn and its correction
_EXPIRED_TOO = 0


def link_in_store(store: Store) -> None:
    """Call it before the store is re-indexed, which ends its first format. Doing it twice is harmless."""
    if schema.index_format(store.database) > 1:
        return
    for identity in users.everyone(store.database):
        scope = Scope(store, identity, via="upgrade")
        if messages.demoted_questions(scope.sql):
            scope.write_if_known(partial(link, store))


def link(store: Store, write: Write) -> None:
    for turn in messages.demoted_questions(write):
        if correction := _correction_of(write, turn):
            _quote(store, write, turn, correction)


def _correction_of(write: Write, turn: StoredMessage) -> StoredMessage | None:
    """The user's next message, if it corrects this one and states nothing by itself."""
    session = sessions.key_of(turn.session_id)
    later = messages.of_session(
        write, session, start=turn.item + 1, now=_EXPIRED_TOO, limit=_LONGEST_ANSWER, cleared_too=True
    )
    following = next((each for each in later if each.message.role == "user"), None)
    if following is None or not dialogue.correction(following.message.text):
        return None
    return None if extract(following.message.text, at=moment(following.at)) else following


def _quote(store: Store, write: Write, turn: StoredMessage, correction: StoredMessage) -> None:
    only_in_turn = set(terms(turn.message.text)) - set(terms(correction.message.text))
    for memory in memories.resting_on(write, [correction.source]):
        if turn.source in memory.sources or only_in_turn.isdisjoint(terms(memory.text)):
            continue
        statements = [
            each._replace(quotes=(*each.quotes, turn.source)) if each.source == correction.source else each
            for each in memory.statements
        ]
        ledger.relink(store, write, replace(memory, statements=statements))
