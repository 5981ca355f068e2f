"""Checked records wait here between the pass that reads a file and the pass that writes the database."""

import pickle
from array import array
from collections.abc import Iterable, Iterator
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
        self._offsets = array("q", [0])

    @property
    def count(self) -> int:
        return len(self._offsets) - 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._file.close()

    def add(self, record: T) -> None:
        try:
            self._file.write(pickle.dumps(record))
        except OSError as error:
            raise StorageUnavailable(
                f"The temporary folder cannot be written ({error.strerror}), so nothing was stored. "
                "Free some space there, or set TMPDIR to another folder."
            ) from None
        self._offsets.append(self._file.tell())

    def batches(self, places: Iterable[int] | None = None) -> Iterator[list[T]]:
        """The records at these places, by default all in the order added."""
        batch: list[T] = []
        size = 0
        for place in range(self.count) if places is None else places:
            self._file.seek(self._offsets[place])
            batch.append(pickle.load(self._file))
            size += self._offsets[place + 1] - self._offsets[place]
            if len(batch) == _RECORDS_A_BATCH or size > _BYTES_A_BATCH:
                yield batch
                batch = []
                size = 0
        if batch:
            yield batch
