"""psycopg's connection, as this library needs it. Import it only to connect to PostgreSQL."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import count
from typing import Any, TypeVar

import psycopg
from psycopg import abc
from psycopg.abc import PQGen
from psycopg.adapt import PyFormat, Transformer
from psycopg.errors import error_from_result
from psycopg.pq import ConnStatus, ExecStatus, Format
from psycopg.pq.abc import PGresult
from psycopg.types.numeric import Int8BinaryDumper
from psycopg.waiting import Wait

T = TypeVar("T")
_PLAN_SECONDS = 3.0
_MOST_PREPARED = 256
_names = count()

Request = tuple[bytes, Sequence[Any], bool]
"""A statement, its parameters, and whether it recurs."""
_UNPREPARE: Request = b"DEALLOCATE ALL", (), False
_FORGET_PLANS: Request = b"DISCARD PLANS", (), False
_Signature = tuple[bytes, tuple[int, ...]]


class Silence(psycopg.OperationalError, TimeoutError):
    """The connection is open, and nothing comes."""


class Connection(psycopg.Connection[Any]):
    """Gives up on a silent server. TCP's limits don't: a frozen server's machine still acknowledges each packet."""

    patience: float | None = None
    keeps_its_session = False
    """Then statements are prepared."""
    reaches_citus = False
    _planned_at = 0.0

    @cached_property
    def _names_prepared(self) -> dict[_Signature, bytes]:
        return {}

    @cached_property
    def _transformer(self) -> abc.Transformer:
        context = self.cursor()
        context.adapters.register_dumper(int, Int8BinaryDumper)  # or each size of number would be a statement
        return Transformer(context)

    def exchange(self, requests: Sequence[Request]) -> list[PGresult]:
        """One round trip, which raises the first failure.

        psycopg's own pipeline sends a packet for each statement, and costs more than all the rest of a write.
        """
        upkeep = self._upkeep()
        try:
            preparing = self._send([*requests, *upkeep])  # BEGIN must come first, to set its isolation level
            received = self.wait(self._receive())
        except BaseException:
            self.pgconn.finish()  # it is somewhere in the middle of a pipeline
            raise
        results = []
        for place, result in enumerate(received):
            if result.status == ExecStatus.FATAL_ERROR:
                raise error_from_result(result)
            if place in preparing:
                self._names_prepared.update([preparing[place]])
            else:
                results.append(result)
        if _UNPREPARE in upkeep:
            self._names_prepared.clear()
        return results[: len(requests)]

    def _upkeep(self) -> list[Request]:
        if len(self._names_prepared) > _MOST_PREPARED:
            return [_UNPREPARE]
        # A plan made for a small table would be kept until ANALYZE, however the table grows.
        if self._names_prepared and time.monotonic() - self._planned_at > _PLAN_SECONDS:
            self._planned_at = time.monotonic()
            return [_FORGET_PLANS]
        return []

    def _send(self, requests: Sequence[Request]) -> dict[int, tuple[_Signature, bytes]]:
        """Gives the statements that are being prepared, by the place of the result that will confirm each."""
        pgconn, transformer = self.pgconn, self._transformer
        new: dict[_Signature, bytes] = {}
        preparing: dict[int, tuple[_Signature, bytes]] = {}
        pgconn.enter_pipeline_mode()
        for sent, (text, parameters, recurs) in enumerate(requests):
            values = transformer.dump_sequence(parameters, [PyFormat.AUTO] * len(parameters))
            types, formats = transformer.types or (), transformer.formats
            # As text, packed blocks would come back in hexadecimal at twice the size.
            if not (recurs and self.keeps_its_session):
                pgconn.send_query_params(text, values, types, formats, Format.BINARY)
                continue
            name = self._names_prepared.get((text, types)) or new.get((text, types))
            if name is None:
                name = new[text, types] = b"tm%d" % next(_names)
                preparing[sent + len(preparing)] = (text, types), name
                pgconn.send_prepare(name, text, types)
            pgconn.send_query_prepared(name, values, formats, Format.BINARY)
        pgconn.pipeline_sync()
        return preparing

    def _receive(self) -> PQGen[list[PGresult]]:
        pgconn = self.pgconn
        while pgconn.flush():
            yield Wait.RW
            pgconn.consume_input()
        results: list[PGresult] = []
        while pgconn.status == ConnStatus.OK:
            while pgconn.is_busy():
                yield Wait.R
                pgconn.consume_input()
            result = pgconn.get_result()
            if result is None:  # between two statements
                continue
            if result.status == ExecStatus.PIPELINE_SYNC:
                pgconn.exit_pipeline_mode()
                return results
            results.append(result)
        raise psycopg.OperationalError("the connection is lost")

    def rows_of(self, result: PGresult) -> list[tuple[Any, ...]]:
        self._transformer.set_pgresult(result)
        rows = self._transformer.load_rows(0, result.ntuples, tuple)
        self._transformer.set_pgresult(None)
        return rows

    @staticmethod
    def columns_of(result: PGresult) -> list[tuple[str, int]]:
        """The name and the type of each."""
        return [((result.fname(place) or b"").decode(), result.ftype(place)) for place in range(result.nfields)]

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
