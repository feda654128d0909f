"""Which waiting trial starts next."""

import math
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from markethall.cluster.coordinator.funding import Admission
from markethall.cluster.coordinator.preflights import Preflights
from markethall.cluster.coordinator.queues import Lease, TrialQueue
from markethall.cluster.spend.budget import Budget
from markethall.cluster.spend.rate_limits import RateLimiter
from markethall.cluster.sweep.estimate import expected_usd
from markethall.results.records import Trial
from markethall.workloads.models.spec import Agent

if TYPE_CHECKING:
    from markethall.cluster.workers.handle import WorkerHandle
    from markethall.cluster.workers.pool import WorkerPool

PauseCause = Literal[
    "operator", "budget", "unauthorized", "no_quota", "throttled", "preflight_failed", "too_many_errors"
]

UNNAMED_CONCURRENCY = 64
"""For trials that no agent of the sweep plays."""


@dataclass(frozen=True)
class Pause:
    cause: PauseCause
    message: str


class Scheduler:
    """The lane with the fewest running goes first, so that no agent can take all of a scarce slot."""

    def __init__(
        self,
        agents: Mapping[str, Agent],
        budget: Budget,
        limiters: Mapping[str, RateLimiter],
        preflights: Preflights,
        limit: int | None,
    ) -> None:
        self.lanes: dict[tuple[str, str, bool], TrialQueue] = {}
        self.paused: dict[str, Pause] = {}
        self.unplaced: Trial | None = None
        """A trial that the last round could have started, had any node had room."""
        self._agents = agents
        self._models = {name for name, agent in agents.items() if not agent.scripted}
        self._budget = budget
        self._limiters = limiters
        self._preflights = preflights
        self._limit = limit

    def lane_of(self, trial: Trial) -> TrialQueue:
        key = (trial.agent, trial.kind, trial.auxiliary)
        if key not in self.lanes:
            guess = expected_usd(trial, self._agents.get(trial.agent))
            self.lanes[key] = TrialQueue(*key, guess_usd=guess or 0.0, guess_calls=trial.expected_calls)
        return self.lanes[key]

    @property
    def limit_reached(self) -> bool:
        measured = (lane for lane in self.lanes.values() if not lane.auxiliary)
        return self._limit is not None and sum(lane.begun for lane in measured) >= self._limit

    def open_lanes(self) -> list[TrialQueue]:
        """Those with work that could still start. After a pilot's last start, only its retries can."""
        reached = self.limit_reached
        return [
            lane
            for lane in self.lanes.values()
            if lane.queue
            and lane.agent not in self.paused
            and (not reached or lane.queue[0].id in lane.retrying)
        ]

    def dispatch(
        self,
        leases: Mapping[int, Lease],
        pool: "WorkerPool",
        start: Callable[[Trial, TrialQueue, "WorkerHandle"], Lease],
    ) -> None:
        self.unplaced = None
        candidates = self.open_lanes()
        if not candidates:
            return
        admission = (
            Admission(leases.values(), list(candidates), self._budget) if self._budget.capped else None
        )
        busy: Counter[str] = Counter()
        for lane in self.lanes.values():
            busy[lane.agent] += lane.running
        while candidates:
            lane = min(candidates, key=lambda lane: (lane.running, lane.coverage))
            link = None
            if lane.queue and self._may_start(lane, busy[lane.agent], idle=not leases, admission=admission):
                link = pool.place(lane.queue[0].needs)
                self.unplaced = self.unplaced if link else lane.queue[0]
            if link is None:
                candidates.remove(lane)
                continue
            trial = lane.queue.popleft()
            lane.begun += trial.id not in lane.retrying
            lane.retrying.discard(trial.id)
            lease = start(trial, lane, link)
            busy[lane.agent] += 1
            if admission:
                admission.promise(lease)

    def _may_start(self, lane: TrialQueue, running: int, *, idle: bool, admission: Admission | None) -> bool:
        trial, agent = lane.queue[0], self._agents.get(lane.agent)
        if not trial.needs.cpu_bound and running >= (agent.concurrency if agent else UNNAMED_CONCURRENCY):
            return False
        limiter = self._limiters.get(lane.agent)
        if limiter and limiter.throttled_since is not None:
            # A throttled agent gets one trial at a time to see if that is over, not sandboxes to wait in.
            waiting = time.monotonic() < limiter.blocked_until
            if waiting or (running and trial.needs.sandbox):
                return False
        if not self._preflights.cleared(trial):
            return False
        if trial.id in lane.retrying:
            return True
        if self._limit is not None and not self._pilots(lane, self._limit, idle=idle):
            return False
        return admission is None or admission.covers(lane)

    def _pilots(self, lane: TrialQueue, limit: int, *, idle: bool) -> bool:
        """A pilot's trials are spread over agents and kinds, for as long as the others may still come."""
        if lane.auxiliary:
            return not self.limit_reached
        if self._models and lane.agent not in self._models and self._models_have_work():
            return False
        alike = sum(
            not other.auxiliary and (other.agent in self._models) == (lane.agent in self._models)
            for other in self.lanes.values()
        )
        return not self.limit_reached and (idle or lane.begun < math.ceil(limit / alike))

    def _models_have_work(self) -> bool:
        """Scripts tell a pilot nothing of the bill. Auxiliary trials count: a model's may follow them."""
        return any(
            lane.running or (lane.queue and lane.agent not in self.paused)
            for lane in self.lanes.values()
            if lane.auxiliary or lane.agent in self._models
        )
