"""What a model's exception may tell: its type and HTTP status. Its text can quote the input or a key."""

import math

from tiered_memory.errors import ModelError

_FIXES = {
    401: "Set a valid API key (OPENAI_API_KEY for an 'openai:' model).",
    403: "Use an API key that may call this model.",
    404: "Check the model's name and the server's address (OPENAI_BASE_URL for an 'openai:' model).",
    429: "Raise the provider's quota, or set requests_per_minute on OpenAIEmbedder or OpenAILLM.",
}
_LONGEST_PAUSE = 20.0


class Failure(ModelError):
    """A `ModelError` that keeps the server's status, and how long the server asked us to wait."""

    def __init__(self, message: str, *, status: int | None = None, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.retry_after = retry_after

    @property
    def fix(self) -> str | None:
        return _FIXES.get(self.status or 0)

    @property
    def blames_input(self) -> bool:
        """The server is up and refused this one input, which says nothing about other users' requests."""
        return self.status in (400, 413, 422)


def as_failure(subject: str, error: BaseException) -> Failure:
    if isinstance(error, Failure):
        return Failure(f"{subject} {error}", status=error.status, retry_after=error.retry_after)
    response = getattr(error, "response", None)
    status = getattr(error, "status_code", None) or getattr(response, "status_code", None)
    if not isinstance(status, int):
        return Failure(f"{subject} failed with {type(error).__name__}")
    message = f"{subject} failed with {type(error).__name__} (HTTP {status})"
    return Failure(message, status=status, retry_after=_retry_after(response))


def _retry_after(response: object) -> float | None:
    try:
        seconds = float(getattr(response, "headers", {})["retry-after"])
    except (KeyError, TypeError, ValueError):
        return None
    return min(max(seconds, 0), _LONGEST_PAUSE) if math.isfinite(seconds) else None
