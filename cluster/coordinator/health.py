"""Gather the coordinator's running totals into a `Health` record."""

import os
from collections import Counter, defaultdict, deque
from collections.abc import Collection
from dataclasses import asdict, dataclass

from markethall.cluster.clock import Clock
from markethall.cluster.coordinator.pauses import Pauses
from markethall.cluster.coordinator.proposer import Proposer
from markethall.cluster.coordinator.queues import TrialQueue
from markethall.cluster.spend.gate import Gate
from markethall.cluster.sweep.file import Sweep
from markethall.cluster.telemetry.events import EventLog
from markethall.cluster.workers.pool import WorkerPool
from markethall.results.health import AgentHealth, Health, Phase
from markethall.results.store.writer import Store

_RATE_WINDOW_SECONDS = 600.0


@dataclass
class HealthReader:
    """Reads the run's health from the parts of the coordinator, and changes none of them."""

    sweep: Sweep
    proposer: Proposer
    store: Store
    queues: Collection[TrialQueue]
    gate: Gate
    pauses: Pauses
    pool: WorkerPool
    events: EventLog
    clock: Clock
    workers_lost: int = 0

    def __post_init__(self) -> None:
        self._started_at = self._progressed_at = self.clock.time()
        self._ended: deque[tuple[float, int]] = deque()

    def note_progress(self) -> None:
        """Record that a trial has just taken a step or ended."""
        self._progressed_at = self.clock.time()

    def publish(self, phase: Phase, stopping: str | None) -> Health:
        """Read the health, write it to the store, and flush the event log so that the two agree."""
        now, measured = self.clock.time(), [queue for queue in self.queues if not queue.auxiliary]
        tallies: defaultdict[str, Counter[str]] = defaultdict(lambda: Counter(running=0))
        for queue in measured:
            tallies[queue.agent].update(queue.tally(), running=len(queue.running))
        for agent, count in self.store.facts.upcoming.items():
            tallies[agent].update(planned=count, pending=count)
        for agent, spend in self.gate.totals.spend.items():
            tallies[agent].update(spend)
        total: Counter[str] = Counter(running=0)
        for tally in tallies.values():
            total.update(tally)
        rate = self._rate(now, sum(queue.ended_here for queue in measured))
        health = Health(
            **total,
            phase=phase,
            stopped_by=stopping or next((pause.cause for pause in self.pauses.by_agent.values()), None),
            pid=os.getpid(),
            at=now,
            started_at=self._started_at,
            progressed_at=self._progressed_at,
            queued=sum(len(queue.waiting) for queue in measured),
            auxiliary_pending=sum(queue.pending for queue in self.queues if queue.auxiliary),
            trials_per_second=rate,
            seconds_left=total["pending"] / rate if rate else None,
            budget_usd=self.gate.budget.run.cap,
            reserved_usd=self.gate.budget.run.held,
            agents={name: self._agent(name, tallies[name]) for name in self.sweep.agents},
            nodes=self.pool.health(),
            workers_lost=self.workers_lost,
            store_free_bytes=self.store.free_bytes(),
            gauges=dict(self.proposer.gauges),
            warnings=self.events.warnings,
        )
        self.store.facts.health = asdict(health)
        self.events.flush()
        return health

    def _agent(self, name: str, tally: Counter[str]) -> AgentHealth:
        pause, limiter, totals = self.pauses.by_agent.get(name), self.gate.limiters[name], self.gate.totals
        return AgentHealth(
            **tally,
            scripted=self.sweep.agents[name].scripted,
            budget_usd=self.gate.budget.agents[name].cap,
            paused=pause.cause if pause else None,
            pause_message=pause.message if pause else None,
            throttled=limiter.throttled_since is not None,
            calls_in_flight=totals.in_flight[name],
            calls_allowed=int(limiter.allowed),
            call_outcomes=dict(totals.outcomes[name]),
            latency_counts=list(totals.latencies[name]),
            latency_seconds=totals.latency_seconds[name],
        )

    def _rate(self, now: float, ended: int) -> float:
        self._ended.append((now, ended))
        while self._ended[0][0] < now - _RATE_WINDOW_SECONDS:
            self._ended.popleft()
        then, ended_then = self._ended[0]
        return (ended - ended_then) / (now - then) if now > then else 0.0
