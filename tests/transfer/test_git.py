"""Commits, read from real repositories."""

import os
import subprocess
from datetime import UTC, datetime

import pytest

from tiered_memory import InvalidInput

HISTORY = [
    ("Add the cart", "shop/cart.py", "def total(items):\n    return sum(items)\n"),
    ("Lock accounts after five failed attempts", "auth/login.py", "MAX_ATTEMPTS = 5\n"),
    ("Change the invoice footer", "billing/invoice.py", "FOOTER = 'Thank you'\n"),
    ("Speed up product search", "shop/search.py", "INDEX = 'trigram'\n"),
    ("修复导出乱码", "reports/导出.py", "ENCODING = 'utf-8'\n"),
    ("Keep the session cookie for 30 days after login", "auth/cookies.py", "DAYS = 30\n"),
    ("Update the deployment guide", "docs/deploy.md", "Use two replicas.\n"),
]


class Repository:
    def __init__(self, path):
        self.path = path
        path.mkdir()
        self.git("init")

    def git(self, *arguments, input=None):
        identity = ["-c", "user.name=Ana", "-c", "user.email=ana@example.com"]
        clean = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", "GIT_AUTHOR_DATE": "2024-03-10T09:00:00Z"}
        done = subprocess.run(
            ["git", *identity, *arguments], cwd=self.path, env=clean, input=input, check=True, capture_output=True
        )
        return done.stdout

    def commit(self, message, name, content):
        (self.path / name).parent.mkdir(exist_ok=True)
        (self.path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        self.git("add", name)
        self.git("commit", "-m", message)


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "shop")


def test_what_we_changed_in_login_is_answered(repository, open_store):
    for commit in HISTORY:
        repository.commit(*commit)
    memory = open_store(":memory:", embedder="local")
    team = memory.user("team")

    team.import_file(repository.path)
    memory.flush()

    first, second, *_ = team.recall("what did we change in login?")
    assert "five failed attempts" in first.text + second.text and "session cookie" in first.text + second.text
    assert "MAX_ATTEMPTS = 5" in team.session("s").context("what did we change in login?").text
    assert first.at == datetime(2024, 3, 10, 9, tzinfo=UTC)
    assert "reports/导出.py" in team.recall("导出乱码")[0].text


def test_only_new_commits_are_added(ana, repository):
    assert ana.import_file(repository.path).memories == 0
    repository.commit(*HISTORY[0])
    ana.import_file(repository.path)
    repository.commit(*HISTORY[1])

    report = ana.import_file(repository.path)

    hash = repository.git("rev-parse", "HEAD").decode().strip()
    assert (report.format, report.memories, report.skipped) == ("git", 1, 1)
    assert ana.memories()[1].metadata == {"repository": "shop", "commit": hash}
    assert ana.memories()[1].text.splitlines() == [
        f"Commit {hash[:8]} by Ana: Lock accounts after five failed attempts",
        "Changed auth/login.py",
        "auth/login.py:",
        "+MAX_ATTEMPTS = 5",
    ]


def test_diffs_are_short_and_hold_no_secrets(ana, repository):
    repository.commit("Add data", "data.txt", "a long line " * 100_000 + "\nrow" * 5000)
    repository.commit("Add a logo", "logo.png", b"\x89PNG\0\xff")
    repository.commit("Add settings", ".env", "DATABASE=hush-hush")
    repository.commit("Add a client", "client.py", f"KEY = 'sk-proj-{'aB3x' * 60}'")

    ana.import_file(repository.path)

    data, logo, settings, client = (each.text for each in ana.memories())
    assert len(data) < 400 and logo.endswith("Changed logo.png")
    assert "hush" not in settings and "aB3x" not in client


@pytest.mark.skipif(os.name != "posix", reason="a shell script")
def test_no_program_that_the_repository_names_is_run(ana, repository, tmp_path):
    repository.commit("Add attributes", ".gitattributes", "* diff=own")
    repository.commit(*HISTORY[0])
    signed = repository.git("cat-file", "commit", "HEAD").replace(
        b"\n\n", b"\ngpgsig -----BEGIN PGP SIGNATURE-----\n x\n -----END PGP SIGNATURE-----\n\n", 1
    )
    hash = repository.git("hash-object", "-w", "-t", "commit", "--stdin", input=signed)
    repository.git("update-ref", "HEAD", hash.decode().strip())
    (program := tmp_path / "program").write_text(f"#!/bin/sh\ntouch '{tmp_path}/ran'\n")
    program.chmod(0o755)
    for name in (
        "diff.external",
        "diff.own.command",
        "diff.own.textconv",
        "core.pager",
        "core.fsmonitor",
        "gpg.program",
    ):
        repository.git("config", name, str(program))
    repository.git("config", "log.showSignature", "true")

    assert ana.import_file(repository.path).memories == 2
    assert not (tmp_path / "ran").exists()

    repository.git("log", "--patch")
    assert (tmp_path / "ran").exists()


def test_a_folder_inside_a_repository_is_not_taken_for_it(ana, repository):
    repository.commit(*HISTORY[0])
    with pytest.raises(InvalidInput, match="not the top folder"):
        ana.import_file(repository.path / "shop")


def test_a_damaged_repository_writes_nothing(ana, repository):
    for commit in HISTORY[:2]:
        repository.commit(*commit)
    blob = repository.git("rev-parse", "HEAD:auth/login.py").decode().strip()
    (repository.path / ".git" / "objects" / blob[:2] / blob[2:]).unlink()

    with pytest.raises(InvalidInput, match="git cannot read"):
        ana.import_file(repository.path)
    assert ana.memories() == []
