"""The notebooks' chat models: a real one if TIERED_MEMORY_LLM is openai:MODEL, else one that reads from a script.

Either way, `shown` prints what the model was really sent.
"""

import os
from typing import Any

_SPEC = os.environ.get("TIERED_MEMORY_LLM", "")
REAL = _SPEC.removeprefix("openai:") if _SPEC.startswith("openai:") else None
LABEL = REAL or "scripted"

_BASE_URL = os.environ.get("OPENAI_BASE_URL", "https://api.openai.com/v1")
_KEY = os.environ.get("OPENAI_API_KEY", "none")
_requests: list[list[tuple[str, str]]] = []

Line = str | tuple[str, dict[str, Any]]
"""A scripted reply: text, or a tool's name and arguments."""


def shown() -> None:
    """Print the latest request."""
    for role, text in _requests[-1]:
        print(f"[{role}] {text}")


def langchain_model(*script: Line) -> Any:
    from langchain_core.callbacks import BaseCallbackHandler
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage

    class Watcher(BaseCallbackHandler):
        def on_chat_model_start(self, serialized, messages, **kwargs):
            _requests.append([(each.type, each.text or _calls(each)) for each in messages[0]])

    class Scripted(GenericFakeChatModel):
        def bind_tools(self, tools, **kwargs):
            return self

    def _calls(message):
        return ", ".join(f"calls {call['name']}({call['args']})" for call in getattr(message, "tool_calls", ()))

    def reply(place, line):
        if isinstance(line, str):
            return line
        return AIMessage("", tool_calls=[{"id": f"langchain_{place}", "name": line[0], "args": line[1]}])

    if REAL:
        from langchain_openai import ChatOpenAI

        return ChatOpenAI(model=REAL, base_url=_BASE_URL, api_key=_KEY, callbacks=[Watcher()])
    return Scripted(messages=(reply(*each) for each in enumerate(script)), callbacks=[Watcher()])


def llama_index_model(*script: Line) -> Any:
    from llama_index.core.base.llms.types import ChatMessage, ToolCallBlock
    from llama_index.core.llms.mock import MockFunctionCallingLLM

    lines = enumerate(script)

    def reply(messages, **kwargs):
        place, line = next(lines)
        if isinstance(line, str):
            return ChatMessage(line, role="assistant")
        call = ToolCallBlock(tool_call_id=f"llama_index_{place}", tool_name=line[0], tool_kwargs=line[1])
        return ChatMessage(role="assistant", blocks=[call])

    if REAL:
        from llama_index.llms.openai_like import OpenAILike as Base

        options = {"model": REAL, "api_base": _BASE_URL, "api_key": _KEY, "context_window": 32_000}
        options |= {"is_chat_model": True, "is_function_calling_model": True}
    else:
        Base, options = MockFunctionCallingLLM, {"response_generator": reply, "is_chat_model": True}

    def watch(messages):
        def calls(message):
            blocks = [block for block in message.blocks if isinstance(block, ToolCallBlock)]
            return ", ".join(f"calls {block.tool_name}({block.tool_kwargs})" for block in blocks)

        _requests.append([(each.role.value, each.content or calls(each)) for each in messages])
        return messages

    class Watched(Base):
        def chat(self, messages, **kwargs):
            return super().chat(watch(messages), **kwargs)

        async def achat(self, messages, **kwargs):
            return await super().achat(watch(messages), **kwargs)

    return Watched(**options)
