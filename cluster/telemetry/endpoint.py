"""The HTTP endpoint from which Prometheus reads one run."""

import contextlib
import ipaddress
import re
import time
from collections.abc import Iterator
from typing import Self
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, make_wsgi_app, start_http_server

from markethall.cluster.telemetry.metrics import Opening, RunMetrics
from markethall.results.errors import InputError

_SCRAPER_HEADER = "HTTP_X_PROMETHEUS_SCRAPE_TIMEOUT_SECONDS"
"""Prometheus and its kin send it. A run does not wait for a browser or curl to come back."""
_LAST_SCRAPE_SECONDS = 65.0
"""Just over Prometheus's default scrape interval."""


class MetricsEndpoint:
    """Serves a run's metrics until its `with` block ends. Port 0 takes any port that is free."""

    def __init__(self, host: str, port: int) -> None:
        host = host or "127.0.0.1"  # to a socket, no name means every interface
        self._host = host.lower()
        self.metrics = RunMetrics(Opening("starting", time.time()))
        self._scrapers: set[str] = set()
        """The addresses of the scrapers that have not seen the run's end."""
        registry = CollectorRegistry()
        registry.register(self.metrics)
        self._serve_metrics = make_wsgi_app(registry)
        try:
            self._server, _ = start_http_server(port, host, registry)
        except (OSError, UnicodeError, OverflowError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(
                f"cannot serve metrics on {host}:{port}: {cause}; "
                "choose another --metrics-port, or check --metrics-host"
            ) from None
        self._server.set_app(self._serve)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._server.server_port}/metrics"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        """Each scraper gets one more look, or it could not tell a run that ended from one that died."""
        if failure is None and isinstance(self.metrics.health, Opening):
            self.metrics.health = Opening("idle", self.metrics.health.at)
        deadline = time.monotonic() + _LAST_SCRAPE_SECONDS
        with contextlib.suppress(KeyboardInterrupt):
            while self.metrics.has_ended and self._scrapers and time.monotonic() < deadline:
                time.sleep(0.05)
        self._server.shutdown()
        self._server.server_close()

    def _serve(self, request: WSGIEnvironment, start_response: StartResponse) -> Iterator[bytes]:
        if not self._is_for_us(request.get("HTTP_HOST", "")):
            start_response("400 Bad Request", [("Content-Type", "text/plain")])
            yield b"On loopback, the metrics answer only to localhost and its addresses.\n"
            return
        shows_end = self.metrics.has_ended
        if _SCRAPER_HEADER in request:
            self._scrapers.add(request["REMOTE_ADDR"])
        yield from self._serve_metrics(request, start_response)
        if _SCRAPER_HEADER in request and shows_end:
            self._scrapers.discard(request["REMOTE_ADDR"])

    def _is_for_us(self, host_header: str) -> bool:
        """A web page can point its own name at loopback, and would then read the run's agents and spend.

        On any other address, the operator has chosen to serve whatever names lead there.
        """
        if not ipaddress.ip_address(self._server.socket.getsockname()[0]).is_loopback:
            return True
        name = re.sub(r":\d+$", "", host_header).strip("[]").lower()
        return name in (self._host, "localhost", "127.0.0.1", "::1", "host.docker.internal")
