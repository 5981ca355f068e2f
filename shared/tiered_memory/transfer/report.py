"""What an import, export or restore gives back."""

from dataclasses import dataclass, field

__all__ = ["TransferReport"]

KNOWN = "known or forgotten"


@dataclass(frozen=True, kw_only=True)
class TransferReport:
    """`messages` and `memories` count what was written, and `skipped` what was not. `reasons` splits that count."""

    format: str
    messages: int = 0
    memories: int = 0
    skipped: int = 0
    reasons: dict[str, int] = field(default_factory=dict, compare=False, repr=False)

    def __post_init__(self) -> None:
        if unexplained := self.skipped - sum(self.reasons.values()):
            object.__setattr__(self, "reasons", {KNOWN: unexplained} | self.reasons)
