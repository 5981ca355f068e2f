import json

import pytest


@pytest.fixture
def ana(sqlite_memory):
    """For tests of reading files, in which the database doesn't matter."""
    return sqlite_memory.user("ana")


@pytest.fixture
def saved(tmp_path):
    """Writes bytes, text or JSON to a file of that name. A list in a .jsonl file gets a line for each record."""

    def save(name, content):
        if name.endswith(".jsonl") and isinstance(content, list):
            content = "".join(f"{json.dumps(record)}\n" for record in content)
        elif not isinstance(content, str | bytes):
            content = json.dumps(content, indent=1)
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save
