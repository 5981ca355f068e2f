"""Whether an agent or a chat engine runs inside a tool call, so that its input is a task that a model wrote.

LlamaIndex tells a memory nothing of its caller, but it announces each tool call as a span. So importing this module
adds a span handler, which looks at nothing but the kind of object that a span belongs to.
"""

from contextvars import ContextVar
from typing import Any, NamedTuple

from llama_index.core.instrumentation import get_dispatcher  # type: ignore[attr-defined]
from llama_index.core.instrumentation.span import active_span_id
from llama_index.core.instrumentation.span_handlers import NullSpanHandler
from llama_index.core.tools import BaseTool

from tiered_memory.runtime import nesting


class _ToolCall(NamedTuple):
    span_id: str
    outer: "_ToolCall | None"
    notes: nesting.Notes


_innermost: ContextVar[_ToolCall | None] = ContextVar("tiered_memory_tool_call", default=None)


def task_notes() -> nesting.Notes | None:
    """Those of the tool call around the caller. None also for a tool's own code, which may use memory as it likes."""
    call = _innermost.get()
    calls = [call.notes] if call else nesting.tool_calls()
    in_an_agent = active_span_id.get() not in (None, call and call.span_id)
    return calls[0] if calls and in_an_agent else None


class _Watcher(NullSpanHandler):
    def span_enter(self, id_: str, bound_args: Any, instance: Any = None, *more: Any, **event: Any) -> None:
        if isinstance(instance, BaseTool):
            _innermost.set(_ToolCall(id_, _innermost.get(), {}))

    def span_exit(self, id_: str, *more: Any, **event: Any) -> None:
        call = _innermost.get()
        if call and call.span_id == id_:
            _innermost.set(call.outer)

    span_drop = span_exit


def _tool_call() -> nesting.Notes | None:
    call = _innermost.get()
    return call.notes if call else None


get_dispatcher().add_span_handler(_Watcher())
nesting.add_lookout(_tool_call)
