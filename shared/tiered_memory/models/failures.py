"""What a model's exception may tell: its type and HTTP status. Its text can quote the input or a key."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from tiered_memory.errors import ModelError

_FIXES = {
    401: "Set a valid API key (OPENAI_API_KEY for an 'openai:' model).",
    403: "Use an API key that may call this model.",
    404: "Check the model's name and the server's address (OPENAI_BASE_URL for an 'openai:' model).",
    429: "Raise the provider's quota, or set requests_per_minute on OpenAIEmbedder or OpenAILLM.",
}
_LONGEST_PAUSE = 20.0
_DEEPEST_CAUSE = 5
_ODD_SHAPE = (AttributeError, KeyError, TypeError, ValueError)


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
    message = f"{subject} failed with {type(error).__name__}"
    for cause in _causes(error):
        if (status := _status(cause)) is not None:
            return Failure(f"{message} (HTTP {status})", status=status, retry_after=_retry_after(cause))
    return Failure(message)


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """Frameworks wrap a client's error in one of their own."""
    for _ in range(_DEEPEST_CAUSE):
        if error is None:
            return
        yield error
        error = error.__cause__


def _status(error: BaseException) -> int | None:
    response = getattr(error, "response", None)
    places = [getattr(error, "status_code", None), getattr(response, "status_code", None), getattr(error, "code", None)]
    with suppress(*_ODD_SHAPE):
        if isinstance(response, Mapping):  # botocore, whose services may throttle with the status 400
            throttled = "Throttl" in response["Error"]["Code"]
            places.append(429 if throttled else response["ResponseMetadata"]["HTTPStatusCode"])
    return next((int(status) for status in places if isinstance(status, int) and 100 <= status < 600), None)


def _retry_after(error: Any) -> float | None:
    readers: tuple[Callable[[], float], ...] = (
        lambda: float(_headers(error.response)["retry-after-ms"]) / 1000,
        lambda: float(_headers(error.response)["retry-after"]),
        lambda: _retry_delay(error.details["error"]["details"]),
    )
    for read in readers:
        with suppress(*_ODD_SHAPE):
            if math.isfinite(seconds := read()):
                return min(max(seconds, 0), _LONGEST_PAUSE)
    return None


def _headers(response: Any) -> Any:
    return response["ResponseMetadata"]["HTTPHeaders"] if isinstance(response, Mapping) else response.headers


def _retry_delay(details: list[dict[str, str]]) -> float:
    """Google gives the pause in the answer's body, as "17s"."""
    delay = next((each["retryDelay"] for each in details if "retryDelay" in each), "")
    return float(delay.removesuffix("s"))
