"""The loop that drives the coordinator: hear the workers, decide, commit, and only then answer."""

from collections.abc import Callable
from dataclasses import dataclass

from markethall.cluster.clock import Clock
from markethall.cluster.coordinator.background import Background
from markethall.cluster.coordinator.control import take_orders
from markethall.cluster.coordinator.machine import Coordinator
from markethall.cluster.interrupts import Interrupts
from markethall.cluster.workers.pool import WorkerPool
from markethall.cluster.workers.protocol import CLEAN_UP_SECONDS
from markethall.results.health import Health
from markethall.results.store.writer import Store

TICK_SECONDS = 0.1
"""The longest wait for an event."""
_SHORT_TICK_SECONDS = 0.005
"""The longest wait while a background job runs, since its end is no event."""
INSPECTION_SECONDS = 0.5
"""How often orders, the disk and throttling are looked at, and health is published."""


@dataclass
class CoordinatorLoop:
    """Does the coordinator's waiting, and sees that no worker hears of anything before it is committed."""

    coordinator: Coordinator
    store: Store
    pool: WorkerPool
    background: Background
    clock: Clock
    interrupts: Interrupts
    on_health: Callable[[Health], None]
    _inspect_at: float = 0.0

    def run(self) -> None:
        """Take turns until no work is left or a second interrupt comes, and then end the run."""
        try:
            self.turn(0)
            while self.coordinator.has_work and self.interrupts.count < 2:
                self.turn(_SHORT_TICK_SECONDS if self.background.is_busy else TICK_SECONDS)
        except BaseException:
            self.store.rollback()
            self.pool.abandon()
            raise
        self._close()

    def turn(self, seconds: float) -> None:
        """Wait at most so long for events, and act on them."""
        self._listen(seconds)
        self.store.commit()  # Paid replies are safe before a workload's fault can end the run.
        self.background.collect()
        if self.interrupts.count:
            message = "Stopping once the calls in flight are in. Ctrl-C again stops at once."
            self.coordinator.stop("interrupted", message)
        if self.clock.monotonic() >= self._inspect_at:
            self._inspect_at = self.clock.monotonic() + INSPECTION_SECONDS
            take_orders(self.store.folder, self.coordinator.obey)
            self.on_health(self.coordinator.inspect())
        self.coordinator.advance()
        self._answer()

    def _listen(self, seconds: float) -> None:
        for event in self.pool.receive(seconds):
            self.coordinator.handle(event)

    def _answer(self) -> None:
        self.store.commit()
        self.pool.flush()
        self.background.start()

    def _close(self) -> None:
        """End the leases that are left, keep whatever still arrives, and leave no container behind."""
        self.coordinator.park_all()
        self._answer()
        deadline = self.clock.monotonic() + CLEAN_UP_SECONDS + 1
        while (self.coordinator.leases and self.clock.monotonic() < deadline) or self.background.is_busy:
            self._listen(TICK_SECONDS)
            self.store.commit()
            self.background.collect()
            self._answer()
        self.coordinator.release_all()
        self.store.commit()
        self.pool.clean_up()
        self.on_health(self.coordinator.finish())
        self.store.commit()
