"""The commands, the options before them, and how a failure becomes an exit code."""

import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version as installed_version
from itertools import dropwhile
from typing import Annotated, Any

import typer

from tiered_memory.cli import forget, operate, recall, terminal, transfer
from tiered_memory.cli.chat import chat
from tiered_memory.cli.demo import demo
from tiered_memory.cli.doctor import doctor
from tiered_memory.cli.inspect import inspect
from tiered_memory.cli.mcp import mcp
from tiered_memory.cli.store import Options
from tiered_memory.errors import InvalidInput, TieredMemoryError

PROGRAM = "tiered-memory"
FAILED, BAD_INPUT = 1, 2

# Typer's own tracebacks would show local variables, which hold users' text and the database's password.
app = typer.Typer(
    name=PROGRAM,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        terminal.say(f"{PROGRAM} {installed_version('llm-tiered-memory')}")
        raise typer.Exit


def _setting(flag: str, metavar: str, help: str, **more: Any) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, **more)


@app.callback()
def _options(
    context: typer.Context,
    url: Annotated[str | None, _setting("--url", "URL", "A SQLite file or postgresql://...")] = None,
    tenant: Annotated[
        str | None, _setting("--tenant", "ID", "The tenant whose users are meant.", envvar="TIERED_MEMORY_TENANT")
    ] = None,
    embedder: Annotated[
        str | None,
        _setting("--embedder", "NAME", "local, multilingual, openai:MODEL, sentence-transformers:MODEL or none."),
    ] = None,
    llm: Annotated[str | None, _setting("--llm", "NAME", "What learns and summarises: openai:MODEL or none.")] = None,
    reranker: Annotated[str | None, _setting("--reranker", "NAME", "sentence-transformers:MODEL or none.")] = None,
    redis_url: Annotated[str | None, _setting("--redis-url", "URL", "redis://... or none.")] = None,
    policy: Annotated[str | None, _setting("--policy", "NAME", "auto, minimal, chat or task.")] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Memory for LLM applications. Start with: tiered-memory demo

    These options stand before the command. One left out comes from TIERED_MEMORY_<OPTION>, then from its default.
    """
    optional = {"embedder": embedder, "llm": llm, "reranker": reranker, "redis_url": redis_url}
    given = {name: value for name, value in ({"url": url, "policy": policy} | optional).items() if value is not None}
    flags = {name: None if name in optional and value.lower() == "none" else value for name, value in given.items()}
    context.obj = Options(flags, tenant)


_COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo,
    "chat": chat,
    "recall": recall.recall,
    "facts": recall.facts,
    "import": transfer.import_files,
    "export": transfer.export,
    "restore": transfer.restore,
    "forget": forget.forget,
    "erase": forget.erase,
    "worker": operate.worker,
    "migrate": operate.migrate,
    "doctor": doctor,
    "inspect": inspect,
    "mcp": mcp,
}
for _name, _command in _COMMANDS.items():
    app.command(_name)(_command)


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    with terminal.prepared():
        try:
            app(args=arguments, prog_name=PROGRAM)
        except TieredMemoryError as error:
            terminal.note(f"Error: {error}", "red")
            raise SystemExit(BAD_INPUT if isinstance(error, InvalidInput) else FAILED) from None
        except SystemExit as ending:
            if ending.code == BAD_INPUT:
                _point_out_misplaced_option(arguments)
            raise


def _point_out_misplaced_option(arguments: list[str]) -> None:
    leading = {flag for option in typer.main.get_command(app).params for flag in option.opts}
    command, *rest = list(dropwhile(lambda word: word not in _COMMANDS, arguments)) or [""]
    if flag := next((name for word in rest if (name := word.partition("=")[0]) in leading), None):
        terminal.note(f"Put {flag} before the command: {PROGRAM} {flag} ... {command} ...")
