"""`mcp`: one user's memory as tools for any MCP client."""

from collections.abc import Callable
from functools import wraps
from importlib import import_module
from importlib.metadata import version
from typing import Annotated, Any

import typer

from tiered_memory.cli.background import finish_work
from tiered_memory.cli.mcp_tools import INSTRUCTIONS, Tools
from tiered_memory.cli.store import TimezoneOption, UserOption, open_memory
from tiered_memory.errors import NotFound, TieredMemoryError, require

SharedOption = Annotated[
    list[str] | None,
    typer.Option("--shared", metavar="ID", help="Also read this user's memory, such as a project's. Repeatable."),
]


def mcp(context: typer.Context, user: UserOption, timezone: TimezoneOption = None, shared: SharedOption = None) -> None:
    """Serve a user's memory to an MCP client over stdio.

    The tools are context, remember, recall, facts and forget. They change no other user, and read only those that
    --shared names.
    """
    require("mcp", feature="The MCP server", extra="mcp")
    with open_memory(context, create=True, worker=True) as memory:
        person = memory.user(user, timezone=timezone, via="mcp")
        others = [memory.user(id) for id in dict.fromkeys(shared or ()) if id != user]
        if unknown := [other.id for other in others if not other.exists()]:
            raise NotFound(
                f"--shared names {unknown[0]!r}, for whom nothing is stored. Check the id and --tenant, "
                "or fill that memory first with `tiered-memory import`."
            )
        _server(Tools(person, others)).run("stdio")
        finish_work(person)


def _server(tools: Tools) -> Any:
    from mcp.types import ToolAnnotations

    # Both major versions of the SDK are served, because langchain-mcp-adapters needs the first.
    if version("mcp").startswith("1."):
        home, name, options = "mcp.server.fastmcp", "FastMCP", {}
    else:
        home, name, options = "mcp.server.mcpserver", "MCPServer", {"version": version("llm-tiered-memory")}
    server_class = getattr(import_module(home), name)
    server = server_class("tiered-memory", instructions=INSTRUCTIONS, log_level="WARNING", **options)
    tool_error = import_module(f"{home}.exceptions").ToolError
    for tool, description in tools.described().items():
        hints = {
            "readOnlyHint": tool not in (tools.remember, tools.forget),
            "destructiveHint": tool == tools.forget,
            "openWorldHint": False,
        }
        server.add_tool(
            _raising(tool_error, tool),
            description=description,
            annotations=ToolAnnotations.model_validate(hints),
            structured_output=False,
        )
    return server


def _raising(tool_error: type[Exception], tool: Callable[..., str]) -> Callable[..., str]:
    """The SDK keeps the text of any other exception from the model, which then cannot mend its call."""

    @wraps(tool)
    def call(**arguments: Any) -> str:
        try:
            return tool(**arguments)
        except TieredMemoryError as error:
            raise tool_error(str(error)) from None

    return call
