"""The HTTP endpoint from which Prometheus reads one run."""

import contextlib
import socket
import socketserver
import threading
import time
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Self

from markethall.cluster.telemetry.health import Health
from markethall.cluster.telemetry.metrics import CONTENT_TYPE, Opening, exposition, has_ended
from markethall.results.errors import InputError

_SCRAPER_HEADER = "X-Prometheus-Scrape-Timeout-Seconds"
"""Prometheus and its kin send it. A run does not wait for a browser or curl to come back."""
_LONGEST_LINGER_SECONDS = 65.0
"""Just over Prometheus's default scrape interval."""
_MOST_SCRAPERS = 16
_REQUEST_SECONDS = 10.0
_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class _Scraper:
    came_at: float
    patience_seconds: float
    """After this long, it is taken to have gone."""
    saw_end: bool


class MetricsEndpoint:
    def __init__(self, host: str, port: int) -> None:
        """Port 0 takes any that is free."""
        host = host or "127.0.0.1"  # to a socket, no name means every interface
        self.health: Health | Opening = Opening("starting", time.time())
        self._scrapers: dict[str, _Scraper] = {}
        self._scraped = threading.Condition()
        try:
            self._server = _Server(host, port, self)
        except (OSError, UnicodeError, OverflowError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(
                f"cannot serve metrics on {host}:{port}: {cause}; "
                "choose another --metrics-port, or check --metrics-host"
            ) from None
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._server.server_address[1]}/metrics"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=[_POLL_SECONDS], daemon=True).start()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        """Each scraper gets one more look, or it could not tell a run that ended from one that died."""
        if failure is None and isinstance(self.health, Opening):
            self.health = Opening("idle", self.health.at)
        if has_ended(self.health):
            with contextlib.suppress(KeyboardInterrupt), self._scraped:
                while (seconds := self._linger_seconds()) > 0:
                    self._scraped.wait(seconds)
        self._server.shutdown()
        self._server.server_close()

    def _linger_seconds(self) -> float:
        due = [one.came_at + one.patience_seconds for one in self._scrapers.values() if not one.saw_end]
        return max(due) - time.monotonic() if due else 0.0

    def note_scrape(self, peer: str, *, saw_end: bool) -> None:
        with self._scraped:
            now, patience = time.monotonic(), _LONGEST_LINGER_SECONDS
            if last := self._scrapers.pop(peer, None):
                patience = min(patience, 2 * (now - last.came_at) + _REQUEST_SECONDS)
            self._scrapers[peer] = _Scraper(now, patience, saw_end)
            if len(self._scrapers) > _MOST_SCRAPERS:
                del self._scrapers[next(iter(self._scrapers))]
            self._scraped.notify_all()


class _Server(socketserver.ThreadingTCPServer):
    """The client library's own server cannot say who asked, nor when its answer has gone out."""

    allow_reuse_address = True  # a run resumes on the same port at once
    daemon_threads = True

    def __init__(self, host: str, port: int, exporter: MetricsEndpoint) -> None:
        self.exporter = exporter
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = _REQUEST_SECONDS

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        if self.path.partition("?")[0] != "/metrics":
            self.send_error(HTTPStatus.NOT_FOUND, "The metrics are at /metrics")
            return
        health = self.server.exporter.health
        body = exposition(health)
        if _SCRAPER_HEADER in self.headers and self._has_hung_up():
            return  # it timed out, so this must not count as its last look
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", CONTENT_TYPE)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        self.wfile.write(body)
        if _SCRAPER_HEADER in self.headers:
            self.server.exporter.note_scrape(self.client_address[0], saw_end=has_ended(health))

    def _has_hung_up(self) -> bool:
        self.connection.setblocking(False)
        try:
            return not self.connection.recv(1, socket.MSG_PEEK)
        except BlockingIOError:
            return False
        finally:
            self.connection.settimeout(self.timeout)

    def log_message(self, *_: object, **__: object) -> None:
        """The terminal belongs to the run's progress."""
