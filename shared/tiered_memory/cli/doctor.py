"""`doctor`."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

import typer
from rich.text import Text

from tiered_memory.cli import terminal
from tiered_memory.cli.store import JsonOption, chosen_settings, open_memory
from tiered_memory.errors import InvalidInput, ModelError, NotFound, TieredMemoryError
from tiered_memory.models.embedder import Embedder, load_embedder
from tiered_memory.models.llm import LLM, load_llm
from tiered_memory.models.reranker import Reranker, load_reranker
from tiered_memory.policy import Policy
from tiered_memory.runtime import settings
from tiered_memory.storage.redis_cache import RedisCache
from tiered_memory.types import Check, Health

_MODELS: dict[str, Callable[[object], Embedder | LLM | Reranker | None]] = {
    "embedder": load_embedder,
    "llm": load_llm,
    "reranker": load_reranker,
}
_PROBE = "Reply with the word OK."
_LLM_SECONDS = 60.0


def doctor(context: typer.Context, as_json: JsonOption = False) -> None:
    """Check database, cache, models and background work.

    Each fault comes with its fix, and makes the exit code 1. Each configured model is really called, with a fixed text.
    Nothing is written.
    """
    chosen = chosen_settings(context)
    Policy.preset(chosen["policy"] or "auto")  # or its refusal would be blamed on the database
    with terminal.working("Checking"):
        store = _store_health(context, chosen)
        checks = (*store.checks, *_cache_check(chosen["redis_url"]), *_model_checks(chosen))
    health = replace(store, checks=checks, ok=all(check.ok for check in checks))
    if as_json:
        terminal.print_json(health)
    else:
        terminal.console().print(terminal.table(("", "Part", "State"), map(_row, checks)))
    raise typer.Exit(0 if health.ok else 1)


def _store_health(context: typer.Context, chosen: dict[str, Any]) -> Health:
    """The other parts are checked apart, so that one fault hides no other."""
    # Which jobs can be done depends on the models, so the store gets those whose settings are usable.
    unusable = [name for name in _MODELS if not _is_usable(name, chosen[name])]
    try:
        with open_memory(context, without=["redis_url", *unusable]) as memory:
            health = memory.health()
        return replace(health, checks=tuple(check for check in health.checks if check.name not in _MODELS))
    except TieredMemoryError as error:
        if isinstance(error, NotFound) and chosen["url"] == settings.resolve({"url": None})["url"]:
            check = Check(name="database", ok=True, detail=f"None yet. The first write creates {chosen['url']}")
        else:
            check = _fault("database", error)
        return Health(ok=check.ok, checks=(check,), backlog=0, parked=0)


def _is_usable(name: str, spec: object) -> bool:
    try:
        _MODELS[name](spec)
    except InvalidInput:
        return False
    return True


def _cache_check(url: str | None) -> Iterator[Check]:
    if url is not None:
        try:
            with closing(RedisCache(url, "doctor")) as cache:
                yield cache.check()
        except InvalidInput as error:
            yield _fault("cache", error)


def _model_checks(chosen: dict[str, Any]) -> Iterator[Check]:
    for name, load in _MODELS.items():
        try:
            if (model := load(chosen[name])) is not None:
                yield _tried(model)
        except InvalidInput as error:
            yield _fault(name, error)


def _tried(model: Embedder | LLM | Reranker) -> Check:
    with closing(model):
        try:
            if isinstance(model, Embedder):
                model.embed([_PROBE])  # waits for a download
                model.embed_query(_PROBE)  # has a request's time limit
            elif isinstance(model, LLM):
                model.complete(_PROBE, timeout=_LLM_SECONDS)
            else:
                model.score(_PROBE, [_PROBE])
        except ModelError as error:
            known = model.check()
            return replace(known, ok=False, detail=f"{model.name}: {error}", fix="Try again.") if known.ok else known
        return replace(model.check(), detail=f"{model.name} answers")


def _fault(name: str, error: TieredMemoryError) -> Check:
    """An error ends with its cure."""
    cause, stop, cure = str(error).rpartition(". ")
    return Check(name=name, ok=False, detail=cause or cure, fix=cure if stop else "Mend the setting.")


def _row(check: Check) -> tuple[Text, str, Text]:
    state = terminal.plain(check.detail)
    if check.fix:
        state += terminal.plain(f"\nFix: {check.fix}", "bold")
    return Text("ok", "green") if check.ok else Text("FAULT", "bold red"), check.name, state
