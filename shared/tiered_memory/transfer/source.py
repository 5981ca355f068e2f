"""A file as a stream of text with plain line ends, whatever it was saved with."""

import codecs
import io
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import chardet

from tiered_memory.errors import InvalidInput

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
_BEYOND_ASCII = re.compile(rb"[ -~]{0,30}[\x80-\xff]+[ -~]{0,30}")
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
        decoder = codecs.getincrementaldecoder(encoding or "ascii")()
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        size = 0
        while True:
            if encoding is None and (not data.isascii() or b"\0" in data):  # the first such byte may come late
                data += self._file.read(_CHUNK)
                encoding = self._encoding_of(data)
                decoder = codecs.getincrementaldecoder(encoding)()
            size += len(data)
            self._check_size(size)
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

    def _encoding_of(self, data: bytes) -> str:
        # Pages of ASCII would drown the few words that tell. UTF-16 and UTF-32 are told by where their zeros are.
        sample = data if b"\0" in data else b"".join(_BEYOND_ASCII.findall(data))
        found = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB, prefer_superset=True)["encoding"]
        if found is None:
            raise fault(self._line, f"it is not text, or its bytes do not tell its encoding. {_NAME_THE_ENCODING}")
        if found == "ascii" or _is_mostly_utf8(data):
            return "utf-8"
        if not found.lower().startswith("utf"):
            _log.warning("The file is not UTF-8, and is read as %s. Set encoding if it is another.", found)
        return found


def _is_mostly_utf8(data: bytes) -> bool:
    """A damaged file must be refused with its line, and to chardet any byte is a letter of some code page."""
    text = data.decode(errors="replace")
    broken = text.count("\ufffd")
    whole = len(text) - len(text.encode("ascii", "ignore")) - broken
    return 2 * whole >= 3 * broken > 0
