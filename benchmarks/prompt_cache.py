"""The tokens that a LangChain agent sends, and the share of them that a provider's prompt cache could reuse.

    python benchmarks/prompt_cache.py [--turns 60] [--steps 200]

A real `create_agent` runs a chat and a tool loop with a scripted model, which keeps its requests. Tokens are the
library's estimate, for every contender alike. A request reuses the whole messages that it shares, from its start, with
any earlier request. `SummarizationMiddleware` gets the same room as the default policy, and its requests for summaries
count as sent. No model reads the requests, so this measures their size and stability, not their quality.
"""

from __future__ import annotations

import argparse
import json
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from langchain_tiered_memory import TieredMemoryMiddleware
from tiered_memory import Policy, TieredMemory
from tiered_memory.testing import HashEmbedder
from tiered_memory.text.tokens import estimate_tokens

POLICY = Policy()
CONFIG: Any = {"configurable": {"user_id": "ana", "thread_id": "monday"}, "recursion_limit": 100_000}
CACHED_PRICE = 0.1
FACTS = ["I live in Porto.", "I am allergic to peanuts.", "I work as a nurse.", "Always answer briefly."]
TOPICS = [
    "the kitchen roof",
    "a trip to Graz",
    "my sister's wedding",
    "the tax return",
    "a new bicycle",
    "night shifts",
]
WORDS = """
    the a plan cost week first then because should could check order list price time before after small large
    option route supplier form deadline weather train room budget keep change compare ask note total early late
"""

Request = list[str]
"""Each message as the text that decides whether it matches."""


def prose(chance: random.Random, characters: int) -> str:
    sentences = (" ".join(chance.choices(WORDS.split(), k=12)).capitalize() + "." for _ in range(characters // 70 + 1))
    return " ".join(sentences)[:characters]


def as_text(message: BaseMessage) -> str:
    calls = [[call["name"], call["args"]] for call in getattr(message, "tool_calls", [])]
    return f"{message.type}: {message.text}{json.dumps(calls) if calls else ''}"


class Scripted(BaseChatModel):
    reply: Callable[[int], AIMessage]
    requests: list[Request]
    times: list[float]

    def __init__(self, reply: Callable[[int], AIMessage]) -> None:
        super().__init__(reply=reply, requests=[], times=[])

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Any, **options: Any) -> Scripted:
        return self

    def _generate(self, messages: list[BaseMessage], *more: Any, **options: Any) -> ChatResult:
        self.times.append(time.process_time())
        self.requests.append([as_text(message) for message in messages])
        return ChatResult(generations=[ChatGeneration(message=self.reply(len(self.requests)))])


@tool
def read_page(page: int) -> str:
    """One page of the report."""
    return prose(random.Random(page), 1600)


@dataclass
class Contender:
    name: str
    middleware: list[Any] = field(default_factory=list)
    summariser: Scripted | None = None
    memory: TieredMemory | None = None


def contenders(room: int) -> list[Contender]:
    summariser = Scripted(lambda call: AIMessage(prose(random.Random(-call), 4 * POLICY.summary_tokens)))
    summarising = SummarizationMiddleware(summariser, trigger=("tokens", room), keep=("tokens", room // 3))
    memory = TieredMemory(":memory:", embedder=HashEmbedder(), worker=False)
    return [
        Contender("the full history"),
        Contender("`SummarizationMiddleware`", [summarising], summariser=summariser),
        Contender("Tiered Memory", [TieredMemoryMiddleware(memory)], memory=memory),
    ]


def chat(contender: Contender, turns: int) -> Scripted:
    def reply(call: int) -> AIMessage:
        chance = random.Random(call)
        return AIMessage(prose(chance, chance.randrange(300, 2000)))

    model = Scripted(reply)
    agent = create_agent(model, middleware=contender.middleware, checkpointer=InMemorySaver())
    chance = random.Random(0)
    for turn in range(turns):
        fact = FACTS[turn // 15 % len(FACTS)] if turn % 15 == 0 else ""
        question = f"{fact} Help me with {chance.choice(TOPICS)}. {prose(chance, chance.randrange(40, 200))}"
        agent.invoke({"messages": [question.strip()]}, CONFIG)
        if contender.memory:
            contender.memory.flush()
    return model


def loop(contender: Contender, steps: int) -> Scripted:
    def reply(call: int) -> AIMessage:
        calls = [{"id": f"c{call}", "name": "read_page", "args": {"page": call}}]
        return AIMessage("", tool_calls=calls) if call <= steps else AIMessage("The report is sound.")

    model = Scripted(reply)
    agent = create_agent(model, tools=[read_page], middleware=contender.middleware)
    agent.invoke({"messages": ["Read the whole report, and say whether it is sound."]}, CONFIG)
    return model


def tokens_of(request: Request) -> int:
    return sum(map(estimate_tokens, request))


def reusable(requests: Sequence[Request]) -> int:
    seen: dict[str, Any] = {}
    tokens = 0
    for request in requests:
        node = seen
        for message in request:
            tokens += estimate_tokens(message) if message in node else 0
            node = node.setdefault(message, {})
    return tokens


def row(contender: Contender, model: Scripted) -> str:
    requests = model.requests
    sent = sum(map(tokens_of, [*requests, *(contender.summariser.requests if contender.summariser else ())]))
    reused = reusable(requests)
    steady = sum(later[: len(earlier) - 1] == earlier[:-1] for earlier, later in pairwise(requests))
    cells = [
        contender.name,
        f"{sent:,}",
        f"{max(map(tokens_of, requests)):,}",
        f"{reused / sent:.0%}",
        f"{sent - reused + CACHED_PRICE * reused:,.0f}",
        f"{steady} of {len(requests) - 1}",
    ]
    return f"| {' | '.join(cells)} |"


def growth(model: Scripted) -> str:
    """Processor time from one model call to the next, LangGraph's own included."""
    spans = [later - earlier for earlier, later in pairwise(model.times)]
    early, late = median(spans[15:35]), median(spans[-20:])
    return f"{1000 * early:.1f} ms around call 25, {1000 * late:.1f} ms in the last 20, ratio {late / early:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--turns", type=int, default=60)
    parser.add_argument("--steps", type=int, default=200)
    arguments = parser.parse_args()
    if arguments.turns < 2 or arguments.steps < 40:
        parser.error("Give at least 2 turns and 40 steps.")
    jobs = [
        (f"{arguments.turns}-turn chat", chat, arguments.turns, POLICY.max_tokens),
        (f"{arguments.steps}-step loop", loop, arguments.steps, POLICY.turn_tokens),
    ]
    for title, run, length, room in jobs:
        print(f"\n| {title} | tokens sent | largest request | reusable | billed | begin with the one before |")
        print("|---|---|---|---|---|---|")
        models = {}
        for contender in contenders(room):
            models[contender.name] = run(contender, length)
            print(row(contender, models[contender.name]), flush=True)
            if contender.memory:
                contender.memory.close()
    print(f"\nBilled: a reused token costs {CACHED_PRICE} of a new one.\nA step of the loop takes:")
    for name, model in models.items():
        print(f"  {name}: {growth(model)}")


if __name__ == "__main__":
    main()
