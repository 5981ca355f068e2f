"""How a command gets its store and its user, and the options that commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from tiered_memory.errors import NotFound
from tiered_memory.memory import TieredMemory
from tiered_memory.runtime import settings
from tiered_memory.storage.connect import parse_url
from tiered_memory.user import UserMemory

UserOption = Annotated[str, typer.Option("--user", metavar="ID", help="Whose memory.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
YesOption = Annotated[bool, typer.Option("--yes", help="Do not ask before destroying.")]


@dataclass(frozen=True)
class Options:
    """What stood before the command. `flags` holds only the settings that were given."""

    flags: dict[str, Any]
    tenant: str | None


def chosen_settings(context: typer.Context, **overrides: Any) -> dict[str, Any]:
    """The arguments of `TieredMemory`: overrides, then flags, environment and defaults."""
    return settings.resolve(context.obj.flags | overrides)


@contextmanager
def open_memory(
    context: typer.Context, *, create: bool = False, worker: bool = False, **overrides: Any
) -> Iterator[TieredMemory]:
    """The store, as the chosen tenant sees it. Without `create`, no file is made and no schema is changed."""
    chosen = chosen_settings(context, worker=worker, **overrides)
    if not create:
        _require_file(chosen["url"])
        chosen["migrate"] = False
    with TieredMemory(**chosen) as memory:
        yield memory if context.obj.tenant is None else memory.tenant(context.obj.tenant)


@contextmanager
def open_user(context: typer.Context, user: str) -> Iterator[UserMemory]:
    """A user of a store that exists."""
    with open_memory(context) as memory:
        yield memory.user(user, via="cli")


def _require_file(location: object) -> None:
    url = parse_url(location)
    if url.drivername == "sqlite" and not (path := Path(str(url.database)).expanduser()).exists():
        raise NotFound(
            f"There is no store at {path.absolute()}. Check --url or TIERED_MEMORY_URL, "
            "or create one with `tiered-memory import` or `tiered-memory migrate`."
        )
