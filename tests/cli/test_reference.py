import re
import shlex

import pytest

from tests.cli import reference

# Scripts rely on these. Add to them; never rename or remove one.
PROMISED = {
    "": "--url --tenant --embedder --llm --reranker --redis-url --policy --version",
    "demo": "",
    "chat": "--user --model --session --system --timezone",
    "recall": "--user -k --limit --kind --since --until --as-of --where --json",
    "facts": "--user --as-of --json",
    "import": "--user --format --session --encoding --date-order --timezone --role --no-wait --json",
    "export": "--user --json",
    "restore": "--user --replace --yes --no-wait --json",
    "forget": "--user --yes",
    "erase": "--user --yes",
    "worker": "",
    "migrate": "--distribute",
    "doctor": "--json",
    "inspect": "--port --no-browser",
    "mcp": "--user --timezone --shared",
}


def test_the_commands_and_flags_are_the_promised_ones():
    found = {
        name: {flag for parameter in command.params for flag in parameter.opts if flag.startswith("-")}
        for name, command in {"": reference.ROOT, **reference.ROOT.commands}.items()
    }

    assert found == {name: set(flags.split()) for name, flags in PROMISED.items()}


def test_the_manual_s_reference_is_current():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.current_page(), "Run: python -m tests.cli.reference"


def test_the_manual_s_first_steps_work(run, tmp_path):
    page = reference.PAGE.read_text(encoding="utf-8")
    (tmp_path / "chats.jsonl").write_text(re.search(r"```json\n(.*?)```", page, re.DOTALL)[1], encoding="utf-8")
    lines = re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1].splitlines()

    results = [run(*shlex.split(line, comments=True)[1:]) for line in lines]

    assert {result.code for result in results} == {0}
    assert "900 euros" in results[1].out
    assert "杭州" in results[2].out


@pytest.mark.parametrize("command", PROMISED)
def test_each_command_has_help(run, command):
    result = run(*command.split(), "--help")

    assert result.code == 0
    assert all(flag in result.out for flag in PROMISED[command].split())
