"""A git repository's commits, each as a passage: its message, its files and the start of its diff."""

import os
import re
import secrets
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from tiered_memory.errors import InvalidInput
from tiered_memory.transfer.reading import Passage

_MESSAGE_CHARACTERS = 20_000
_MOST_FILES = 30
_DIFF_LINES = 40
_DIFF_LINES_A_FILE = 12
_DIFF_LINE_CHARACTERS = 160
_READ_OF_A_LINE = 20_000
_LATEST = 2**37
# A repository's own configuration can name programs to run. Each of these switches one such off.
_SETTINGS = ("core.fsmonitor=false", "log.showSignature=false", "protocol.allow=never", "core.quotePath=false")
_ENVIRONMENT = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
_OPTIONS = "--no-ext-diff --no-textconv --no-notes --no-color --submodule=short --encoding=UTF-8"
_LAYOUT = "--reverse --root --numstat --patch --unified=0 --find-renames --src-prefix=a/ --dst-prefix=b/"
_COUNTED_FILE = re.compile(r"[\d-]+\t[\d-]+\t(.+)")
_NO_DIFF = re.compile(
    r"(?:\.(?:lock|sum|min\.js|min\.css|map|svg|pem|key)|-lock\.(?:json|yaml)|/\.env[^/]{0,30}|/id_\w{1,20})\"?$"
)


@dataclass
class _Commit:
    hash: str
    time: str
    author: str
    message: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    file_count: int = 0
    diff: list[str] = field(default_factory=list)


def read(folder: Path, clean: Callable[[str], str]) -> Iterator[Passage]:
    folder = folder.resolve()
    if not (folder / ".git").exists() and not ((folder / "HEAD").is_file() and (folder / "objects").is_dir()):
        raise InvalidInput("It is not the top folder of a git repository. Give that folder, or one file.")
    name = (folder.parent if folder.name == ".git" else folder).name
    marker = secrets.token_hex(16)  # no commit can hold it, so none can pose as another
    for commit in _commits(_log(folder, marker), marker):
        when = datetime.fromtimestamp(min(int(commit.time), _LATEST), UTC) if commit.time.isdigit() else None
        yield Passage(commit.hash, _text(commit, clean), when, {"repository": name, "commit": commit.hash})


def _log(folder: Path, marker: str) -> Iterator[str]:
    command = ["git", "-C", str(folder), "--no-pager", *(part for each in _SETTINGS for part in ("-c", each)), "log"]
    command += [*_OPTIONS.split(), *_LAYOUT.split(), f"--format=%n{marker} %H %at %an%n%B%n{marker}"]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= _ENVIRONMENT | {"GIT_CEILING_DIRECTORIES": str(folder.parent)}
    with tempfile.TemporaryFile() as errors:
        try:
            git = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors, env=environment
            )
        except FileNotFoundError:
            raise InvalidInput("Reading a repository needs the git program. Install it.") from None
        with git:  # leaving early closes the pipe, which ends git
            assert git.stdout is not None
            while line := git.stdout.readline(_READ_OF_A_LINE):
                yield line.decode(errors="replace").rstrip()
                while line and not line.endswith(b"\n"):
                    line = git.stdout.readline(_READ_OF_A_LINE)
        errors.seek(max(0, errors.seek(0, os.SEEK_END) - 2000))
        complaint = errors.read().decode(errors="replace")
    if git.returncode and "does not have any commits" not in complaint:
        reason = next((line for line in complaint.splitlines() if line.startswith("fatal:")), "no reason given")
        raise InvalidInput(f"git cannot read it ({reason[:300]!r}). It must be a whole clone that `git log` can show.")


def _commits(lines: Iterable[str], marker: str) -> Iterator[_Commit]:
    commit, part, room = None, "", 0
    for line in lines:
        if line.startswith(f"{marker} "):
            if commit:
                yield commit
            hash, time, author = [*line.split(" ", 3)[1:], "", ""][:3]
            commit, part, room = _Commit(hash, time, author[:100]), "message", _MESSAGE_CHARACTERS
        elif commit is None:
            continue
        elif line == marker:
            part = "files"
        elif part == "message":
            commit.message += [line[:room]] if room > 0 else []
            room -= len(line) + 1
        elif line.startswith("diff --git "):
            part, room = line.rpartition(" b/")[2], 0 if _NO_DIFF.search(line) else _DIFF_LINES_A_FILE
            pending, in_hunks, part = [f"{part}:"], False, "diff"
        elif part == "files" and (counted := _COUNTED_FILE.match(line)):
            commit.file_count += 1
            commit.files += [counted[1][:300]] if commit.file_count <= _MOST_FILES else []
        elif part == "diff" and line.startswith("@@"):
            in_hunks = True
        elif part == "diff" and in_hunks and room and line[:1] in "+-" and line[1:] and len(commit.diff) < _DIFF_LINES:
            commit.diff += [*pending, line]
            pending, room = [], room - 1
    if commit:
        yield commit


def _text(commit: _Commit, clean: Callable[[str], str]) -> str:
    message = "\n".join(commit.message).strip()
    text = f"Commit {commit.hash[:8]} by {commit.author}: {message}"
    if commit.files:
        more = commit.file_count - len(commit.files)
        text += f"\nChanged {', '.join(commit.files)}" + (f" and {more} more files" if more else "")
    # Masked before it is cut: half a key would not be recognised.
    diff = [line[:_DIFF_LINE_CHARACTERS] for line in clean("\n".join(commit.diff)).splitlines()]
    return "\n".join([clean(text), *diff])
