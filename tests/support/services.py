"""Real servers on loopback, which a test may stop, freeze and restart. Each is a context manager."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psycopg
import redis

from tests.support import programs


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, *, timeout=60, what="the condition"):
    """Poll until `condition()` is true, and return its value."""
    give_up = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > give_up:
            raise TimeoutError(f"Waited {timeout} s for {what}.")
        time.sleep(0.02)
    return value


class Server:
    stop_signal = signal.SIGTERM
    refuses_root = False

    def __init__(self):
        self.port = free_port()
        self.process = None
        self._account = {}

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="tiered-memory-test-"))
        try:
            if self.refuses_root and os.geteuid() == 0:
                nobody = pwd.getpwnam("nobody")
                self._account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
                self._account["env"] = os.environ | {"HOME": str(self.folder)}
                os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def prepare(self):
        """Write what the server needs into `folder`."""

    def start(self):
        log = self.folder / "server.log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                self.command(), cwd=self.folder, stdout=output, stderr=output, **self._account
            )
        wait_until(lambda: self.process.poll() is not None or self.answers(), what=type(self).__name__)
        if self.process.poll() is not None:
            raise RuntimeError(f"{type(self).__name__} did not start:\n{log.read_text()[-2000:]}")

    def stop(self, how=None):
        if self.process is not None and self.process.poll() is None:
            self.process.send_signal(how or self.stop_signal)
            self.process.send_signal(signal.SIGCONT)
            self.process.wait(60)

    def restart(self):
        self.stop()
        self.start()

    @contextmanager
    def frozen(self):
        """The server keeps its sockets open and answers nothing."""
        stopped = []
        try:
            for pid in self.pids():
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGSTOP)
                    stopped.append(pid)
            yield
        finally:
            for pid in stopped:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGCONT)

    def pids(self):
        return [self.process.pid]


class Postgres(Server):
    """PostgreSQL with pgvector. Pass `durable=True` to measure it: otherwise commits skip fsync."""

    stop_signal = signal.SIGINT  # a fast shutdown, which doesn't wait for clients
    refuses_root = True

    def __init__(self, *, durable=False):
        super().__init__()
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        self._programs = programs.postgres_folder()
        # An unusual zone and a linguistic collation, so that code which counts on UTC or on byte order fails here.
        self._settings = {"port": self.port, "listen_addresses": "127.0.0.1", "unix_socket_directories": ""}
        self._settings |= {"fsync": "on" if durable else "off", "max_connections": 300, "timezone": "Asia/Kolkata"}

    def prepare(self):
        command = [self._programs / "initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync"]
        for locale in (["--locale=C", "--locale-provider=icu", "--icu-locale=en-US"], ["--locale=C"]):
            result = subprocess.run(command + locale, cwd=self.folder, capture_output=True, text=True, **self._account)
            if result.returncode == 0:
                return
        raise RuntimeError(f"initdb failed:\n{result.stderr}")

    def command(self):
        settings = (f"--{name}={value}" for name, value in self._settings.items())
        return [self._programs / "postgres", "-D", self.folder / "data", *settings]

    def answers(self):
        return _accepts(self.url)

    def crash(self):
        """End it without a checkpoint, so that the next start recovers from the log."""
        self.stop(signal.SIGQUIT)

    def pids(self):
        with psycopg.connect(self.url) as connection:
            return [self.process.pid, *(pid for (pid,) in connection.execute("SELECT pid FROM pg_stat_activity"))]


class Replica(Postgres):
    """A standby that streams from `primary`."""

    def __init__(self, primary):
        super().__init__()
        self._primary = primary

    def prepare(self):
        command = [self._programs / "pg_basebackup", "-d", self._primary.url, "-D", "data", "-R", "-N", "-c", "fast"]
        subprocess.run(command, cwd=self.folder, check=True, **self._account)

    def take_over(self):
        """Become the primary, at its address. What has not arrived by now is lost."""
        self._primary.crash()
        self.stop()
        (self.folder / "data" / "standby.signal").unlink()
        self._settings["port"] = self.port = self._primary.port
        self.url = self._primary.url
        self.start()


class PgBouncer(Server):
    """In transaction mode, with so few server connections that clients must share them."""

    refuses_root = True

    def __init__(self, postgres):
        super().__init__()
        self._program = programs.pgbouncer()
        self._postgres = postgres

    def url(self, database):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def prepare(self):
        settings = self.folder / "pgbouncer.ini"
        settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={self._postgres.port} user=postgres\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )
        settings.chmod(0o644)

    def command(self):
        return [self._program, "pgbouncer.ini"]

    def answers(self):
        return _accepts(self.url("postgres"))


class Redis(Server):
    """It saves only when told to (`client.save()`), and loads that snapshot when it starts again."""

    def __init__(self, *options):
        super().__init__()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.client = redis.Redis.from_url(self.url)
        self._program = programs.redis_server()
        self._options = options

    def command(self):
        return [self._program, "--port", str(self.port), "--bind", "127.0.0.1", "--save", "", *self._options]

    def answers(self):
        try:
            return self.client.ping()
        except redis.AuthenticationError:
            return True
        except redis.ConnectionError:
            return False


@contextmanager
def redis_cluster(size=3):
    """The nodes of a Redis Cluster that share the slots evenly."""
    with ExitStack() as stack:
        nodes = []
        for number in range(size):
            bus = free_port()
            node = stack.enter_context(Redis("--cluster-enabled", "yes", "--cluster-port", str(bus)))
            slots = range(16384 * number // size, 16384 * (number + 1) // size)
            node.client.execute_command("CLUSTER", "ADDSLOTSRANGE", slots[0], slots[-1])
            node.client.execute_command("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
            for other in nodes:
                other.client.execute_command("CLUSTER", "MEET", "127.0.0.1", node.port, bus)
            nodes.append(node)
        wait_until(lambda: all(node.client.cluster("INFO")["cluster_state"] == "ok" for node in nodes), what="slots")
        yield nodes


@contextmanager
def postgres_url():
    """The server named by TIERED_MEMORY_TEST_POSTGRES_URL, or else one started for the purpose."""
    with ExitStack() as stack:
        yield os.environ.get("TIERED_MEMORY_TEST_POSTGRES_URL") or stack.enter_context(Postgres()).url


@contextmanager
def redis_url():
    """The server named by TIERED_MEMORY_TEST_REDIS_URL, or else one started for the purpose."""
    with ExitStack() as stack:
        yield os.environ.get("TIERED_MEMORY_TEST_REDIS_URL") or stack.enter_context(Redis()).url


def _accepts(url):
    try:
        psycopg.connect(url, connect_timeout=5).close()
    except psycopg.OperationalError:
        return False
    return True
