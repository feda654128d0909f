"""Serve the viewer, on loopback only."""

import socket
from pathlib import Path

import uvicorn

from markethall.dashboards.viewer.app import create_app
from markethall.results.errors import InputError

ADDRESS = "127.0.0.1"
USUAL_PORT = 8350
_MOST_CONNECTIONS = 100
_SHUTDOWN_SECONDS = 2


class Viewer:
    """The viewer's server. It listens once it is made, so `url` can be given out before `serve` is called."""

    def __init__(self, folder: Path, port: int | None = None) -> None:
        """With no port, the usual one or else any that is free."""
        config = uvicorn.Config(
            create_app(folder),
            log_level="warning",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            limit_concurrency=_MOST_CONNECTIONS,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        self._server = uvicorn.Server(config)
        try:
            self._socket = socket.create_server((ADDRESS, USUAL_PORT if port is None else port))
        except OSError as error:
            if port is not None:
                raise InputError(
                    f"cannot listen on port {port}: {error.strerror}; choose another --port"
                ) from None
            self._socket = socket.create_server((ADDRESS, 0))
        self.url = f"http://{ADDRESS}:{self._socket.getsockname()[1]}"

    def serve(self) -> None:
        """Until `stop` or a signal."""
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True
