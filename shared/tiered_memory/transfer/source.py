"""A file as a stream of text with plain line ends, whatever it was saved with."""

import codecs
import io
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO

from tiered_memory.errors import InvalidInput
from tiered_memory.transfer import encodings

_log = logging.getLogger(__name__)
_CHUNK = 2**16
_NOT_TEXT = {
    b"PK\x03\x04": "a ZIP archive or an Office document. Unpack it, or save it as CSV or text",
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
    b"\xd0\xcf\x11\xe0": "an Office document. Save it as CSV or text",
    b"%PDF-": "a PDF. Save it as text",
    b"{\\rtf": "rich text. Save it as plain text",
    b"SQLite format 3\0": "a database. Give a file that was exported from it",
}
_NAME_THE_ENCODING = "Set encoding to the one that it was saved with, such as 'gb18030', 'big5' or 'cp1252'."


def fault(line: int, cause: str) -> InvalidInput:
    return InvalidInput(f"Line {line}: {cause}")


def checked_path(path: object) -> Path:
    name = os.fspath(path) if isinstance(path, str | os.PathLike) else None
    if not isinstance(name, str) or not name or "\0" in name:
        raise InvalidInput("path must name a file: give a string or a pathlib.Path.")
    return Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises for a file named like "~draft")


@contextmanager
def nothing_written(path: Path, verb: str) -> Iterator[None]:
    """Around the pass that only reads: its errors say that all is as it was."""
    try:
        yield
    except InvalidInput as error:
        raise InvalidInput(f"{error} Nothing was {verb}.") from None
    except OSError as error:
        raise InvalidInput(f"{str(path)!r} cannot be read: {error.strerror}. Check the path and its rights.") from None


class Source:
    def __init__(self, file: BinaryIO, *, encoding: str | None = None) -> None:
        self._file = file
        self._most_bytes: int | None = None
        self._line = 1
        chunks = self._decoded(encoding)
        self.start = next(chunks, "").lstrip("\ufeff")
        """The first characters, from which to tell the format."""
        self.chunks = chain([self.start], chunks)

    def limit(self, most_bytes: int) -> None:
        """A file is refused now; a pipe, once that much has come."""
        self._most_bytes = most_bytes
        self._check_size(os.fstat(self._file.fileno()).st_size)

    def lines(self, longest: int) -> Iterator[tuple[int, str]]:
        """Numbered, and without their ends."""
        number, size, begun = 1, 0, list[str]()
        for chunk in self.chunks:
            *ended, rest = chunk.split("\n")
            if size + len(ended[0] if ended else rest) > longest:
                raise fault(number, f"it is longer than the limit of {longest:,} characters. Split it.")
            for piece in ended:
                yield number, "".join([*begun, piece])
                number, size, begun = number + 1, 0, []
            begun.append(rest)
            size += len(rest)
        if size:
            yield number, "".join(begun)

    def _check_size(self, size: int) -> None:
        if self._most_bytes is not None and size > self._most_bytes:
            raise InvalidInput(f"The file is larger than the limit of {self._most_bytes // 2**20:,} MiB. Split it.")

    def _decoded(self, encoding: str | None) -> Iterator[str]:
        data = self._file.read(_CHUNK)
        if kind := next((kind for start, kind in _NOT_TEXT.items() if data.startswith(start)), None):
            raise InvalidInput(f"The file is {kind}.")
        encoding = encoding or encodings.from_start(data)
        decoder = codecs.getincrementaldecoder(encoding or "ascii")()
        newlines, size = io.IncrementalNewlineDecoder(None, translate=True), 0
        while True:
            if encoding is None and not data.isascii():  # the first such byte may come late
                data += (more := self._file.read(_CHUNK))
                encoding = self._guess(data, whole=len(more) < _CHUNK)
                decoder = codecs.getincrementaldecoder(encoding)()
            self._check_size(size := size + len(data))
            try:
                text = newlines.decode(decoder.decode(data, not data), not data)
            except UnicodeError as error:
                before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
                line = self._line + before.decode(encoding or "ascii", "replace").count("\n")
                raise fault(line, f"it is damaged, or is not {encoding} text. {_NAME_THE_ENCODING}") from None
            self._line += text.count("\n")
            if text:
                yield text
            if not data:
                return
            data = self._file.read(_CHUNK)

    def _guess(self, data: bytes, *, whole: bool) -> str:
        encoding = encodings.from_sample(data, whole=whole)
        if encoding is None:
            first = next(place for place, byte in enumerate(data) if byte > 127)
            line = self._line + data.count(b"\n", 0, first)
            raise fault(line, f"it is not UTF-8, and its bytes do not tell what it is. {_NAME_THE_ENCODING}")
        if encoding != "utf-8":
            _log.warning("The file is not UTF-8, and is read as %s. Set encoding if it is another.", encoding)
        return encoding
