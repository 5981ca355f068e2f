"""CSV logs: one message, or one question with its answer, in each row under a header."""

import csv
import importlib.util
import json
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from typing import Any

from tiered_memory.errors import InvalidInput
from tiered_memory.language import labels
from tiered_memory.transfer.entries import LARGEST_RECORD, Entry, Reading, at_line
from tiered_memory.transfer.formats.record import Record
from tiered_memory.transfer.formats.records import entries_in
from tiered_memory.transfer.source import Source, fault

_DELIMITERS = ",;\t|，"
_HEADER_WITHIN = 50
_LONGEST_HEADER = 20_000
_QUOTE_IT = "Put quotes around a cell that holds the separator or a line break, and double the quotes inside it."


def has_header(start: str) -> bool:
    """Without a pair of question and answer: a line of prose may look like that."""
    found = _header(enumerate(start.split("\n"), 1))
    return found is not None and Record(dict.fromkeys(found[2])).is_message


def read(source: Source, reading: Reading) -> Iterator[Entry]:
    lines = source.lines(LARGEST_RECORD)
    if (found := _header(lines)) is None:
        raise fault(
            1,
            f"no header is in the first {_HEADER_WITHIN} lines. Add one that names the columns role and content, "
            "or question and answer, and if there are such, time and session.",
        )
    line, delimiter, header = found
    meant = [name for candidates in labels.meanings(header).values() for name in candidates]
    if len(set(map(labels.plain, meant))) < len(meant):
        raise fault(line, "two columns have the same name. Rename or remove one.")
    needed = 1 + max(header.index(name) for name in meant)
    for line, cells in _rows(lines, delimiter):
        if any(cells) and [cell.lower() for cell in cells] != header:  # joined files repeat the header
            with at_line(line):
                yield from entries_in(_fields(header, cells, needed), reading, line, 0)


def _header(lines: Iterable[tuple[int, str]]) -> tuple[int, str, list[str]] | None:
    for number, line in islice(lines, _HEADER_WITHIN):
        for delimiter in _DELIMITERS if len(line) <= _LONGEST_HEADER else ():
            row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            cells = [_trimmed(cell).lower() for cell in row]
            record = Record(dict.fromkeys(cells))
            if record.is_pair or record.is_message or (record.is_memory and len(cells) > 1):
                return number, delimiter, cells
    return None


def _trimmed(cell: str) -> str:
    return cell.lstrip("\ufeff").rstrip("\x1a").strip()


def _rows(lines: Iterator[tuple[int, str]], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    first = size = 0

    def fed() -> Iterator[str]:
        nonlocal first, size
        for number, line in lines:
            first, size = first or number, size + len(line) + 1
            if size > LARGEST_RECORD:
                raise fault(first, f"the row is longer than the limit of {LARGEST_RECORD:,} characters. {_QUOTE_IT}")
            yield f"{line}\n"

    parser = _own_parser()
    try:
        for cells in parser.reader(fed(), delimiter=delimiter, skipinitialspace=True, strict=True):
            yield first, [_trimmed(cell) for cell in cells]
            first = size = 0
    except parser.Error:
        raise fault(first, f"a quote is not closed, or text follows a closing quote. {_QUOTE_IT}") from None


@cache
def _own_parser() -> Any:
    """A second instance of csv's parser module, since the longest cell is set for a whole instance."""
    spec = importlib.util.find_spec("_csv")
    assert spec and spec.loader
    parser = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(parser)
    parser.field_size_limit(LARGEST_RECORD)
    return parser


def _fields(header: list[str], cells: list[str], needed: int) -> dict[str, Any]:
    named = max(place for place, name in enumerate(header, 1) if name)
    if len(cells) < needed or any(cells[named:]):
        cure = _QUOTE_IT if len(cells) > named else "Complete the row, or remove it if it is no message."
        raise InvalidInput(f"the header has {named} cells, but this row has {len(cells)}. {cure}")
    fields: dict[str, Any] = {name: cell or None for name, cell in zip(header, cells, strict=False) if name}
    for name, cell in fields.items():
        if cell and cell.startswith(("{", "[")) and labels.plain(name) in ("metadata", "toolcalls"):
            try:
                fields[name] = json.loads(cell)
            except (ValueError, RecursionError):
                raise InvalidInput(f"its {labels.plain(name)} cell is not valid JSON. Mend it or empty it.") from None
    return fields
