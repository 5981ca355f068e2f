"""`recall` and `facts`."""

import json
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import typer
from rich.table import Table

from tiered_memory.cli import terminal, views
from tiered_memory.cli.store import MODELS, JsonOption, UserOption, open_user
from tiered_memory.errors import InvalidInput
from tiered_memory.inputs import checks
from tiered_memory.user import UserMemory

Found = TypeVar("Found")
AsOfOption = Annotated[str | None, typer.Option("--as-of", metavar="TIME", help="What was true at this time.")]


def recall(
    context: typer.Context,
    query: Annotated[str, typer.Argument(metavar="QUERY", help="A question, or some words.")],
    user: UserOption,
    k: Annotated[int, typer.Option("-k", "--limit", metavar="N", min=1, help="The most hits.")] = 5,
    kind: Annotated[
        list[str] | None, typer.Option("--kind", metavar="KIND", help="Only this kind, such as message. Repeatable.")
    ] = None,
    since: Annotated[str | None, typer.Option("--since", metavar="TIME", help="From this time on.")] = None,
    until: Annotated[str | None, typer.Option("--until", metavar="TIME", help="Before this time.")] = None,
    as_of: AsOfOption = None,
    where: Annotated[
        str | None, typer.Option("--where", metavar="JSON", help='A condition on metadata: {"price": {"$lt": 9}}.')
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Search a user's messages and memories, best first."""
    with open_user(context, user) as person:
        hits = person.recall(
            query,
            k=k,
            kinds=kind or None,
            since=checks.optional_moment(since, "--since"),
            until=checks.optional_moment(until, "--until"),
            as_of=checks.optional_moment(as_of, "--as-of"),
            where=None if where is None else _condition(where),
        )
        _show(hits, views.hits, person, as_json=as_json, if_empty="Nothing relevant was found.")


def facts(context: typer.Context, user: UserOption, as_of: AsOfOption = None, as_json: JsonOption = False) -> None:
    """Show a user's profile: each key with its value."""
    with open_user(context, user, without=MODELS) as person:
        profile = dict(sorted(person.facts(as_of=checks.optional_moment(as_of, "--as-of")).items()))
        _show(profile, views.facts, person, as_json=as_json, if_empty="No facts are known.")


def _condition(where: str) -> Any:
    try:
        return json.loads(where)
    except ValueError as error:
        raise InvalidInput(f"""--where is not JSON: {error}. Write it as '{{"price": {{"$lt": 9}}}}'.""") from None


def _show(found: Found, view: Callable[[Found], Table], user: UserMemory, *, as_json: bool, if_empty: str) -> None:
    if not found:
        terminal.note(if_empty if user.exists() else "Nothing is stored for this user. Check --user and --tenant.")
    if as_json:
        terminal.print_json(found)
    elif found:
        terminal.console().print(view(found))
