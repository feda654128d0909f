"""Trials that wait and trials that run, in one lane for each agent and kind of trial."""

from collections import Counter, deque
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from markethall.results.records import Trial, TrialRecord

if TYPE_CHECKING:
    from markethall.cluster.workers.handle import WorkerHandle

_UNTESTED_GUESS_MARGIN = 10.0
"""Until a lane's first call is settled, its trials are started as if they cost this many times the guess."""


@dataclass(eq=False)
class TrialQueue:
    agent: str
    kind: str
    auxiliary: bool
    guess_usd: float
    guess_calls: int
    """With `guess_usd`, what the workload expects of one trial."""
    calls: int = 0
    calls_usd: float = 0.0
    queue: deque[Trial] = field(default_factory=deque)
    running: int = 0
    scored: int = 0
    errored: int = 0
    scored_usd: float = 0.0
    begun: int = 0
    """Trials started since the run was last resumed."""
    retrying: set[str] = field(default_factory=set)
    """Those among them that are back in the queue."""

    def count(self, record: TrialRecord) -> None:
        if record.status == "scored":
            self.scored += 1
            self.scored_usd += record.cost_usd or 0.0
        else:
            self.errored += 1

    def requeue(self, trial: Trial) -> None:
        self.queue.appendleft(trial)
        self.retrying.add(trial.id)

    @property
    def ended_here(self) -> int:
        """Since the run was last resumed."""
        return self.begun - self.running - len(self.retrying)

    @property
    def planned(self) -> int:
        return len(self.queue) + self.running + self.scored + self.errored

    @property
    def coverage(self) -> float:
        return 1 - len(self.queue) / max(self.planned, 1)

    @property
    def expected_usd(self) -> float:
        """For one trial, from the best evidence so far: scored trials, then calls, then the guess."""
        if self.scored:
            return self.scored_usd / self.scored
        if self.calls:
            return max(self.guess_usd, self.guess_calls * self.calls_usd / self.calls)
        return self.guess_usd * _UNTESTED_GUESS_MARGIN

    def tally(self) -> Counter[str]:
        pending = len(self.queue) + self.running
        return Counter(planned=self.planned, scored=self.scored, errored=self.errored, pending=pending)


@dataclass(eq=False)
class Lease:
    """One worker's right to run a trial. It ends by that worker's word, or when the worker is lost."""

    number: int
    trial: Trial
    lane: TrialQueue
    link: "WorkerHandle"
    started_at: float
    spent_usd: float
    """On the trial, under this lease and earlier ones."""
    progressed: bool = False
    """Something was journalled under this lease."""
    parked: str | None = None
    """Why the trial was told to stop and stay pending."""
