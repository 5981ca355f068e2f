"""psycopg's connection and cursor, as this library needs them. Import it only to connect to PostgreSQL."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen

T = TypeVar("T")
_PLAN_SECONDS = 3.0


class Silence(psycopg.OperationalError, TimeoutError):
    """The connection is open, and nothing comes."""


class BinaryCursor(psycopg.Cursor[Any]):
    """As text, packed blocks would travel in hexadecimal at twice the size."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.format = psycopg.pq.Format.BINARY


class Connection(psycopg.Connection[Any]):
    """Gives up on a silent server. TCP's limits don't: a frozen server's machine still acknowledges each packet."""

    patience: float | None = None
    _planned_at = 0.0

    def plans_are_due(self) -> bool:
        """True every few seconds. A plan made for a small table is kept until ANALYZE, however the table grows."""
        now = time.monotonic()
        if self.prepare_threshold is None or now - self._planned_at < _PLAN_SECONDS:
            return False
        self._planned_at = now
        return True

    @contextmanager
    def unhurried(self) -> Iterator[None]:
        patience, self.patience = self.patience, None
        try:
            yield
        finally:
            self.patience = patience

    def wait(self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        return super().wait(self._until_silent(gen), *args, **kwargs)

    def _until_silent(self, exchange: PQGen[T]) -> PQGen[T]:
        """psycopg resumes this when the socket is ready, and with nothing ready ten times a second."""
        try:
            wanted = next(exchange)
            heard_at = time.monotonic()
            while True:
                ready = yield wanted
                if ready:
                    heard_at = time.monotonic()
                elif self.patience is not None and time.monotonic() - heard_at > self.patience:
                    self.pgconn.finish()
                    raise Silence(f"no answer for {self.patience:g} s")
                wanted = exchange.send(ready)
        except StopIteration as finished:
            result: T = finished.value
            return result
