"""Writes the reference part of docs/cli.md from the commands. Run: python -m tests.cli.reference"""

import inspect
from pathlib import Path

import typer

from tiered_memory.cli.app import PROGRAM, app

PAGE = Path(__file__).resolve().parents[2] / "docs/cli.md"
MARK = "<!-- The rest is generated: python -m tests.cli.reference -->\n"
ROOT = typer.main.get_command(app)


def current_page():
    sections = [_section(PROGRAM, ROOT, "[OPTIONS] COMMAND")]
    sections += [_section(f"{PROGRAM} {name}", command) for name, command in ROOT.commands.items()]
    return PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK + "".join(sections)


def _section(name, command, usage=None):
    usage = usage or " ".join(_spelling(each) for each in command.params if each.required)
    about = inspect.cleandoc(command.help)
    about = about.replace("TIERED_MEMORY_<OPTION>", "`TIERED_MEMORY_<OPTION>`")
    rows = "".join(f"| `{_spelling(each)}` | {_meaning(each)} |\n" for each in command.params)
    table = f"\n| takes | meaning |\n|---|---|\n{rows}" if rows else ""
    return f"\n### `{f'{name} {usage}'.strip()}`\n\n{about}\n{table}"


def _spelling(parameter):
    if parameter.param_type_name == "argument":
        return parameter.metavar
    flags = ", ".join([*parameter.opts, *parameter.secondary_opts])
    return flags if parameter.is_flag else f"{flags} {parameter.metavar or 'N'}"


def _meaning(parameter):
    has_default = not parameter.required and parameter.default
    return f"{parameter.help} Default: `{parameter.default}`" if has_default else parameter.help


if __name__ == "__main__":
    PAGE.write_text(current_page(), encoding="utf-8")
