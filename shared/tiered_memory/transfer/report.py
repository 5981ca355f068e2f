"""What an import, export or restore gives back."""

from dataclasses import dataclass, field

__all__ = ["TransferReport"]

KNOWN = "known or forgotten"


@dataclass(frozen=True, kw_only=True)
class TransferReport:
    """`messages`, `memories` and a store's `items` count what was written. `reasons` splits `skipped`, the rest."""

    format: str
    messages: int = 0
    memories: int = 0
    items: int = field(default=0, repr=False)
    skipped: int = 0
    reasons: dict[str, int] = field(default_factory=dict, compare=False, repr=False)

    def __post_init__(self) -> None:
        if unexplained := self.skipped - sum(self.reasons.values()):
            object.__setattr__(self, "reasons", {KNOWN: unexplained} | self.reasons)
