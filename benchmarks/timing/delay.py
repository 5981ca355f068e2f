"""A loopback proxy that holds back each direction by a millisecond, as a database in another zone would."""

import queue
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

_SECONDS = 0.001


@contextmanager
def delayed(url: str) -> Iterator[str]:
    """The same URL through a proxy, which has a process of its own."""
    port = urlsplit(url).port
    with subprocess.Popen([sys.executable, __file__, str(port)], stdout=subprocess.PIPE, text=True) as proxy:
        try:
            yield url.replace(f":{port}/", f":{int(proxy.stdout.readline())}/")
        finally:
            proxy.terminate()


def _relay(source: socket.socket, target: socket.socket) -> None:
    """Reading goes on while earlier bytes wait, so that the delay doesn't limit how much gets through."""
    in_flight: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def receive() -> None:
        with suppress(OSError):
            while data := source.recv(2**20):
                in_flight.put((time.monotonic() + _SECONDS, data))
        in_flight.put((0, b""))

    def deliver() -> None:
        with suppress(OSError):
            for due, data in iter(in_flight.get, (0, b"")):
                time.sleep(max(due - time.monotonic(), 0))
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for half in (receive, deliver):
        threading.Thread(target=half, daemon=True).start()


def _serve(port: int) -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        print(listener.getsockname()[1], flush=True)
        while True:
            client, _ = listener.accept()
            server = socket.create_connection(("127.0.0.1", port))
            _relay(client, server)
            _relay(server, client)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
