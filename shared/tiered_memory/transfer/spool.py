"""Checked records wait here between the pass that reads a file and the pass that writes the database."""

import pickle
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import Generic, Self, TypeVar

from tiered_memory.errors import StorageUnavailable

T = TypeVar("T")
_IN_MEMORY = 4 * 2**20
_RECORDS_A_BATCH = 500
_BYTES_A_BATCH = 2**20


class Spool(Generic[T]):
    """A nameless temporary file. What is written is thus what was checked, even if the source is a pipe or changes."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._batches: list[list[int]] = []  # where each starts, and how many records it has
        self.count = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._file.close()

    def add(self, record: T) -> None:
        end = self._file.tell()
        if not self._batches or self._batches[-1][1] == _RECORDS_A_BATCH or end - self._batches[-1][0] > _BYTES_A_BATCH:
            self._batches.append([end, 0])
        try:
            self._file.write(pickle.dumps(record))
        except OSError as error:
            raise StorageUnavailable(
                f"The temporary folder cannot be written ({error.strerror}), so nothing was stored. "
                "Free some space there, or set TMPDIR to another folder."
            ) from None
        self._batches[-1][1] += 1
        self.count += 1

    def batches(self, *, backwards: bool = False) -> Iterator[list[T]]:
        step = -1 if backwards else 1
        for start, count in self._batches[::step]:
            self._file.seek(start)
            yield [pickle.load(self._file) for _ in range(count)][::step]
