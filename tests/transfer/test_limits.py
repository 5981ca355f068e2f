"""Files and options that are refused."""

import pytest

from tests.support.chat import user
from tiered_memory import InvalidInput

MEBI = 2**20
MESSAGE = '{"role": "user", "content": '
REFUSED = {
    "limit of 64 levels": ("a.json", lambda: "[" * 1_000_000),
    "64 levels deep": ("a.json", lambda: MESSAGE + "[" * 1_000_000),
    "more than 32 levels": ("a.json", lambda: MESSAGE + '"a", "extra": ' + "[" * 40 + "]" * 40 + "}"),
    "limit of 8 MiB": ("a.json", lambda: MESSAGE + '"' + "a" * 9 * MEBI + '"}'),
    "larger than the limit of 33,554,432": ("a.json", lambda: MESSAGE + '"' + "a" * 33 * MEBI + '"}'),
    "Line 2: it is longer than the limit": ("a.csv", lambda: "role,content\nuser," + "a" * 33 * MEBI),
    "Line 2: the row is longer": ("a.csv", lambda: 'role,content\nuser,"' + ("a" * 1023 + "\n") * 33 * 1024),
    "Line 1: it is longer than the limit": ("a.md", lambda: "a" * 9 * MEBI),
    "ZIP archive": ("export.zip", lambda: b"PK\x03\x04"),
    "zero byte": ("a.txt", lambda: "A picture, not text: \0"),
    "is empty": ("a.csv", lambda: ""),
    "format is not known": ("a.xml", lambda: "<chat/>"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_file_past_a_limit_or_of_another_kind_is_refused(ana, saved, cause):
    name, content = REFUSED[cause]
    with pytest.raises(InvalidInput, match=cause):
        ana.import_file(saved(name, content()))


@pytest.mark.parametrize(("name", "mebibytes"), [("a.jsonl", 4096), ("a.md", 64)])
def test_a_file_past_the_size_limit_is_refused_unread(ana, saved, name, mebibytes):
    with (path := saved(name, " " * MEBI)).open("ab") as file:
        file.truncate(mebibytes * MEBI + 1)
    with pytest.raises(InvalidInput, match=f"limit of {mebibytes:,} MiB"):
        ana.import_file(path)


@pytest.mark.parametrize(
    "option",
    [
        {"format": "xml"},
        {"encoding": "zip"},
        {"date_order": "d"},
        {"timezone": "Mars"},
        {"roles": {"a": "boss"}},
        {"session": ""},
        {"progress": 1},
    ],
    ids=lambda option: next(iter(option)),
)
def test_a_bad_option_is_named(ana, saved, option):
    with pytest.raises(InvalidInput, match=next(iter(option))):
        ana.import_file(saved("chat.jsonl", [user("hi")]), **option)


def test_a_missing_file_and_an_export_are_told_apart(ana, tmp_path):
    for call in (ana.import_file, ana.restore):
        with pytest.raises(InvalidInput, match="cannot be read"):
            call(tmp_path / "ana.jsonl")
    ana.export(tmp_path / "ana.jsonl")
    with pytest.raises(InvalidInput, match="Restore it instead"):
        ana.import_file(tmp_path / "ana.jsonl")
