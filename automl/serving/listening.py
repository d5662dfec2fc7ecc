"""Runs a web application inside this process, so that stopping it leaves nothing behind."""

import errno
import socket
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp

from automl.messages import message
from automl.runtime.errors import AutoMLError

LOOPBACK = "127.0.0.1"

_GRACE_SECONDS = 5


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:  # the latter for a name that no host could have
        reason = str(getattr(error, "strerror", error)).partition(" (")[0]
        is_port = getattr(error, "errno", None) in (errno.EADDRINUSE, errno.EACCES)
        raise AutoMLError(
            f"Cannot listen on port {port} of {host}: {reason}. "
            + message("Choose another with {port}." if is_port else "Choose another with {host}.")
        ) from None
    # Or each reply on a connection that is kept open would wait 40 ms between its head and body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(app: ASGIApp, listener: socket.socket, on_ready: Callable[[str], None]) -> None:
    """Serve until interrupted. `on_ready` gets the address once a client can use it."""
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_level="warning",
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    host, port, *_ = listener.getsockname()
    on_ready(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
    uvicorn.Server(config).run(sockets=[listener])
