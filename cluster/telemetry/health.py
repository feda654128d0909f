"""The coordinator's account of itself, from which progress, metrics and `status` are drawn."""

import os
import shutil
import time
from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from markethall.results.store.status import Tally

if TYPE_CHECKING:
    from markethall.cluster.coordinator.trials import Coordinator

Phase = Literal["running", "draining", "finished", "stopped"]

_RATE_WINDOW_SECONDS = 600.0
_GAUGE_SECONDS = 3.0


@dataclass(frozen=True, kw_only=True)
class AgentHealth(Tally):
    scripted: bool
    running: int
    budget_usd: float | None
    paused: str | None
    """The cause, one of `scheduler.PauseCause`."""
    pause_message: str | None
    throttled: bool
    calls_in_flight: int
    calls_allowed: int
    """The endpoint's concurrency, as its limiter now has it."""
    call_outcomes: Mapping[str, int]
    latency_counts: Sequence[int]
    """For each of `meters.LATENCY_BUCKETS` and the rest, not cumulative, since the run was last resumed."""
    latency_seconds: float


@dataclass(frozen=True)
class NodeHealth:
    name: str
    """Its address, and part of its id where several nodes share one."""
    cpus: int
    workers: int
    heartbeat_age_seconds: float
    """Of its most silent worker."""
    sandboxes: int
    docker_free_bytes: int | None


@dataclass(frozen=True, kw_only=True)
class Health(Tally):
    """Times are seconds since the epoch."""

    phase: Phase
    stopped_by: str | None
    """Why work is being left undone, if not for a pilot's limit."""
    pid: int
    at: float
    started_at: float
    progressed_at: float
    """When a trial last journalled a step or ended."""
    running: int
    queued: int
    auxiliary_pending: int
    """Preflights and task proofs, which are not among the planned trials."""
    trials_per_second: float
    seconds_left: float | None
    budget_usd: float | None
    reserved_usd: float
    agents: Mapping[str, AgentHealth]
    nodes: Sequence[NodeHealth]
    workers_lost: int
    store_free_bytes: int
    gauges: Mapping[str, float]
    warnings: Sequence[str]


class HealthReader:
    def __init__(self, coordinator: "Coordinator") -> None:
        self._coordinator = coordinator
        self._started_at = time.time()
        self._ended: deque[tuple[float, int]] = deque()
        self._gauges: dict[str, float] = {}
        self._gauges_at = 0.0

    def read(self, phase: Phase, stopping: str | None) -> Health:
        source, now = self._coordinator, time.time()
        lanes = source.scheduler.lanes.values()
        tallies: defaultdict[str, Counter[str]] = defaultdict(
            Counter, {a: Counter() for a in source.sweep.agents}
        )
        for lane in lanes:
            if not lane.auxiliary:
                tallies[lane.agent].update(lane.tally(), running=lane.running)
        for agent, count in source.upcoming.items():
            tallies[agent].update(planned=count, pending=count)
        for agent, spend in source.meters.spend.items():
            tallies[agent].update(spend)
        total: Counter[str] = Counter(running=0)
        for tally in tallies.values():
            total.update(tally)
        rate = self._rate(now, sum(lane.ended_here for lane in lanes if not lane.auxiliary))
        in_flight = source.gate.in_flight()
        return Health(
            **total,
            phase=phase,
            stopped_by=stopping or next((pause.cause for pause in source.scheduler.paused.values()), None),
            pid=os.getpid(),
            at=now,
            started_at=self._started_at,
            progressed_at=source.progressed_at,
            queued=sum(len(lane.queue) for lane in lanes if not lane.auxiliary),
            auxiliary_pending=sum(len(lane.queue) + lane.running for lane in lanes if lane.auxiliary),
            trials_per_second=rate,
            seconds_left=total["pending"] / rate if rate else None,
            budget_usd=source.budget.run.cap,
            reserved_usd=source.budget.run.held,
            agents={name: self._agent(name, tallies[name], in_flight[name]) for name in source.sweep.agents},
            nodes=self._nodes(),
            workers_lost=source.pool.lost,
            store_free_bytes=shutil.disk_usage(source.store.folder).free,
            gauges=self._read_gauges(now, fresh=phase != "running"),
            warnings=source.events.warnings,
        )

    def _agent(self, name: str, tally: Counter[str], in_flight: int) -> AgentHealth:
        source = self._coordinator
        pause, limiter = source.scheduler.paused.get(name), source.gate.limiters[name]
        return AgentHealth(
            **{"running": 0, **tally},
            scripted=source.sweep.agents[name].scripted,
            budget_usd=source.budget.agents[name].cap,
            paused=pause.cause if pause else None,
            pause_message=pause.message if pause else None,
            throttled=limiter.throttled_since is not None,
            calls_in_flight=in_flight,
            calls_allowed=int(limiter.allowed),
            call_outcomes=dict(source.meters.outcomes[name]),
            latency_counts=list(source.meters.latencies[name]),
            latency_seconds=source.meters.latency_seconds[name],
        )

    def _nodes(self) -> list[NodeHealth]:
        now, nodes = time.monotonic(), self._coordinator.pool.nodes.values()
        sharing = Counter(node.address for node in nodes)
        return [
            NodeHealth(
                node.address if sharing[node.address] == 1 else f"{node.address}/{node.id[:6]}",
                node.cpus,
                len(node.links),
                max((now - link.heard_at for link in node.links), default=0.0),
                len(node.sandboxes),
                node.engine.free_disk_bytes if node.engine else None,
            )
            for node in nodes
        ]

    def _rate(self, now: float, ended: int) -> float:
        self._ended.append((now, ended))
        while self._ended[0][0] < now - _RATE_WINDOW_SECONDS:
            self._ended.popleft()
        then, ended_then = self._ended[0]
        return (ended - ended_then) / (now - then) if now > then else 0.0

    def _read_gauges(self, now: float, *, fresh: bool) -> dict[str, float]:
        if fresh or now >= self._gauges_at + _GAUGE_SECONDS:
            workloads = self._coordinator.plan.workloads.values()
            self._gauges = {name: float(value) for one in workloads for name, value in one.gauges().items()}
            self._gauges_at = now
        return self._gauges
