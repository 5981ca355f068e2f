"""From a path to its entries: which format it is, and which reader takes it."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from tiered_memory.errors import InvalidInput
from tiered_memory.language import labels
from tiered_memory.storage.columns import key_hash
from tiered_memory.text.strings import well_formed
from tiered_memory.transfer.entries import Entry, Passage, Reading
from tiered_memory.transfer.formats import csv_logs, git, json_logs, notes, text_chats
from tiered_memory.transfer.snapshot import envelope
from tiered_memory.transfer.source import Source

FORMATS = ("json", "csv", "chat", "markdown", "text", "git", "notes")
LARGEST_LOG = 4 * 2**30
LARGEST_NOTE = 64 * 2**20
_LOG_READERS = {"json": json_logs.read, "csv": csv_logs.read, "chat": text_chats.read}
_NOTES = ("markdown", "text")
_DRAWING = ".excalidraw.md"
_JSON_PRODUCERS = "chatgpt claude claudecode codex discord langchain llamaindex mem0 openai sharegpt slack telegram zep"
_ALSO_CALLED = dict.fromkeys(("jsonl", "ndjson", *_JSON_PRODUCERS.split()), "json")
_ALSO_CALLED |= {"tsv": "csv", "md": "markdown", "txt": "text", "rst": "text", "whatsapp": "chat"}
_JSON_START = re.compile(r'\s*(?:\[\s*){0,3}\{\s*"')
_EXPORT_START = re.compile(rf'\s*\{{\s*"format":\s*"{envelope.FORMAT}"')


def format_called(name: str) -> str | None:
    name = labels.plain(name)
    return name if name in FORMATS else _ALSO_CALLED.get(name)


def open_path(
    stack: ExitStack, path: Path, format: str | None, encoding: str | None, reading: Reading
) -> tuple[str, Iterator[Entry]]:
    if format == "git" or (format is None and path.is_dir() and git.is_repository(path)):
        return "git", git.read(path, reading.clean)
    if format == "notes" or (format in (None, *_NOTES) and path.is_dir()):
        return "notes", _folder(path, encoding, reading)
    file = stack.enter_context(path.open("rb"))
    source = Source(file, encoding=encoding)
    if not source.start:
        raise InvalidInput("The file is empty.")
    if _EXPORT_START.match(source.start):
        raise InvalidInput("The file is an export of Tiered Memory. Restore it instead of importing it.")
    chosen = format or _detected(path, source.start)
    if format is None and chosen == "text" and text_chats.is_chat(source.start, reading.roles):
        chosen = "chat"
    if chosen in _LOG_READERS:
        source.limit(LARGEST_LOG)
        return chosen, _LOG_READERS[chosen](source, reading)
    text_chats.refuse_unused_roles(source.start, reading.roles)
    return chosen, _note(file, source, path, path.name, chosen, reading)


def _detected(path: Path, start: str) -> str:
    named = format_called(path.suffix)
    if named in ("json", "csv", "markdown"):
        return named
    if _JSON_START.match(start):
        return "json"
    if csv_logs.has_header(start):
        return "csv"
    if named == "text" or not path.suffix:
        return "text"
    raise InvalidInput(f"The file's format is not known. Set format to one of {', '.join(FORMATS[:5])}.")


def _note(file: BinaryIO, source: Source, path: Path, name: str, format: str, reading: Reading) -> Iterator[Passage]:
    source.limit(LARGEST_NOTE)
    status = os.fstat(file.fileno())
    return notes.read(
        source,
        reading,
        name=well_formed(name),
        document=_document(path),
        saved=datetime.fromtimestamp(int(status.st_mtime), UTC) if stat.S_ISREG(status.st_mode) else None,
        is_markdown=format == "markdown",
    )


def _document(path: Path) -> str:
    return key_hash(str(path.resolve()))


def _folder(folder: Path, encoding: str | None, reading: Reading) -> Iterator[Passage]:
    for path in _visible_files(folder):
        format = format_called(path.suffix)
        if format not in _NOTES or path.name.endswith(_DRAWING) or not path.is_file():
            reading.skipped["not a note"] += 1
            continue
        reading.is_known_format = True
        reading.notes_of_folder.add(_document(path))
        name = path.relative_to(folder).as_posix()
        try:
            with path.open("rb") as file:
                source = Source(file, encoding=encoding)
                yield from _note(file, source, path, name, format, reading)
        except InvalidInput as error:
            raise InvalidInput(f"In {name!r}: {error}") from None
    if not reading.is_known_format:
        raise InvalidInput(
            "The folder holds no .md, .txt or .rst notes, and is not the top folder of a git repository. "
            "Give such a folder, or one file."
        )


def _visible_files(folder: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    for parent, folders, files in os.walk(folder, onerror=fail):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "node_modules")
        yield from (Path(parent, name) for name in sorted(files) if not name.startswith("."))
