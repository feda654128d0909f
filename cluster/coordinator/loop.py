"""The coordinator's loop: hear the workers, decide, commit, and only then answer."""

import time
from collections.abc import Callable
from dataclasses import asdict

from markethall.cluster.coordinator.control import ControlOrder, orders
from markethall.cluster.coordinator.scheduler import Pause
from markethall.cluster.coordinator.trials import Coordinator
from markethall.cluster.interrupts import Interrupts
from markethall.cluster.telemetry.health import Health, HealthReader, Phase
from markethall.cluster.workers import protocol
from markethall.cluster.workers.actor import CLEAN_UP_SECONDS
from markethall.results.store.facts import Ending

TICK_SECONDS = 0.1
ROUND_SECONDS = 0.5
"""How often orders, the disk and throttling are looked at, and health is published."""
_GIVE_UP_SANDBOX_SECONDS = 30.0
"""A trial that has been throttled for this long gives its sandbox to another agent that waits for one."""
_TIDY_SECONDS = 20.0


class Supervisor:
    def __init__(
        self,
        coordinator: Coordinator,
        interrupts: Interrupts,
        on_health: Callable[[Health], None],
        node_wait_seconds: float,
    ) -> None:
        self._coordinator = coordinator
        self._interrupts = interrupts
        self._on_health = on_health
        self._node_wait_seconds = node_wait_seconds
        self._health = HealthReader(coordinator)
        self._stopping: str | None = None
        self._round_at = 0.0
        self._stuck_since: float | None = None

    def run(self) -> None:
        try:
            self._turn(0)
            while self._has_work() and self._interrupts.count < 2:
                self._turn(TICK_SECONDS)
        except BaseException:
            self._coordinator.store.rollback()
            self._abandon()
            raise
        self._close()

    def _turn(self, seconds: float) -> None:
        coordinator = self._coordinator
        self._listen(seconds)
        coordinator.store.commit()  # paid replies are safe before a workload's own code runs
        coordinator.propose()
        if self._interrupts.count:
            self._stop("interrupted", "Stopping once the calls in flight are in. Ctrl-C again stops at once.")
        if time.monotonic() >= self._round_at:
            self._make_round()
        self._park_between_calls()
        if not self._stopping:
            coordinator.dispatch()
        coordinator.pool.tidy(coordinator.leases, coordinator.last_lease)
        self._answer()

    def _listen(self, seconds: float) -> None:
        for report in self._coordinator.pool.receive(seconds):
            if isinstance(report, protocol.Notice):
                self._coordinator.events.tell("notice", report.message)
                self._coordinator.progressed_at = time.time()
            else:
                self._coordinator.handle(report)
        for loss in self._coordinator.pool.losses():
            self._coordinator.lose(loss)

    def _answer(self) -> None:
        self._coordinator.store.commit()
        self._coordinator.pool.flush()

    def _has_work(self) -> bool:
        coordinator, scheduler = self._coordinator, self._coordinator.scheduler
        if coordinator.leases:
            self._stuck_since = None
            return True
        if self._stopping:
            return False
        if scheduler.unplaced and not coordinator.pool.surveying:
            self._stuck_since = self._stuck_since or time.monotonic()
            trial = scheduler.unplaced
            problem = f"no node can run {trial.task}: {coordinator.pool.obstacles(trial.needs)}"
            if time.monotonic() - self._stuck_since >= self._node_wait_seconds:
                self._stop("no_node", f"Stopping, since {problem}")
                return False
            coordinator.events.warn("waiting_for_node", f"Waiting, since {problem}")
        held = {agent for agent, pause in scheduler.paused.items() if pause.cause == "operator"}
        return bool(scheduler.open_lanes()) or any(
            lane.queue and lane.agent in held for lane in scheduler.lanes.values()
        )

    def _stop(self, reason: str, message: str) -> None:
        if not self._stopping:
            self._stopping = reason
            events = self._coordinator.events
            (events.tell if reason == "interrupted" else events.warn)("stopping", message, reason=reason)
            for lease in self._coordinator.leases.values():
                if lease.trial.needs.cpu_bound or (lease.trial.auxiliary and not lease.trial.agent_identity):
                    self._coordinator.park(lease, reason)

    def _park_between_calls(self) -> None:
        """Parking a trial that waits to call loses nothing. A short budget parks only what it cannot pay."""
        coordinator, paused = self._coordinator, self._coordinator.scheduler.paused
        if self._stopping or paused:
            for lease in map(coordinator.leases.__getitem__, coordinator.gate.waiting):
                pause = paused.get(lease.trial.agent)
                if reason := self._stopping or (pause and pause.cause != "budget" and pause.cause):
                    coordinator.park(lease, reason)

    def _make_round(self) -> None:
        coordinator = self._coordinator
        self._round_at = time.monotonic() + ROUND_SECONDS
        for order in orders(coordinator.store.folder):
            self._obey(order)
        self._watch_throttling()
        health = self._publish("draining" if self._stopping else "running")
        if health.store_free_bytes < coordinator.sweep.cluster.min_free_store_mb * 1e6:
            free = f"{health.store_free_bytes / 1e6:,.0f} MB"
            self._stop("disk_full", f"Stopping: only {free} of disk left for the run.")

    def _publish(self, phase: Phase) -> Health:
        health = self._health.read(phase, self._stopping)
        self._coordinator.store.facts.health = asdict(health)
        self._coordinator.events.flush()
        self._on_health(health)
        return health

    def _obey(self, order: ControlOrder) -> None:
        coordinator = self._coordinator
        coordinator.events.log("order", **order.model_dump(exclude_defaults=True))
        if order.usd is not None:
            account = coordinator.budget.agents[order.agent] if order.agent else coordinator.budget.run
            account.cap = order.usd
            for agent, pause in list(coordinator.scheduler.paused.items()):
                if pause.cause == "budget":
                    coordinator.unpause(agent)
        for agent in order.pause:
            coordinator.pause(
                agent, Pause("operator", "by order, until `markethall control --resume` or the next `run`")
            )
        for agent in order.resume:
            coordinator.unpause(agent)
        if order.stop:
            self._stop("interrupted", "Stopping by order, once the calls in flight are in.")

    def _watch_throttling(self) -> None:
        coordinator, now = self._coordinator, time.monotonic()
        spells = {agent: limiter.throttled_for(now) for agent, limiter in coordinator.gate.limiters.items()}
        for agent, seconds in spells.items():
            if seconds > coordinator.sweep.cluster.throttle_seconds:
                message = f"its endpoint throttles it, for {seconds:,.0f} s or more; run again later"
                coordinator.pause(agent, Pause("throttled", message))
        wanted = coordinator.scheduler.unplaced
        if wanted and wanted.needs.sandbox and not spells.get(wanted.agent):
            for lease in map(coordinator.leases.__getitem__, coordinator.gate.waiting):
                if lease.trial.needs.sandbox and spells[lease.trial.agent] > _GIVE_UP_SANDBOX_SECONDS:
                    coordinator.park(lease, "throttled")

    def _close(self) -> None:
        """End the leases that are left, keep whatever still arrives, and leave no container behind."""
        coordinator, pool = self._coordinator, self._coordinator.pool
        for lease in coordinator.leases.values():
            coordinator.park(lease, self._stopping or "interrupted")
        self._wait_for(lambda: not coordinator.leases, CLEAN_UP_SECONDS + 1)
        for lease in list(coordinator.leases.values()):
            coordinator.release(lease, "interrupted")
        coordinator.propose()
        self._wait_for(lambda: not pool.tidying, _TIDY_SECONDS)
        pool.tidy((), coordinator.last_lease, at_once=True)
        self._wait_for(lambda: not pool.tidying, _TIDY_SECONDS)
        for lane in coordinator.scheduler.lanes.values():
            pause = coordinator.scheduler.paused.get(lane.agent)
            reason = pause.cause if pause else self._stopping or "limit"
            coordinator.store.explain_pending((trial.id for trial in lane.queue), reason)
        left = coordinator.upcoming.total() or any(
            lane.queue for lane in coordinator.scheduler.lanes.values()
        )
        phase: Ending = "stopped" if left else "finished"
        coordinator.store.facts.ended = phase
        coordinator.events.log("run_ended", state=phase)
        self._publish(phase)
        coordinator.store.commit()

    def _wait_for(self, done: Callable[[], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        self._answer()
        while not done() and time.monotonic() < deadline:
            self._listen(TICK_SECONDS)
            self._answer()

    def _abandon(self) -> None:
        """The store cannot be trusted with more. Withhold every answer, and let the workers clean up."""
        pool, deadline = self._coordinator.pool, time.monotonic() + CLEAN_UP_SECONDS
        for link in pool.links:
            link.withhold()
            link.send(protocol.Shutdown())
        while not all(link.closed for link in pool.links) and time.monotonic() < deadline:
            pool.flush()
            list(pool.receive(TICK_SECONDS))
