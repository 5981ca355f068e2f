"""The `inspect` command."""

from typing import Annotated

import typer

from tiered_memory.cli.store import open_memory


def inspect(
    context: typer.Context,
    port: Annotated[int, typer.Option("--port", metavar="PORT", help="On 127.0.0.1; 0 takes any free one.")] = 0,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
) -> None:
    """See and mend what is remembered, in a local web page. Ctrl+C stops it."""
    from tiered_memory.inspector import serve

    with open_memory(context) as memory:
        serve(memory, port=port, open_browser=not no_browser)
