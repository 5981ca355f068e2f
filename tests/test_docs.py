"""The docs' examples run and print what the docs say, and the reference names what exists."""

import dataclasses
import inspect
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tiered_memory
from tiered_memory import Browser, Policy, Session, TieredMemory, UserMemory

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page.read_text(encoding="utf-8") for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\s*^```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
RUNNER = """
import contextlib, io, json, sys
printed = []
for code in json.load(sys.stdin):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(code, globals())
    sys.stdout.write(json.dumps(output.getvalue()) + "\\n")
"""


def undated(text):
    return re.sub(r"\d{4}-\d\d-\d\d", "DATE", text).strip()


@pytest.fixture(scope="module")
def local_model():
    """Downloaded beforehand: an example would go on with keywords if that took long."""
    with TieredMemory(":memory:", worker=False) as memory:
        memory.user("ana").remember("Likes tea")
        assert memory.flush()


@pytest.mark.parametrize("page", [name for name, text in PAGES.items() if EXAMPLE.search(text)])
def test_the_examples_print_what_the_page_says(page, tmp_path, local_model):
    codes, promised = zip(*EXAMPLE.findall(PAGES[page]), strict=True)

    run = subprocess.run(
        [sys.executable, "-c", RUNNER], input=json.dumps(codes), cwd=tmp_path, capture_output=True, text=True
    )

    assert run.returncode == 0, run.stderr
    printed = [json.loads(line) for line in run.stdout.splitlines()]
    for output, expected in zip(printed, promised, strict=True):
        assert not expected or undated(output) == undated(expected)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    folder = ROOT if page == "README.md" else ROOT / "docs"
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", PAGES[page]):
        assert (folder / path).exists(), path
        headings = re.findall(r"^#+ (.*)", PAGES.get(Path(path).name or page, ""), re.MULTILINE)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@pytest.mark.parametrize("handle", [TieredMemory, UserMemory, Session, Browser])
def test_the_reference_gives_each_methods_signature(handle):
    for name, method in vars(handle).items():
        if name[0] != "_" and inspect.isfunction(method) and not inspect.iscoroutinefunction(method):
            _, *parameters = inspect.signature(method).parameters.values()
            bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
            assert f"`{name}{bare}`" in PAGES["api.md"]


def test_each_public_name_and_field_is_documented():
    for name in tiered_memory.__all__:
        assert f"`{name}`" in PAGES["api.md"] or f"## {name}" in PAGES["api.md"]
        if dataclasses.is_dataclass(value := getattr(tiered_memory, name)):
            where = "".join(PAGES.values()) if value is Policy else re.search(rf"\| `{name}` \|.*", PAGES["api.md"])[0]
            assert [
                each.name for each in dataclasses.fields(value) if each.name[0] != "_" and f"`{each.name}`" not in where
            ] == []
