"""An embedder that goes wrong when told to."""

import threading

import numpy as np

from tiered_memory.testing import HashEmbedder


class RateLimited(Exception):
    status_code = 429

    class response:
        headers = {"retry-after": "0"}  # noqa: RUF012


class MoodyEmbedder:
    """Set `fault` to one of `FAULTS`, and call `recover()` to end it. `calls` counts what reached it."""

    FAULTS = ("hangs", "raises", "429", "nan", "dimension", "count", "none")
    name = "moody"

    def __init__(self, query_timeout=0.5):
        self.query_timeout = query_timeout
        self.fault = None
        self.calls = 0
        self.hanging = threading.Event()
        self._released = threading.Event()

    def recover(self):
        self.fault = None
        self._released.set()

    def embed(self, texts):
        self.calls += 1
        vectors = HashEmbedder().embed(texts)
        match self.fault:
            case "hangs":
                self.hanging.set()
                self._released.wait()
            case "raises":
                raise RuntimeError(f"cannot embed {texts}")
            case "429":
                raise RateLimited(f"too many requests for {texts}")
            case "nan":
                return vectors * np.nan
            case "dimension":
                return vectors[:, :100]
            case "count":
                return [*vectors, vectors[0]]
            case "none":
                return None
        return vectors
