"""The part of `Policy` that steers recall."""

from collections.abc import Collection
from dataclasses import dataclass

from tiered_memory.errors import InvalidInput
from tiered_memory.policy.defaults import Default, is_whole_number

SIGNALS = ("meaning", "contrast", "keywords", "time", "conversation", "speaker", "wording", "kind", "weight", "age")
_RANGES = {"cards": (0, 1000), "card_tokens": (10, 10_000), "query_variants": (0, 3), "rerank_top": (0, 1000)}
_SWITCHES = ("recall_gate", "recall_follow_ups", "recall_newer_first", "recall_cut")


@dataclass(frozen=True, kw_only=True)
class RecallOptions:
    cards: int = Default(20)
    """The most cards in a context; 0 turns recall off there. Left out, the question decides how many of 20."""
    card_tokens: int = Default(120)
    """The size of one card. With `cards` also left out, the best five may take 250, and all shrink to fit the room."""
    recall_gate: bool = True
    """Recall nothing for small talk, or for a question that has nothing to do with the user."""
    recall_follow_ups: bool = True
    """Let a follow-up such as "and in Shanghai?" borrow the words of the turn before."""
    query_variants: int = 0
    """How many other wordings of each query the LLM is asked for, up to 3."""
    recall_signals: Collection[str] = SIGNALS
    """The parts of a score, as `Hit.why` names them."""
    rerank_top: int = 30
    """How many of the best candidates a reranker reads."""
    recall_newer_first: bool = True
    """Of two statements that conflict, put the newer first."""
    recall_cut: bool = True
    """Drop weak matches and near-duplicates."""
    min_similarity: float | None = None
    """The cosine that a hit found by meaning alone must reach. `None` suits it to the embedder."""

    def __post_init__(self) -> None:
        for name, (least, most) in _RANGES.items():
            value = getattr(self, name)
            if not is_whole_number(value) or not least <= value <= most:
                raise InvalidInput(f"Policy.{name} must be a whole number from {least} to {most}.")
        for name in _SWITCHES:
            if not isinstance(getattr(self, name), bool):
                raise InvalidInput(f"Policy.{name} must be True or False.")
        similarity = self.min_similarity
        if similarity is not None and (type(similarity) not in (int, float) or not -1 <= similarity <= 1):
            raise InvalidInput("Policy.min_similarity must be a cosine from -1 to 1, or None.")
        object.__setattr__(self, "recall_signals", _checked_signals(self.recall_signals))


def _checked_signals(signals: object) -> tuple[str, ...]:
    if not isinstance(signals, list | tuple | set | frozenset) or any(name not in SIGNALS for name in signals):
        raise InvalidInput(f"Policy.recall_signals must be a list of some of these: {', '.join(SIGNALS)}.")
    if "meaning" not in signals and "keywords" not in signals:
        raise InvalidInput("Policy.recall_signals would find nothing. Add 'meaning' or 'keywords'.")
    return tuple(name for name in SIGNALS if name in signals)
