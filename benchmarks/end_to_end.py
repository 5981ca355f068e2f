"""How often the evidence for a question reaches the model, through LangChain and LlamaIndex, after a restart.

    python benchmarks/end_to_end.py FILE URL [--redis-url URL] [--conversation N]

One conversation of FILE (docs/recall.md describes the format) is stored. A new process then asks each question in a
conversation of its own, with the default policy and the local embedder. The model is a stand-in that keeps its prompt.
Only the prompt's text is scored, so a fact that rewords an evidence turn does not count.
"""

from __future__ import annotations

import argparse
import html
import json
import multiprocessing
import uuid
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean

from recall_sets import Conversation, asked, stored

from tiered_memory import Policy, TieredMemory, UserMemory
from tiered_memory.testing import ManualClock

DEFAULTS = Policy()

Ask = Callable[[str, str], str]
"""From a question and a session id to all that the model was sent."""


def through_langchain(memory: TieredMemory, user: UserMemory) -> Ask:
    from langchain_core.prompts import ChatPromptTemplate, MessagesPlaceholder
    from langchain_core.runnables import RunnableLambda

    from langchain_tiered_memory import with_memory

    prompts: list[str] = []
    model = RunnableLambda(lambda prompt: prompts.append(prompt.to_string()) or "OK.")
    chain = with_memory(ChatPromptTemplate([MessagesPlaceholder("history"), ("human", "{question}")]) | model, memory)

    def ask(question: str, session_id: str) -> str:
        chain.invoke({"question": question}, {"configurable": {"user_id": user.id, "thread_id": session_id}})
        return prompts.pop()

    return ask


def through_llama_index(memory: TieredMemory, user: UserMemory) -> Ask:
    from llama_index.core.chat_engine import SimpleChatEngine
    from llama_index.core.llms import MockLLM

    from llama_index_tiered_memory import TieredChatMemory

    prompts: list[str] = []

    def keep(messages: list) -> str:
        prompts.append("\n".join(message.content or "" for message in messages))
        return "OK."

    model = MockLLM(max_tokens=1)
    model.messages_to_prompt = keep

    def ask(question: str, session_id: str) -> str:
        chat_memory = TieredChatMemory.from_defaults(memory=memory, user_id=user.id, session_id=session_id)
        SimpleChatEngine.from_defaults(llm=model, memory=chat_memory).chat(question)
        return prompts.pop()

    return ask


def plain(text: str) -> str:
    return " ".join(html.unescape(text).split())


def score(name: str, ask: Ask, user: UserMemory, conversation: Conversation, clock: ManualClock) -> str:
    turns = {turn["id"]: plain(turn["text"]) for turn in conversation.turns}
    shares, tokens = [], []
    for question in asked(conversation, clock):
        session = user.session(uuid.uuid4())
        prompt = ask(question["text"], session.id)
        session.delete()  # so that no question is recalled for a later one
        shares.append(fmean(turns[turn] in plain(prompt) for turn in set(question["evidence"])))
        tokens.append(DEFAULTS.token_counter(prompt))
    some, every = fmean(share > 0 for share in shares), fmean(share == 1 for share in shares)
    return f"{name:<24}{fmean(shares):>15.1%}{some:>15.1%}{every:>15.1%}{fmean(tokens):>15.0f}"


def opened(options: argparse.Namespace, clock: ManualClock) -> TieredMemory:
    models = {"embedder": "local", "llm": None, "reranker": None}
    return TieredMemory(options.url, redis_url=options.redis_url, policy=DEFAULTS, worker=False, clock=clock, **models)


def ask_all(options: argparse.Namespace, conversation: Conversation, user_id: str) -> list[str]:
    clock = ManualClock(conversation.questions[0]["at"])
    with opened(options, clock) as memory:
        user = memory.user(user_id)
        ways = {"LangChain chain": through_langchain, "LlamaIndex chat engine": through_llama_index}
        rows = [score(name, way(memory, user), user, conversation, clock) for name, way in ways.items()]
        return rows + [f"Not healthy: {check.detail}" for check in memory.health().checks if not check.ok]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("url", help="the store; the run makes a user of its own there, and erases it")
    parser.add_argument("--redis-url")
    parser.add_argument("--conversation", type=int, default=0, help="its place in the file, from 0")
    options = parser.parse_args()
    chosen = json.loads(options.file.read_text(encoding="utf-8"))[options.conversation]
    conversation = Conversation(uuid.uuid4().hex, str(chosen["id"]), chosen["turns"], chosen["questions"])
    clock = ManualClock()
    with opened(options, clock) as memory:
        user_id = stored(memory, clock, conversation).id
    whole = sum(DEFAULTS.token_counter(turn["text"]) for turn in conversation.turns)
    print(f"{len(conversation.turns)} turns ({whole:,} tokens), {len(conversation.questions)} questions")
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as new_process:
            rows = new_process.submit(ask_all, options, conversation, user_id).result()
    finally:
        with opened(options, clock) as memory:
            memory.user(user_id).erase()
    columns = ("evidence sent", "some of it", "all of it", "tokens sent")
    print(" " * 24 + "".join(f"{name:>15}" for name in columns), *rows, sep="\n")


if __name__ == "__main__":
    main()
