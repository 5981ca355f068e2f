"""The frame of an export: a header with the version, one JSON record a line, and a checksum at the end."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from tiered_memory.errors import InvalidInput
from tiered_memory.transfer.source import Source, fault

FORMAT = "tiered-memory-export"
VERSION = 2
LONGEST_LINE = 128 * 2**20  # the largest message that `add` takes, with every character escaped
_USE_ANOTHER = "Restore an untouched copy, or export again."
# JSON leaves these bare, but editors break lines at them and terminals obey them.
_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029)}


def write(path: Path, header: dict[str, Any], records: Iterable[dict[str, Any]]) -> None:
    checksum = hashlib.sha256()
    with _replacing(path) as file:
        for part in ([{"format": FORMAT, "version": VERSION, **header}], records):
            for line in map(_line, part):
                checksum.update(line)
                file.write(line)
        file.write(_line({"type": "end", "sha256": checksum.hexdigest()}))


def _line(record: dict[str, Any]) -> bytes:
    return f"{json.dumps(record, ensure_ascii=False).translate(_ESCAPES)}\n".encode()


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that only its owner can read, and that takes the place of `path` once it is whole."""
    try:
        target = Path(os.path.realpath(path))
        _check_target(target)
        handle, draft = tempfile.mkstemp(dir=target.parent, prefix=".tiered-memory-", suffix=".part")
        try:
            with os.fdopen(handle, "wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            Path(draft).replace(target)
        finally:
            Path(draft).unlink(missing_ok=True)
    except OSError as error:
        raise InvalidInput(
            f"{str(path)!r} cannot be written: {error.strerror}. Check its folder, rights and free space."
        ) from None


def _check_target(target: Path) -> None:
    if not target.exists():
        return
    if not target.is_file():
        raise InvalidInput("path names a folder or a device, so nothing was exported. Name a file, such as ana.jsonl.")
    # Told by its log, not by its bytes: closing a file drops all of this process's locks on it, SQLite's too.
    logged = Path(f"{target}-wal").exists() or Path(f"{target}-journal").exists()
    if not logged:
        with target.open("rb") as file:
            logged = file.read(16) == b"SQLite format 3\0"
    if logged:
        raise InvalidInput("path names a database, which the export would overwrite. Name another file.")


def read(source: Source) -> Iterator[tuple[int, dict[str, Any]]]:
    """The header and the records, with their line numbers. Act on none before the last: the checksum comes then."""
    if FORMAT not in source.start[:200]:
        raise InvalidInput(
            "The file is not an export of Tiered Memory. To bring in chat logs or notes, import it instead."
        )
    lines, checksum, number = source.lines(LONGEST_LINE), hashlib.sha256(), 0
    for number, line in lines:
        record = _parsed(number, line)
        if number == 1:
            _check_version(record)
        elif record.get("type") == "end":
            if record != {"type": "end", "sha256": checksum.hexdigest()}:
                raise InvalidInput(f"The file's checksum does not match: it was altered or damaged. {_USE_ANOTHER}")
            if extra := next((place for place, rest in lines if rest.strip()), None):
                raise fault(extra, f"something was added after the checksum. {_USE_ANOTHER}")
            return
        checksum.update(f"{line}\n".encode())
        yield number, record
    raise InvalidInput(f"The file is cut off after line {number}: its checksum is missing. {_USE_ANOTHER}")


def _parsed(number: int, line: str) -> dict[str, Any]:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict):
        raise fault(number, f"it is not a record, so the file was cut off or altered. {_USE_ANOTHER}")
    return record


def _check_version(header: dict[str, Any]) -> None:
    name, version = header.pop("format", None), header.get("version")
    if name != FORMAT or type(version) is not int or not 1 <= version < 10**9:
        raise fault(1, f"it is not the header of an export. {_USE_ANOTHER}")
    if version > VERSION:
        raise InvalidInput(
            f"The file has format version {version}, which is newer than this release reads ({VERSION}). "
            "Upgrade Tiered Memory to restore it."
        )
