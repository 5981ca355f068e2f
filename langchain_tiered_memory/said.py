"""What the user said to a graph in this turn: its input, and the answers to its interrupts."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass
from itertools import islice
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from pydantic import BaseModel

from langchain_tiered_memory import identity
from langchain_tiered_memory.messages import role_of
from langchain_tiered_memory.runs import Run, messages_in
from langchain_tiered_memory.state import as_messages, text_of, trailing_questions

_INSIDE_A_WORD = re.compile(r"\w\w", re.ASCII)
_MOST_CHECKPOINTS = 100
_MOST_TEXTS = 1000
_DEEPEST = 6
_USUAL_INPUT_KEYS = ("question", "query", "input", "user_input", "message", "user_message")


@dataclass
class Said:
    given: list[BaseMessage] = field(default_factory=list)
    """The input's `messages`."""
    texts: list[str] = field(default_factory=list)
    """What else the input holds, for a graph that takes its question under another key."""
    question: str | None = None
    """The one among them that stands under a usual key, or is the whole input."""
    answers: set[str] = field(default_factory=set)
    """To interrupts, by `Command(resume=…)` or `update_state`."""
    user_id: str | None = None
    """Whom the graph's own config or context names. A node may call an agent for someone else."""
    resumed: bool = False
    checkpointed: bool = False

    @property
    def questions(self) -> list[BaseMessage]:
        return trailing_questions(self.given)

    def quoted_in(self, text: str) -> str | None:
        """The longest of the user's texts that `text` contains, as when a node puts the question in a template."""
        own = [text_of(each) for each in self.questions] or self.texts
        return max((each for each in (*own, *self.answers) if _stands_in(each, text)), key=len, default=None)


def said_to(graph: Run, caller: Run, config: RunnableConfig) -> Said:
    """`caller` runs within the graph, and has this config. A resumed graph's input is read from its checkpoints."""
    from langgraph.constants import CONFIG_KEY_CHECKPOINTER
    from langgraph.runtime import Runtime
    from langgraph.types import Command

    # A call with ids of its own loses the graph's checkpointer from its config, so the outermost config is asked.
    within = list(caller.lineage())
    configs = [config, *(run.caller_config or {} for run in within[: within.index(graph)])]
    outermost_first = [each.get("configurable", {}) for each in reversed(configs)]
    savers = [each.get(CONFIG_KEY_CHECKPOINTER) for each in outermost_first]
    saver = next((each for each in savers if hasattr(each, "get_tuple")), None)
    said = Said(checkpointed=saver is not None)
    for configurable in outermost_first:
        if runtime := next((each for each in configurable.values() if isinstance(each, Runtime)), None):
            user_id = identity.first_of([configurable, runtime.context], "user_id")
            said.user_id = None if user_id is None else str(user_id)
            break
    input = graph.input
    if input is None or isinstance(input, Command):
        said.resumed = True
        said.answers.update(_texts([input.resume, input.update] if input else []))
        input = _input_before_the_interrupt(saver, graph.thread_id, said.answers) if saver else None
    said.given = as_messages(messages_in(input))
    question = identity.first_of([input], *_USUAL_INPUT_KEYS)
    said.texts = list(islice(_texts(question or input), _MOST_TEXTS))
    if isinstance(question or input, str):
        said.question = said.texts[0] or None
    return said


def _stands_in(words: str, text: str) -> bool:
    """As words of their own: "hi" is not quoted by "this"."""
    start = text.find(words) if words else -1
    while start >= 0:
        end = start + len(words)
        if not any(_INSIDE_A_WORD.fullmatch(text[max(0, edge - 1) : edge + 1]) for edge in (start, end)):
            return True
        start = text.find(words, start + 1)
    return False


def _input_before_the_interrupt(saver: Any, thread_id: Any, answers: set[str]) -> Any:
    """It adds the earlier answers of this turn to `answers`."""
    config = {"configurable": {"thread_id": thread_id, "checkpoint_ns": ""}}
    for _ in range(_MOST_CHECKPOINTS):
        saved = saver.get_tuple(config) if config else None
        if saved is None:
            break
        values, source = saved.checkpoint["channel_values"], saved.metadata.get("source")
        if source == "input":
            return values.get("__start__")
        if source == "update":
            answers.update(map(text_of, trailing_questions(as_messages(values.get("messages")))))
        answers.update(_texts([value for _, channel, value in saved.pending_writes or () if channel == "__resume__"]))
        config = saved.parent_config
    return None


def _texts(value: Any, depth: int = 0) -> Iterator[str]:
    if isinstance(value, str):
        yield value.strip()
    elif isinstance(value, BaseMessage):
        if role_of(value) == "user":
            yield text_of(value)
    elif depth < _DEEPEST:
        if isinstance(value, BaseModel) or is_dataclass(value):
            value = getattr(value, "__dict__", {})
        parts = value.values() if isinstance(value, Mapping) else value if isinstance(value, Sequence) else ()
        for part in islice(parts, _MOST_TEXTS):
            yield from _texts(part, depth + 1)
