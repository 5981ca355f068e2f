"""Finds the server programs that the tests need, or installs them from conda-forge."""

import fcntl
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

_PACKAGES = ("postgresql", "pgvector", "redis-server")
_USUAL_FOLDERS = ("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin", "opt/homebrew/opt/postgresql*/bin")


class Missing(Exception):
    """A server cannot be had here. The message says how to get it."""


@cache
def postgres_folder():
    """The folder with the programs of a PostgreSQL that has pgvector."""
    if folder := _find_postgres() or (_install() and _find_postgres()):
        return folder
    raise Missing(
        "No PostgreSQL with pgvector. Install both, or install micromamba, or set TIERED_MEMORY_TEST_POSTGRES_URL."
    )


@cache
def redis_server():
    if program := _find("redis-server", "valkey-server") or (_install() and _find("redis-server")):
        return program
    raise Missing("No Redis. Install redis-server, or install micromamba, or set TIERED_MEMORY_TEST_REDIS_URL.")


def pgbouncer():
    if program := _find("pgbouncer"):
        return program
    raise Missing("No PgBouncer. Install the pgbouncer package of your system.")


def _find(*names):
    path = os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin", str(_prefix() / "bin")])
    return next((Path(found) for name in names if (found := shutil.which(name, path=path))), None)


def _find_postgres():
    folders = [Path(found).resolve().parent] if (found := shutil.which("postgres")) else []
    folders += [folder for pattern in _USUAL_FOLDERS for folder in sorted(Path("/").glob(pattern), reverse=True)]
    return next(filter(_has_pgvector, [*folders, (_prefix() / "bin").resolve()]), None)


def _has_pgvector(folder):
    if not all((folder / name).exists() for name in ("postgres", "initdb", "pg_config")) or not _runnable(folder):
        return False
    shared = subprocess.run([folder / "pg_config", "--sharedir"], capture_output=True, text=True).stdout.strip()
    return (Path(shared) / "extension" / "vector.control").exists()


def _runnable(folder):
    """Root runs PostgreSQL as `nobody`, who cannot enter a private folder such as /root."""
    return os.geteuid() != 0 or all(part.stat().st_mode & 0o001 for part in (folder, *folder.parents))


def _prefix():
    checkout = Path(__file__).resolve().parents[2]
    return (checkout / ".services" if _runnable(checkout) else Path("/var/cache/tiered-memory-tests")) / "programs"


@cache
def _install():
    micromamba, prefix = shutil.which("micromamba"), _prefix()
    if micromamba is None:
        return False
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with (prefix.parent / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # parallel test processes install once
        done = prefix / "conda-meta" / "complete"
        if not done.exists():
            print(f"Installing {', '.join(_PACKAGES)} from conda-forge into {prefix}", file=sys.stderr)
            command = [micromamba, "create", "-qy", "-p", prefix, "--override-channels", "-c", "conda-forge"]
            if subprocess.run([*command, *_PACKAGES], umask=0o022).returncode:
                return False
            done.touch()
    return True


if __name__ == "__main__":
    for find in (postgres_folder, redis_server):
        print(find())
