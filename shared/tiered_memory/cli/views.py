"""Hits, facts and a context, as a person reads them."""

from collections.abc import Mapping, Sequence

from rich.table import Table
from rich.text import Text

from tiered_memory.cli import terminal
from tiered_memory.types import Context, Hit, Memory

_KIND_WIDTH = 14  # leaves room for a message's id in 80 columns


def hits(found: Sequence[Hit]) -> Table:
    rows = (
        (f"{hit.score:.2f}", terminal.day(hit.at), terminal.one_line(hit.kind, _KIND_WIDTH), _with_id(hit.text, hit.id))
        for hit in found
    )
    return terminal.table(("Score", "Date", "Kind", "Text and id"), rows)


def facts(profile: Mapping[str, Memory]) -> Table:
    rows = (
        (key, terminal.day(memory.valid_from), _with_id(memory.text, memory.id, "pinned" if memory.pinned else ""))
        for key, memory in profile.items()
    )
    return terminal.table(("Key", "Since", "Text and id"), rows)


def token_split(context: Context) -> str:
    return ", ".join(f"{part} {tokens:,}" for part, tokens in context.token_split.items() if tokens)


def _with_id(text: str, id: str, remark: str = "") -> Text:
    """The id has a line of its own, so that it can be copied whole from a narrow terminal."""
    return Text.assemble(terminal.one_line(text), "\n", terminal.plain(f"{id} {remark}".strip(), "dim"))
