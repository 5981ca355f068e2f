"""Runs the story through a real store, and shows what comes back."""

import time
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.panel import Panel
from rich.rule import Rule
from rich.table import Table
from rich.text import Text

from tiered_memory.cli import terminal
from tiered_memory.cli.demo.story import Story, load_story
from tiered_memory.cli.store import chosen_settings
from tiered_memory.errors import ModelError
from tiered_memory.memory import TieredMemory
from tiered_memory.models.embedder import load_embedder
from tiered_memory.short_term.sizes import MESSAGE_OVERHEAD
from tiered_memory.text.tokens import estimate_tokens
from tiered_memory.types import Context, Message
from tiered_memory.user import UserMemory

_DOWNLOAD_SECONDS = 45.0
_WIDEST = 110
_BAR = 36
_NEXT_STEPS = """\
tiered-memory import chats.jsonl --user me     bring in your own conversations
tiered-memory recall "a question" --user me    search them
tiered-memory inspect                          see and mend what is remembered
tiered-memory chat --user me --model MODEL     talk to a model that remembers"""


def demo(context: typer.Context) -> None:
    """See the three tiers at work: no key, no server, no setup."""
    story = load_story(datetime.now(UTC))
    with TemporaryDirectory(prefix="tiered-memory-demo-") as folder:
        with terminal.working("Storing the conversations"):
            embedder = _working_embedder(chosen_settings(context)["embedder"])
            for name, messages in story.visits.items():
                with _opened(folder, embedder) as memory:
                    memory.user("ana").session(name).add(messages)
                    memory.flush()
        with _opened(folder, embedder) as memory:
            report = Group(*_report(story, memory.user("ana"), by_meaning=embedder is not None))
    console = terminal.console()
    console.print(report, width=min(console.width, _WIDEST))


def _opened(folder: str, embedder: str | None) -> TieredMemory:
    """Every argument is given, so that the environment cannot lead the demo to a real store or a paid LLM."""
    path = Path(folder) / "demo.db"
    return TieredMemory(
        path, embedder=embedder, llm=None, reranker=None, redis_url=None, policy="auto", worker=False, migrate=True
    )


def _working_embedder(spec: str | None) -> str | None:
    """None if the model cannot be had soon."""
    if (embedder := load_embedder(spec)) is None:
        return None
    deadline = time.monotonic() + _DOWNLOAD_SECONDS
    with closing(embedder):
        while embedder.check().ok and time.monotonic() < deadline:
            try:
                embedder.embed_query("ready")
                return spec
            except ModelError:
                time.sleep(0.2)
    return None


def _report(story: Story, ana: UserMemory, *, by_meaning: bool) -> Iterator[RenderableType]:
    session = ana.session(list(story.visits)[-1])
    session.set_goal(story.goal)
    given = session.context(story.question)

    yield Text(
        f"Ana has talked to an outdoor shop's assistant on {len(story.visits) - 1} earlier days. Today she asks:"
    )
    yield Padding(Text(f'"{story.question}"', "bold"), (1, 2))
    yield Text("The conversations are scripted. All below comes from a real, temporary store, with no LLM.", "dim")

    yield _heading("Short-term", "today's conversation")
    yield _grid([("goal", given.goal or ""), *((message.role, message.text) for message in given.messages)])

    yield _heading("Long-term", "facts learned from her words, with their history")
    yield _profile(ana)

    yield _heading("Long-term", "notes: what no rule covers is kept as she said it")
    notes = ana.memories(kind="note", status="active")
    yield _grid([(terminal.day(note.valid_from), terminal.one_line(note.text, 160)) for note in notes])

    search = "meaning and keywords" if by_meaning else "keywords, as there is no embedding model"
    yield _heading("Archive", f"all {len(story.messages)} messages, searched by {search}")
    rows = ((f"{hit.score:.2f}", terminal.day(hit.at), terminal.one_line(hit.text, 160)) for hit in given.hits)
    yield terminal.table(("Score", "Said on", "Found for her question"), rows)

    yield _heading("What reaches the model", "session.context(question).to_openai()")
    for message in given.to_openai():
        yield Panel(terminal.plain(message["content"]), title=message["role"], title_align="left", border_style="dim")

    yield _heading("Tokens", "estimated")
    yield _comparison(story, given)

    yield _heading("Next", "your own data")
    yield Text(_NEXT_STEPS)


def _heading(title: str, remark: str) -> Padding:
    return Padding(Rule(Text.assemble((title, "bold cyan"), f": {remark}"), align="left", style="dim"), (1, 0, 0, 0))


def _grid(rows: list[tuple[str, str | Text]]) -> Table:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", no_wrap=True)
    for row in rows:
        grid.add_row(*row)
    return grid


def _profile(user: UserMemory) -> Table:
    rows: list[tuple[str, str, Text]] = []
    for key in user.facts():
        for memory in reversed(user.history(key)):
            text = terminal.plain(memory.text)
            if memory.valid_to is not None:
                text = terminal.plain(f"{memory.text} ({memory.status} on {terminal.day(memory.valid_to)})", "dim")
            rows.append((key if memory.valid_to is None else "", terminal.day(memory.valid_from), text))
    return terminal.table(("Key", "Since", "Value"), rows)


def _comparison(story: Story, given: Context) -> Group:
    whole = _tokens([*story.messages, Message("user", story.question)])
    sent = _tokens(given.to_messages())

    def bar(tokens: int, style: str) -> Text:
        return Text.assemble(f"{tokens:>5,} ", ("█" * round(_BAR * tokens / max(whole, sent)), style))

    bars = _grid([("full history", bar(whole, "yellow")), ("Tiered Memory", bar(sent, "green"))])
    remark = f"That is {sent / whole:.0%}. The history grows with every visit; the context stays within its budget."
    return Group(bars, Text(remark))


def _tokens(messages: list[Message]) -> int:
    return sum(estimate_tokens(message.text) + MESSAGE_OVERHEAD for message in messages)
