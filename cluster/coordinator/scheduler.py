"""Which waiting trial starts next."""

from collections import Counter
from collections.abc import Callable, Container, Mapping

from markethall.cluster.coordinator.funding import Funding
from markethall.cluster.coordinator.pilot import Pilot
from markethall.cluster.coordinator.preflights import Preflights
from markethall.cluster.coordinator.queues import TrialQueue
from markethall.cluster.spend.rate_limits import RateLimiter
from markethall.cluster.sweep.estimate import expected_usd
from markethall.cluster.workers.pool import Worker, WorkerPool
from markethall.results.records import Trial
from markethall.workloads.models.spec import Agent

UNNAMED_CONCURRENCY = 64
"""The most trials at once under a label that is no agent of the sweep."""


class Scheduler:
    """Holds the queues, and picks the trials to start.

    The queue with the fewest running trials goes first, so that no agent can take all of a scarce slot.
    """

    def __init__(
        self,
        agents: Mapping[str, Agent],
        funding: Funding,
        limiters: Mapping[str, RateLimiter],
        preflights: Preflights,
        paused: Container[str],
        limit: int | None,
    ) -> None:
        self._queues: dict[tuple[str, str, bool], TrialQueue] = {}
        self.queues = self._queues.values()
        self.unplaced: Trial | None = None
        """A trial that the last dispatch could have started, had any node had room."""
        self._agents = agents
        self._funding = funding
        self._limiters = limiters
        self._preflights = preflights
        self._paused = paused
        models = {name for name, agent in agents.items() if not agent.scripted}
        self._pilot = None if limit is None else Pilot(limit, models, self.queues, paused)

    def queue_of(self, trial: Trial) -> TrialQueue:
        """Return the queue of the trial's agent and kind, making it if it is new."""
        key = (trial.agent, trial.kind, trial.auxiliary)
        if key not in self._queues:
            guess = expected_usd(trial, self._agents.get(trial.agent))
            self._queues[key] = TrialQueue(*key, guess_usd=guess or 0.0, guess_calls=trial.expected_calls)
        return self._queues[key]

    def open_queues(self) -> list[TrialQueue]:
        """Return the queues whose first trial could still start. Once a pilot is over, only a retry can."""
        only_retries = self._pilot is not None and self._pilot.is_over
        return [
            queue
            for queue in self.queues
            if queue.waiting
            and queue.agent not in self._paused
            and (not only_retries or queue.waiting[0].id in queue.retrying)
        ]

    def dispatch(self, pool: WorkerPool, now: float, start: Callable[[Trial, Worker], None]) -> None:
        """Call `start` with each trial that may start now, and the worker that has room for it."""
        self.unplaced = None
        open_queues = self.open_queues()
        candidates = list(open_queues)
        running: Counter[str] = Counter()
        for queue in self.queues:
            running[queue.agent] += len(queue.running)
        while candidates:
            queue = min(candidates, key=lambda queue: (len(queue.running), queue.coverage))
            if not queue.waiting or not self._may_start(queue, running[queue.agent], now, open_queues):
                candidates.remove(queue)
            elif worker := pool.place(queue.waiting[0].needs):
                start(queue.take(), worker)
                running[queue.agent] += 1
            else:
                self.unplaced = queue.waiting[0]
                candidates.remove(queue)

    def _may_start(self, queue: TrialQueue, running: int, now: float, open_queues: list[TrialQueue]) -> bool:
        trial, agent = queue.waiting[0], self._agents.get(queue.agent)
        if not trial.needs.cpu_bound and running >= (agent.concurrency if agent else UNNAMED_CONCURRENCY):
            return False
        limiter = self._limiters.get(queue.agent)
        if limiter and limiter.throttled_since is not None:
            # One sandbox is enough to learn whether the throttling is over. More would only stand idle.
            has_a_sandbox = running > 0 and trial.needs.sandbox
            if now < limiter.blocked_until or has_a_sandbox:
                return False
        if not self._preflights.cleared(trial):
            return False
        if trial.id in queue.retrying:
            return True
        if self._pilot and not self._pilot.allows(queue):
            return False
        return self._funding.covers(queue, open_queues)
