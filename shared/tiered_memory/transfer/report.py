"""What an import, export or restore gives back."""

from dataclasses import dataclass

__all__ = ["TransferReport"]


@dataclass(frozen=True, kw_only=True)
class TransferReport:
    """`messages` and `memories` count what was written; `skipped` those that were known or forgotten already."""

    format: str
    messages: int = 0
    memories: int = 0
    skipped: int = 0
