"""The TIERED_MEMORY_ variables."""

from collections.abc import Container
from typing import Any

from pydantic import ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from tiered_memory.errors import InvalidInput


class _Variables(BaseSettings):
    model_config = SettingsConfigDict(env_ignore_empty=True)

    url: str | None = None
    embedder: str | None = None
    llm: str | None = None
    reranker: str | None = None
    redis_url: str | None = None
    policy: str | None = None
    worker: bool | None = None
    migrate: bool | None = None


def read(prefix: str, *, ignoring: Container[str]) -> dict[str, Any]:
    """The settings that are set. One that an argument overrides must not be able to fail."""
    options: dict[str, Any] = {name: None for name in _Variables.model_fields if name in ignoring}
    options["_env_prefix"] = prefix
    try:
        found = _Variables(**options).model_dump(exclude_none=True)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        raise InvalidInput(f"{prefix}{name.upper()} cannot be read. Set it to true or false.") from None
    return {name: None if str(value).lower() == "none" else value for name, value in found.items()}
