"""The time that a program has used, which leaves out the time that we kept it waiting."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class ProgramClock:
    """Runs while the program or its model works, and stands while they only wait for the harness."""

    def __init__(self, seconds: float = 0.0) -> None:
        self._seconds = seconds
        self._read_at = time.monotonic()
        self._active_at = self._read_at
        self._waits = self._calls = 0

    @property
    def seconds(self) -> float:
        """The time used so far."""
        self._advance()
        return self._seconds

    @property
    def idle_seconds(self) -> float:
        """How long it is since the program last had a call or a tool under way."""
        return 0.0 if self._waits or self._calls else time.monotonic() - self._active_at

    def refund(self, seconds: float) -> None:
        """Give back time that was lost to a fault of the endpoint."""
        self._seconds = max(0.0, self.seconds - seconds)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        """Mark a wait for the budget, a rate limit, a retry or the shop."""
        self._advance()
        self._waits += 1
        try:
            yield
        finally:
            self._advance()
            self._waits -= 1
            self._active_at = self._read_at

    @contextmanager
    def calling(self) -> Iterator[None]:
        """Mark the time in which the model works on a request. It counts even while other requests wait."""
        self._advance()
        self._calls += 1
        try:
            yield
        finally:
            self._advance()
            self._calls -= 1

    def _advance(self) -> None:
        now = time.monotonic()
        if self._calls or not self._waits:
            self._seconds += now - self._read_at
        self._read_at = now
