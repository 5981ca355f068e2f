"""A scripted model that records what it is sent, and the engines built on it."""

from typing import Any

from llama_index.core import Document, VectorStoreIndex
from llama_index.core.base.llms.types import ChatMessage, ChatResponse, CompletionResponse, LLMMetadata, ToolCallBlock
from llama_index.core.embeddings import MockEmbedding
from llama_index.core.llms.function_calling import FunctionCallingLLM
from llama_index.core.tools import ToolSelection
from pydantic import PrivateAttr

from llama_index_tiered_memory import TieredChatMemory

MODES = ["simple", "context", "condense_plus_context", "condense_question"]
DOCUMENT = "The shop sells trail mix and dried mango."


class Model(FunctionCallingLLM):
    """Each reply is text, a message, or a function of the request. The last one repeats."""

    _replies: list[Any] = PrivateAttr()
    _requests: list[list[ChatMessage]] = PrivateAttr(default_factory=list)

    def __init__(self, *replies):
        super().__init__()
        self._replies = list(replies) or ["All right."]

    @property
    def requests(self):
        return self._requests

    @property
    def metadata(self):
        return LLMMetadata(is_chat_model=True, is_function_calling_model=True, context_window=100_000)

    def chat(self, messages, **kwargs):
        self._requests.append([message.model_copy(deep=True) for message in messages])
        reply = self._replies.pop(0) if len(self._replies) > 1 else self._replies[0]
        reply = reply(messages) if callable(reply) else reply
        return ChatResponse(message=assistant(reply) if isinstance(reply, str) else reply)

    def stream_chat(self, messages, **kwargs):
        message = self.chat(messages).message
        text = message.content or ""
        for start in range(0, len(text) or 1, 4):
            last = start + 4 >= len(text)
            yield ChatResponse(message=message if last else assistant(text[: start + 4]), delta=text[start : start + 4])

    async def achat(self, messages, **kwargs):
        return self.chat(messages)

    async def astream_chat(self, messages, **kwargs):
        async def chunks():
            for chunk in self.stream_chat(messages):
                yield chunk

        return chunks()

    def complete(self, prompt, formatted=False, **kwargs):
        return CompletionResponse(text=self.chat([user(prompt)]).message.content)

    async def acomplete(self, prompt, formatted=False, **kwargs):
        return self.complete(prompt)

    def stream_complete(self, prompt, formatted=False, **kwargs):
        raise NotImplementedError

    async def astream_complete(self, prompt, formatted=False, **kwargs):
        raise NotImplementedError

    def _prepare_chat_with_tools(self, tools, user_msg=None, chat_history=None, **kwargs):
        return {"messages": chat_history}

    def get_tool_calls_from_response(self, response, **kwargs):
        calls = [block for block in response.message.blocks if isinstance(block, ToolCallBlock)]
        return [
            ToolSelection(
                tool_id=call.tool_call_id or call.tool_name, tool_name=call.tool_name, tool_kwargs=call.tool_kwargs
            )
            for call in calls
        ]


def user(text):
    return ChatMessage(role="user", content=text)


def assistant(text):
    return ChatMessage(role="assistant", content=text)


def calling(*calls):
    """Each call is (id, tool, arguments)."""
    blocks = [ToolCallBlock(tool_call_id=id, tool_name=name, tool_kwargs=kwargs) for id, name, kwargs in calls]
    return ChatMessage(role="assistant", blocks=blocks)


def text_of(messages):
    return "\n".join(message.content or "" for message in messages)


def said(session):
    return [(message.role, message.text) for message in session.messages()]


def chat_memory(memory, session_id="friday", user_id="ana", **options):
    return TieredChatMemory.from_defaults(memory=memory, user_id=user_id, session_id=session_id, **options)


def engine(mode, memory, model, documents=(DOCUMENT,)):
    documents = [Document(text=text) for text in documents]
    index = VectorStoreIndex.from_documents(documents, embed_model=MockEmbedding(embed_dim=4))
    return index.as_chat_engine(chat_mode=mode, memory=memory, llm=model)


async def ask(engine, how, question, **options):
    if how == "chat":
        return engine.chat(question, **options).response
    if how == "achat":
        return (await engine.achat(question, **options)).response
    if how == "stream_chat":
        response = engine.stream_chat(question, **options)
        text = "".join(response.response_gen)
        if saving := getattr(response, "write_response_to_history_thread", None):
            saving.join()
        return text
    response = await engine.astream_chat(question, **options)
    return "".join([token async for token in response.async_response_gen()])
