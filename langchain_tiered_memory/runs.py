"""The runs that are under way, and what encloses each.

LangChain tells a nested agent nothing of the graph or tool that called it, nor of what the user gave to that graph.
Only a callback handler sees this, and only one that was there when the outermost run began. So importing this module
adds two handlers to every run of the process. They hold references while a run lasts, and copy and change nothing.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langchain_core.tracers.context import register_configure_hook

from tiered_memory.runtime import nesting

ABANDONED = object()

_TASK_IDS = re.compile(r":[^|]*")


@dataclass(eq=False, repr=False)
class Run:
    id: UUID
    parent: "Run | None" = None
    input: Any = None
    caller_config: RunnableConfig | None = None
    thread_id: Any = None
    path: str = ""
    """The names of the nodes that it runs in. Unlike `id`, they are the same after an interrupt."""
    is_tool: bool = False
    keeps_transcript: bool = False
    """It is an agent or a chain with memory, and so the runs within it leave the storing to it."""
    nodes: set[str] = field(default_factory=set)
    """Of a graph: the names of the nodes that have run."""
    opening: Any = None
    """Of a graph: its messages, as its first node got them."""
    interrupted: bool = False
    children: set["Run"] = field(default_factory=set)
    notes: nesting.Notes = field(default_factory=dict)

    def lineage(self) -> Iterator["Run"]:
        """This run, and those around it from the inside out."""
        run: Run | None = self
        while run is not None:
            yield run
            run = run.parent


_open: dict[UUID, Run] = {}
_last_acts: dict[UUID, dict[Any, Callable[[Any], None]]] = {}


def current(config: RunnableConfig | None = None) -> Run | None:
    """The run whose code is executing, or to whose code `config` was given."""
    callbacks = (config or var_child_runnable_config.get() or {}).get("callbacks")
    run_id = getattr(callbacks, "parent_run_id", None)
    return _open.get(run_id) if run_id else None


def at_end(run: Run, key: Any, act: Callable[[Any], None]) -> None:
    """Call `act` once for each key, unless the run fails. Its errors are raised.

    It is given the run's output, or `ABANDONED` if the caller closed the run's stream before its end.
    """
    if run.id in _open:
        _last_acts.setdefault(run.id, {}).setdefault(key, act)


def messages_in(state: Any) -> Any:
    return state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", None)


class _Watcher(BaseCallbackHandler):
    run_inline = True
    ignore_llm = ignore_chat_model = ignore_retry = ignore_custom_event = True

    def on_chain_start(self, serialized: Any, inputs: Any, **event: Any) -> None:
        run = _begin(event, input=inputs)
        tags, metadata = event.get("tags") or (), event.get("metadata") or {}
        run.thread_id = metadata.get("thread_id")
        run.path = _TASK_IDS.sub("", metadata.get("langgraph_checkpoint_ns", ""))
        if run.parent and any(tag.startswith("graph:step:") for tag in tags):
            node = metadata.get("langgraph_node", "")
            run.parent.nodes.add(node)
            if run.parent.opening is None and node != "__start__":
                messages = messages_in(inputs)
                run.parent.opening = list(messages) if isinstance(messages, list) else None

    def on_tool_start(self, serialized: Any, input_str: str, **event: Any) -> None:
        _begin(event).is_tool = True

    def on_retriever_start(self, serialized: Any, query: str, **event: Any) -> None:
        _begin(event)

    def on_chain_end(self, *output: Any, **event: Any) -> None:
        run = _open.pop(event["run_id"], None)
        if run and run.parent:
            run.parent.children.discard(run)

    def on_chain_error(self, error: BaseException, **event: Any) -> None:
        run = _open.get(event["run_id"])
        if run and run.parent and any(kind.__name__ == "GraphInterrupt" for kind in type(error).__mro__):
            run.parent.interrupted = True
        if run:
            _drop(run)

    on_tool_end = on_retriever_end = on_chain_end
    on_tool_error = on_retriever_error = on_chain_error


class _Finisher(BaseCallbackHandler):
    """Apart from the watcher, since it writes to the database: an async run calls it on a thread."""

    raise_error = True
    ignore_llm = ignore_chat_model = ignore_retry = ignore_custom_event = ignore_agent = ignore_retriever = True

    @property
    def ignore_chain(self) -> bool:
        return not _last_acts

    def on_chain_end(self, outputs: Any, **event: Any) -> None:
        for act in _last_acts.pop(event["run_id"], {}).values():
            act(outputs)

    def on_chain_error(self, error: BaseException, **event: Any) -> None:
        if isinstance(error, GeneratorExit):
            self.on_chain_end(ABANDONED, **event)
        _last_acts.pop(event["run_id"], None)


def _begin(event: Mapping[str, Any], input: Any = None) -> Run:
    # A run that is given callbacks of its own names no parent.
    parent = _open.get(event["parent_run_id"]) or current()
    run = _open[event["run_id"]] = Run(event["run_id"], parent, input, var_child_runnable_config.get())
    if parent:
        parent.children.add(run)
    return run


def _drop(run: Run) -> None:
    """With those within it: a cancelled tool reports neither an end nor an error."""
    _open.pop(run.id, None)
    if run.parent:
        run.parent.children.discard(run)
    for child in list(run.children):
        _last_acts.pop(child.id, None)
        _drop(child)


def _tool_call() -> nesting.Notes | None:
    run = current()
    return next((each.notes for each in run.lineage() if each.is_tool), None) if run else None


for _handler in (_Watcher(), _Finisher()):
    register_configure_hook(ContextVar("tiered_memory", default=_handler), inheritable=True)
nesting.add_lookout(_tool_call)
