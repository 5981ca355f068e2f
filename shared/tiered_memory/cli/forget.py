"""`forget` and `erase`."""

from typing import Annotated

import typer

from tiered_memory.cli import terminal
from tiered_memory.cli.store import MODELS, UserOption, YesOption, is_known, open_user
from tiered_memory.errors import NotFound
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
            terminal.confirm(f"Forget {_described(person, id)}, and all that was derived from it?")
        person.forget(id)
    terminal.say("Forgotten.")


def erase(context: typer.Context, user: UserOption, yes: YesOption = False) -> None:
    """Destroy everything of a user."""
    with open_user(context, user, without=MODELS) as person:
        known = is_known(person)
        if known and not yes:
            conversations = terminal.counted(len(person.sessions()), "conversation")
            terminal.confirm(f"Erase everything of {user!r}: {conversations} and all memories?")
        person.erase()  # for an unknown user too: an earlier erase may not have reached Redis
    if not known:
        raise NotFound("Nothing is stored for this user, so nothing was erased. Check --user and --tenant.")
    terminal.say(f"Erased everything of {user!r}.")


def _described(user: UserMemory, id: str) -> str:
    try:
        return f'the memory "{terminal.one_line(user.get(id).text, 120)}"'
    except NotFound:
        return "this message"
