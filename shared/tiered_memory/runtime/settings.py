"""Arguments that were left out come from the environment, then from their defaults."""

from pathlib import Path
from typing import Any

from platformdirs import user_data_dir
from pydantic import ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from tiered_memory.errors import InvalidInput

PREFIX = "TIERED_MEMORY_"


class _Environment(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True)

    url: str | None = None
    embedder: str = "local"
    llm: str | None = None
    reranker: str | None = None
    redis_url: str | None = None
    policy: str = "task"
    worker: bool = True
    migrate: bool = True


def resolve(given: dict[str, Any]) -> dict[str, Any]:
    """`given` holds only the arguments that the caller passed."""
    # A variable that an argument overrides must not be able to fail.
    overridden = {name: field.default for name, field in _Environment.model_fields.items() if name in given}
    try:
        found = _Environment(**overridden).model_dump()
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        raise InvalidInput(f"{PREFIX}{name.upper()} cannot be read. Set it to true or false.") from None
    settings = {name: None if str(value).lower() == "none" else value for name, value in found.items()} | given
    if settings["url"] is None:
        settings["url"] = Path(user_data_dir("tiered-memory", appauthor=False)) / "memory.db"
    return settings
