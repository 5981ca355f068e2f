"""A request as the `Context` that the caller gets, with what it lacks and why."""

from collections.abc import Iterator

from tiered_memory.providers.parts import copied
from tiered_memory.runtime.store import Store
from tiered_memory.turn.place import Place
from tiered_memory.turn.steps import Request, Room
from tiered_memory.types import Context


def context_of(
    store: Store, request: Request, place: Place, room: Room, *, budget: int, question_tokens: int
) -> Context:
    opening, block = request.opening, request.opening.block
    steps = request.step_messages
    unstored = place.question if place.current is None and not steps else None
    question = [place.question] if place.question and not unstored else []
    window_tokens = opening.tokens - block.tokens + request.step_tokens
    degraded = [*opening.degraded, *_losses(request, room, budget, question_tokens), *_outages(store)]
    return Context(
        messages=tuple(map(copied, (*opening.messages, *question, *steps))),
        text=opening.text,
        facts={each.key: each.detached() for each in block.subjects("pinned", "profile") if each.key is not None},
        hits=tuple(block.subjects("cards")),
        summary=next(iter(block.subjects("summary")), None),
        goal=next(iter(block.subjects("goal")), None),
        entities=opening.entities,
        tokens=question_tokens + window_tokens + block.tokens,
        token_split={"question": question_tokens, "window": window_tokens, **block.split()},
        degraded=tuple(dict.fromkeys(degraded)),
        _unstored_question=unstored.text if unstored else None,
    )


def _losses(request: Request, room: Room, budget: int, question_tokens: int) -> Iterator[str]:
    limit = f"the budget of {budget}" if room.holds_opening else f"turn_tokens ({room.tokens})"
    if question_tokens > budget:
        yield f"The question alone takes {question_tokens} tokens, over the budget of {budget}"
    if lost_turns := len(request.full_opening.turns) - len(request.opening.turns):
        yield f"{lost_turns} of the earlier turns made way for tool steps, to fit {limit}"
    if lost_lines := len(request.full_opening.block) - len(request.opening.block):
        yield f"{lost_lines} of the block's lines made way for tool steps, to fit {limit}"
    if request.lines and room.is_callers:
        fate = "folded" if request.note.messages else "left out"
        yield f"The oldest {len(request.lines)} of this turn's steps were {fate}, to fit {limit}"
    for step in request.kept:
        if step.cut:
            tools = ", ".join(dict.fromkeys(call["function"]["name"] for call in step.messages[0].tool_calls))
            reason = limit if room.is_callers else f"the limit of {room.newest_step} tokens a step"
            yield f"The output of {tools} was cut in the middle, to fit {reason}"
    taken = request.step_tokens + (request.opening.tokens if room.holds_opening else 0)
    if request.kept and taken > room.newest_step and room.is_callers:
        yield f"The newest step is always sent, and takes the request {taken - room.tokens} tokens over {limit}"


def _outages(store: Store) -> Iterator[str]:
    if store.redis and store.redis.problem:
        yield store.redis.problem
    if store.llm and not (check := store.llm.check()).ok:
        yield check.detail
