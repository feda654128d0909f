"""The HTTP endpoint from which Prometheus reads one run."""

import threading
import time
from collections.abc import Iterator
from typing import Self

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import Metric
from prometheus_client.registry import Collector

from markethall.cluster.health import Health
from markethall.cluster.metrics import families
from markethall.results.errors import InputError

_USUAL_SCRAPE_SECONDS = 15.0
_LONGEST_LINGER_SECONDS = 65.0


class Exporter(Collector):
    def __init__(self, host: str, port: int) -> None:
        """Port 0 takes any that is free."""
        self.health: Health | None = None
        self._scraped_at: float | None = None
        self._scrape_seconds = _USUAL_SCRAPE_SECONDS
        self._end_was_seen = threading.Event()
        registry = CollectorRegistry()
        registry.register(self)
        try:
            self._server, _ = start_http_server(port, host, registry)
        except OSError as error:
            raise InputError(
                f"cannot serve metrics on {host}:{port}: {error.strerror}; choose another --metrics-port"
            ) from None
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._server.server_port}/metrics"

    def collect(self) -> Iterator[Metric]:
        now, health = time.monotonic(), self.health
        if self._scraped_at is not None:
            self._scrape_seconds = now - self._scraped_at
        self._scraped_at = now
        if health:
            yield from families(health)
            if health.phase in ("finished", "stopped"):
                self._end_was_seen.set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """A scraper gets one more look, or it could not tell a run that ended from one that died."""
        ended = self.health is not None and self.health.phase in ("finished", "stopped")
        if ended and self._scraped_at is not None:
            due = self._scraped_at + 2 * self._scrape_seconds + 1 - time.monotonic()
            if self._end_was_seen.wait(min(due, _LONGEST_LINGER_SECONDS)):
                time.sleep(0.2)  # its answer is still being written
        self._server.shutdown()
        self._server.server_close()
