"""`forget` and `erase`."""

from typing import Annotated

import typer

from tiered_memory.browse.values import Record
from tiered_memory.cli import terminal
from tiered_memory.cli.store import MODELS, UserOption, YesOption, open_user
from tiered_memory.errors import NotFound
from tiered_memory.types import Item, Memory
from tiered_memory.user import UserMemory


def forget(
    context: typer.Context,
    id: Annotated[str, typer.Argument(metavar="ID", help="An id that `recall` or `facts` showed.")],
    user: UserOption,
    yes: YesOption = False,
) -> None:
    """Destroy a memory or message, and what was derived from it."""
    with open_user(context, user) as person:
        if not yes:
            _confirm_forgetting(person, id)
        person.forget(id)
    terminal.say("Forgotten.")


def erase(context: typer.Context, user: UserOption, yes: YesOption = False) -> None:
    """Destroy everything of a user."""
    with open_user(context, user, without=MODELS) as person:
        known = person.exists()
        if known and not yes:
            conversations = terminal.counted(len(person.sessions()), "conversation")
            terminal.confirm(f"Erase everything of {user!r}: {conversations} and all memories?")
        person.erase()  # for an unknown user too: an earlier erase may not have reached Redis
    if not known:
        raise NotFound("Nothing is stored for this user, so nothing was erased. Check --user and --tenant.")
    terminal.say(f"Erased everything of {user!r}.")


def _confirm_forgetting(user: UserMemory, id: str) -> None:
    loss = user.browse().would_forget(id)
    for each in loss.destroyed:
        terminal.note(f"This destroys {_described(each)}")
    if loss.unrecalled:
        terminal.note(f"{terminal.counted(len(loss.unrecalled), 'message')} will never be recalled again.")
    terminal.confirm("Forget all of that?" if len(loss.destroyed) > 1 else "Forget it?")


def _described(thing: Record | Memory | Item) -> str:
    if isinstance(thing, Record):
        return f'the message "{terminal.one_line(thing.masked_text, 120)}"'
    if isinstance(thing, Item):
        return f'the item "{terminal.one_line(thing.key, 120)}"'
    return f'the {thing.status} memory "{terminal.one_line(thing.text, 120)}"'
