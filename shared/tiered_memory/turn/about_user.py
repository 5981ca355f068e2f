"""What a block tells the model about the user."""

from typing import NamedTuple

from tiered_memory.long_term import profile
from tiered_memory.long_term.profile import Profile
from tiered_memory.runtime.scope import Scope
from tiered_memory.short_term.window import Window
from tiered_memory.storage.columns import moment
from tiered_memory.storage.memories import StoredMemory
from tiered_memory.storage.users import User
from tiered_memory.text.tokens import cut_end
from tiered_memory.turn.block import Line

_FACT_TOKENS = 200


class AboutUser(NamedTuple):
    """The most important first. Each line has its memory as its subject."""

    essential: list[Line]
    """Admitted before any earlier turn."""
    helpful: list[Line]


def lines(scope: Scope, user: User | None, window: Window, now: int) -> AboutUser:
    known = profile.profile(scope, user, now) if user else Profile([], [])
    policy, zone = scope.store.policy, scope.zone(user)
    proposed = {memory.chain: memory for memory in known.pending}

    def line(section: str, memory: StoredMemory) -> Line:
        text = memory.text if memory.pinned else cut_end(memory.text, _FACT_TOKENS, policy.token_counter)
        label = memory.key if memory.key and memory.kind != "instruction" else memory.kind
        text = f"[{moment(memory.valid_from).astimezone(zone).date()}] {label}: {text}"
        if change := proposed.get(memory.chain):
            text += f" (unconfirmed change: {cut_end(change.text, _FACT_TOKENS, policy.token_counter)})"
        return Line(section, text, memory)

    pinned = [memory for memory in known.current if memory.pinned]
    others = known.current[len(pinned) :][: policy.profile_items]
    return AboutUser([line("pinned", each) for each in pinned], [line("profile", each) for each in others])
