"""The released code, taken from git history, against which the two promises of docs/architecture.md are checked."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.programs import Missing

ROOT = Path(__file__).parents[2]
RELEASES = {"0.1.0": "1b9459a"}


@dataclass
class Release:
    folder: Path

    @property
    def search_paths(self):
        return [self.folder / "shared", self.folder]

    def python(self, *arguments):
        """Runs it with the released packages, and their test helpers, in place of the present ones."""
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, self.search_paths))}
        command = [sys.executable, *map(str, arguments)]
        run = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        assert run.returncode == 0, run.stderr
        return run.stdout


@pytest.fixture(scope="session", params=RELEASES)
def release(request, tmp_path_factory):
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASES[request.param]], capture_output=True)
    if archive.returncode:
        raise Missing("No git history with the releases. Run the tests in a full clone: git fetch --unshallow")
    release = Release(tmp_path_factory.mktemp("release"))
    subprocess.run(["tar", "-x", "-C", release.folder], input=archive.stdout, check=True)
    assert str(release.folder) in release.python("-c", "import tiered_memory; print(tiered_memory.__file__)")
    return release
