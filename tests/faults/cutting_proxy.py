"""A TCP proxy on loopback that counts round trips to PostgreSQL, and can cut a connection at its next COMMIT."""

import select
import socket
import socketserver
import threading
from collections import deque
from contextlib import suppress


class CuttingProxy(socketserver.ThreadingTCPServer):
    """Append to `cuts`: "before" drops the COMMIT itself, and "after" only the server's answer. None lets one pass.

    With `marker = b""`, every packet of the client's counts, and not only a COMMIT.
    """

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.target = port
        self.port = self.server_address[1]
        self.cuts = deque()
        self.marker = b"COMMIT\0"
        self.round_trips = 0
        self.after_cut = lambda: None
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", self.server.target)) as database:
            for end in (self.request, database):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            other = {self.request: database, database: self.request}
            answered = True
            while True:
                source = select.select(list(other), [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                self.server.round_trips += answered and source is self.request
                answered = source is database
                marked = source is self.request and self.server.marker in data
                if marked and self.server.cuts and (when := self.server.cuts.popleft()):
                    return self._cut(database, data, when)
                other[source].sendall(data)

    def _cut(self, database, commit, when):
        if when == "after":
            database.sendall(commit)
            # In a pipeline, the server answers only after the message that ends it.
            while select.select([database, self.request], [], [])[0][0] is self.request:
                database.sendall(self.request.recv(65536))
            database.recv(65536)
        self.server.after_cut()
