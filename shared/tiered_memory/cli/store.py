"""How a command gets its store and its user, and the options that commands share."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from tiered_memory.cli import terminal
from tiered_memory.errors import NotFound
from tiered_memory.memory import TieredMemory
from tiered_memory.runtime import settings
from tiered_memory.storage.connect import parse_url
from tiered_memory.user import UserMemory

UserOption = Annotated[str, typer.Option("--user", metavar="ID", help="Whose memory.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
YesOption = Annotated[bool, typer.Option("--yes", help="Do not ask before destroying.")]
TimezoneOption = Annotated[
    str | None, typer.Option("--timezone", metavar="ZONE", help="The user's time zone, such as Asia/Shanghai.")
]
MODELS = ("embedder", "llm", "reranker")


@dataclass(frozen=True)
class Options:
    """What stood before the command. `flags` holds only the settings that were given."""

    flags: dict[str, Any]
    tenant: str | None


def chosen_settings(context: typer.Context) -> dict[str, Any]:
    """The arguments of `TieredMemory`: from the flags, then the environment, then the defaults."""
    return settings.resolve({**context.obj.flags, "worker": False})


@contextmanager
def open_memory(
    context: typer.Context, *, create: bool = False, worker: bool = False, without: Collection[str] = ()
) -> Iterator[TieredMemory]:
    """The store, as the chosen tenant sees it.

    Without `create`, no file is made and no schema is changed. `without` names the settings to switch off.
    """
    chosen: dict[str, Any] = chosen_settings(context) | dict.fromkeys(without)
    if not create:
        _require_file(chosen["url"])
        chosen["migrate"] = False
    embedder_was_named = "embedder" in context.obj.flags or os.environ.get(f"{settings.PREFIX}EMBEDDER")
    if chosen["embedder"] and not embedder_was_named and (other := _other_embedder(chosen)):
        # A forgotten flag must not have an application's whole store embedded again.
        terminal.note(f"This store is embedded by {other}. Without --embedder, only keywords are used.", "yellow")
        chosen["embedder"] = None
    chosen["worker"] = worker
    with TieredMemory(**chosen) as memory:
        yield memory if context.obj.tenant is None else memory.tenant(context.obj.tenant)


@contextmanager
def open_user(context: typer.Context, user: str, *, without: Collection[str] = ()) -> Iterator[UserMemory]:
    """A user of a store that exists."""
    with open_memory(context, without=without) as memory:
        yield memory.user(user, via="cli")


def _other_embedder(chosen: dict[str, Any]) -> str | None:
    with TieredMemory(**chosen) as memory:
        return memory.other_embedder()


def _require_file(location: object) -> None:
    url = parse_url(location)
    if url.drivername == "sqlite" and not (path := Path(str(url.database)).expanduser()).exists():
        raise NotFound(
            f"There is no store at {path.absolute()}. Check --url or TIERED_MEMORY_URL, "
            "or create one with `tiered-memory import` or `tiered-memory migrate`."
        )
