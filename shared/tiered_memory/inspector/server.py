"""Serving the inspector on loopback."""

import secrets
import socket
import threading
import webbrowser
from contextlib import suppress

from tiered_memory.errors import InvalidInput, require
from tiered_memory.memory import TieredMemory

_LOOPBACK = "127.0.0.1"


def serve(memory: TieredMemory, *, port: int = 0, open_browser: bool = True) -> None:
    """Print the inspector's address, and serve it until interrupted. Port 0 takes any free one."""
    require("starlette", "jinja2", "uvicorn", feature="The inspector", extra="inspector")
    import uvicorn

    from tiered_memory.inspector.app import create_app

    token = secrets.token_urlsafe(24)
    # An access log would hold the token and users' ids.
    config = uvicorn.Config(
        create_app(memory, token),
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=2,
    )
    with _listen(port) as listener, suppress(KeyboardInterrupt):
        address = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/{token}/"
        print(f"The inspector is at {address}\nWhoever has this address can read and change the memory.", flush=True)
        if open_browser:  # a text-mode browser would not return, and nothing would be served
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        uvicorn.Server(config).run(sockets=[listener])


def _listen(port: int) -> socket.socket:
    if not isinstance(port, int) or not 0 <= port <= 65535:
        raise InvalidInput("The port must be a number from 0 to 65535. Leave it out to take any free one.")
    try:
        return socket.create_server((_LOOPBACK, port))
    except OSError:
        raise InvalidInput(f"Port {port} is in use or not allowed. Leave it out to take any free one.") from None
