"""Which waiting trial starts next."""

from collections import Counter
from collections.abc import Callable, Container, Mapping, Sequence

from markethall.cluster.coordinator.funding import Funding
from markethall.cluster.coordinator.groups import WaitingGroup, WaitingGroups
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
    Groups go before that, in the order in which they were proposed, since they need the most room.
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
        self._queues: dict[tuple[str, str, bool, bool], TrialQueue] = {}
        self.queues = self._queues.values()
        self.groups = WaitingGroups()
        self.unplaced: Sequence[Trial] = ()
        """A trial or a group that the last dispatch could have started, had any node had room."""
        self.concurrency = {name: agent.concurrency for name, agent in agents.items()}
        """The most trials that each agent runs at once. An operator can change it."""
        self._agents = agents
        self._funding = funding
        self._limiters = limiters
        self._preflights = preflights
        self._paused = paused
        models = {name for name, agent in agents.items() if not agent.scripted}
        self._pilot = None if limit is None else Pilot(limit, models, self.queues, self.open_queues)

    def queue_of(self, trial: Trial) -> TrialQueue:
        """Return the queue of the trial's agent and kind, making it if it is new."""
        key = (trial.agent, trial.kind, trial.auxiliary, bool(trial.group))
        if key not in self._queues:
            guess = expected_usd(trial, self._agents.get(trial.agent))
            self._queues[key] = TrialQueue(*key, guess_usd=guess or 0.0, guess_calls=trial.expected_calls)
        return self._queues[key]

    def add(self, trials: Sequence[Trial], *, first: bool) -> None:
        """Queue a trial or a whole group, behind the others or with `first` ahead of them."""
        queues = [self.queue_of(trial) for trial in trials]
        for trial, queue in zip(trials, queues, strict=True):
            if first:
                queue.waiting.appendleft(trial)
            else:
                queue.waiting.append(trial)
        if trials[0].group:
            self.groups.add(trials, queues, first=first)

    def requeue(self, trials: Sequence[Trial]) -> None:
        """Put a trial or a whole group that was interrupted at the front."""
        self.add(trials, first=True)
        for trial in trials:
            self.queue_of(trial).retrying.add(trial.id)

    def open_queues(self) -> list[TrialQueue]:
        """Return the queues with a trial that could still start. Once a pilot is over, only a retry can."""
        only_retries = self._only_retries
        alone = [
            queue
            for queue in self.queues
            if queue.waiting
            and not queue.grouped
            and queue.agent not in self._paused
            and (not only_retries or queue.waiting[0].id in queue.retrying)
        ]
        grouped = [queue for group in self.groups.heads() if self._is_open(group) for queue in group.queues]
        return [*alone, *dict.fromkeys(grouped)]

    def dispatch(
        self, pool: WorkerPool, now: float, start: Callable[[Sequence[Trial], Worker], None]
    ) -> None:
        """Call `start` with each trial or group that may start now, and the worker that has room for it."""
        self.unplaced = ()
        running: Counter[str] = Counter()
        for queue in self.queues:
            running[queue.agent] += len(queue.running)

        def place(trials: Sequence[Trial]) -> bool:
            worker = pool.place([trial.needs for trial in trials])
            if worker is None:
                self.unplaced = trials
                return False
            for trial in trials:
                self.queue_of(trial).take(trial)
                running[trial.agent] += 1
            start(trials, worker)
            return True

        self.groups.serve(lambda group: self._group_may_start(group, running, now) and place(group.trials))
        open_queues = [queue for queue in self.open_queues() if not queue.grouped]
        candidates = list(open_queues)
        while candidates:
            queue = min(candidates, key=lambda queue: (len(queue.running), queue.coverage))
            may_start = queue.waiting and self._may_start(queue, running[queue.agent], now, open_queues)
            if not may_start or not place([queue.waiting[0]]):
                candidates.remove(queue)

    @property
    def _only_retries(self) -> bool:
        return self._pilot is not None and self._pilot.is_over

    def _is_open(self, group: WaitingGroup) -> bool:
        if any(queue.agent in self._paused for queue in group.queues):
            return False
        return group.is_retry or not self._only_retries

    def _may_start(self, queue: TrialQueue, running: int, now: float, open_queues: list[TrialQueue]) -> bool:
        trial = queue.waiting[0]
        if not self._agent_is_ready(trial, running, 1, now):
            return False
        if trial.id in queue.retrying:
            return True
        if self._pilot and not self._pilot.allows(queue):
            return False
        return self._funding.covers(queue, open_queues)

    def _group_may_start(self, group: WaitingGroup, running: Counter[str], now: float) -> bool:
        if not self._is_open(group):
            return False
        starting = Counter(trial.agent for trial in group.trials)
        for trial in group.trials:
            if not self._agent_is_ready(trial, running[trial.agent], starting[trial.agent], now):
                return False
        if group.is_retry:
            return True
        if self._pilot and not any(map(self._pilot.allows, group.queues)):
            return False
        return self._funding.covers_group(group.queues)

    def _agent_is_ready(self, trial: Trial, running: int, starting: int, now: float) -> bool:
        """An idle agent can take any one group. Its limiter still holds its calls to its concurrency."""
        concurrency = self.concurrency.get(trial.agent, UNNAMED_CONCURRENCY)
        if not trial.needs.cpu_bound and running and running + starting > concurrency:
            return False
        limiter = self._limiters.get(trial.agent)
        if limiter and limiter.throttled_since is not None:
            # One sandbox is enough to learn whether the throttling is over. More would only stand idle.
            has_a_sandbox = running > 0 and trial.needs.sandbox
            if now < limiter.blocked_until or has_a_sandbox:
                return False
        return self._preflights.cleared(trial)
