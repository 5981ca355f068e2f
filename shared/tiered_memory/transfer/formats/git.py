"""A git repository's commits, each as a passage: its message, its files and the start of its diff."""

import os
import re
import secrets
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from tiered_memory.errors import InvalidInput
from tiered_memory.text.strings import well_formed
from tiered_memory.transfer.entries import Passage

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
_NO_DIFF = re.compile(  # generated files, and files of secrets
    r'(?:\.(?:lock|sum|min\.js|min\.css|map|svg|pem|key)|-lock\.(?:json|yaml)|/\.env[^/]{0,30}|/id_[a-z\d]{1,20})"?$'
)


class _Commit:
    """Takes git's output for one commit line by line, and keeps a bounded part of it."""

    def __init__(self, heading: str, marker: str) -> None:
        self.hash, self._time, self._author = [*heading.split(" ", 3)[1:], "", ""][:3]
        self._marker = marker
        self._message: list[str] = []
        self._files: list[str] = []
        self._diff: list[str] = []
        self._file_count = 0
        self._room = _MESSAGE_CHARACTERS
        self._unshown_file: list[str] = []
        self._in_hunks = False
        self.take: Callable[[str], None] = self._take_message

    def _take_message(self, line: str) -> None:
        if line == self._marker:
            self.take = self._take_file
        elif self._room > 0:
            self._message.append(line[: self._room])
            self._room -= len(line) + 1

    def _take_file(self, line: str) -> None:
        if counted := _COUNTED_FILE.match(line):
            self._file_count += 1
            if self._file_count <= _MOST_FILES:
                self._files.append(counted[1][:300])
        elif line.startswith("diff --git "):
            self.take = self._take_diff
            self.take(line)

    def _take_diff(self, line: str) -> None:
        if line.startswith("diff --git "):
            self._unshown_file, self._in_hunks = [f"{line.rpartition(' b/')[2]}:"], False
            self._room = 0 if _NO_DIFF.search(line) else _DIFF_LINES_A_FILE
        elif line.startswith("@@"):
            self._in_hunks = True
        elif self._in_hunks and self._room and line[1:] and line[0] in "+-" and len(self._diff) < _DIFF_LINES:
            self._diff += [*self._unshown_file, line]
            self._unshown_file, self._room = [], self._room - 1

    @property
    def when(self) -> datetime | None:
        return datetime.fromtimestamp(min(int(self._time), _LATEST), UTC) if self._time.isdigit() else None

    def text(self, clean: Callable[[str], str]) -> str:
        lines = [f"Commit {self.hash[:8]} by {self._author[:100]}: " + "\n".join(self._message).strip()]
        if self._files:
            more = self._file_count - len(self._files)
            lines.append(f"Changed {', '.join(self._files)}" + (f" and {more} more files" if more else ""))
        # Masked before it is cut: half a key would not be recognised.
        diff = [line[:_DIFF_LINE_CHARACTERS] for line in clean("\n".join(self._diff)).splitlines()]
        return "\n".join([clean("\n".join(lines)), *diff])


def is_repository(folder: Path) -> bool:
    is_bare = (folder / "HEAD").is_file() and (folder / "objects").is_dir()
    return is_bare or (folder / ".git").exists()


def read(folder: Path, clean: Callable[[str], str]) -> Iterator[Passage]:
    folder = folder.resolve()
    if not is_repository(folder):
        raise InvalidInput("The path is not the top folder of a git repository. Give that folder, or one file.")
    name = well_formed((folder.parent if folder.name == ".git" else folder).name)
    marker = secrets.token_hex(16)  # no commit can hold it, so none can pose as another
    for commit in _commits(_log(folder, marker), marker):
        yield Passage(commit.hash, commit.text(clean), commit.when, {"repository": name, "commit": commit.hash})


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
        raise InvalidInput(
            f"git cannot read the repository ({reason[:300]!r}). Give a whole clone that `git log` can show."
        )


def _commits(lines: Iterable[str], marker: str) -> Iterator[_Commit]:
    commit = None
    for line in lines:
        if line.startswith(f"{marker} "):
            if commit:
                yield commit
            commit = _Commit(line, marker)
        elif commit:
            commit.take(line)
    if commit:
        yield commit
