"""Counts LLM calls, or checks a local model's effect on the store: python benchmarks/learning_llm.py [--model NAME]

`--model` needs torch and transformers.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable

from tiered_memory import Memory, TieredMemory
from tiered_memory.testing import ScriptedLLM

TURNS = 100
CONVERSATION = [
    "I'm Ana and I live in Porto.",
    "I'm allergic to peanuts.",
    "If I lived in Paris, would I need a car?",
    "My sister works at Initech.",
    "Latte is what gets me through the morning.",
    "我在杭州的一家银行工作过三年。",
]


def count_calls() -> None:
    """A turn every 0.15 s is slow enough for the worker to see each one alone."""
    llm = ScriptedLLM(lambda prompt: '{"memories": []}' if "\nDATA: " in prompt else "A summary.")
    with TieredMemory(":memory:", embedder=None, llm=llm) as memory:
        session = memory.user("ana").session("s")
        for turn in range(TURNS):
            said = f"Step {turn} of the move is finished, and the boxes are in room {turn % 7}."
            session.add([{"role": "user", "content": said}, {"role": "assistant", "content": "Well done."}])
            time.sleep(0.15)
        memory.flush()
    learning = sum("\nDATA: " in prompt for prompt in llm.prompts)
    print(f"{TURNS} turns: {learning} calls to learn, {len(llm.prompts) - learning} to summarise")


def local_model(name: str) -> Callable[[str], str]:
    from transformers import pipeline

    generator = pipeline("text-generation", model=name)

    def complete(prompt: str) -> str:
        output = generator([{"role": "user", "content": prompt}], max_new_tokens=110, do_sample=False)
        reply = str(output[0]["generated_text"][-1]["content"])
        print(f"reply: {reply!r}", flush=True)
        return reply

    return complete


def learned_with(llm: Callable[[str], str] | None) -> list[Memory]:
    with TieredMemory(":memory:", embedder=None, llm=llm, worker=False) as memory:
        user = memory.user("ana")
        for half in (CONVERSATION[:3], CONVERSATION[3:]):
            user.session("s").add([{"role": "user", "content": text} for text in half])
            memory.flush()
        print(f"parked jobs: {memory.health().parked}")
        return user.memories()


def compare(name: str) -> None:
    rules, both = (
        {(m.status, m.key or m.kind, m.text) for m in learned_with(llm)} for llm in (None, local_model(name))
    )
    print(
        f"{len(rules & both)} of the rules' {len(rules)} memories are intact; the model added {both - rules or 'none'}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="a Hugging Face chat model")
    model = parser.parse_args().model
    compare(model) if model else count_calls()
