"""Arguments that were left out come from the environment, then from their defaults."""

import os
from pathlib import Path
from typing import Any

from platformdirs import user_data_dir

PREFIX = "TIERED_MEMORY_"
_DEFAULTS: dict[str, Any] = {
    "url": None,
    "embedder": "local",
    "llm": None,
    "reranker": None,
    "redis_url": None,
    "policy": "auto",
    "worker": True,
    "migrate": True,
}


def resolve(given: dict[str, Any]) -> dict[str, Any]:
    """`given` holds only the arguments that the caller passed."""
    settings = dict(_DEFAULTS)
    if any(name.upper().startswith(PREFIX) for name in os.environ):
        from tiered_memory.runtime import environment  # pydantic is a sixth of the time to import and open

        settings |= environment.read(PREFIX, ignoring=given)
    settings |= given
    if settings["url"] is None:
        settings["url"] = Path(user_data_dir("tiered-memory", appauthor=False)) / "memory.db"
    return settings
