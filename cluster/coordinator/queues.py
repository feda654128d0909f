"""Trials that wait and trials that run, in one queue for each agent and kind of trial."""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from markethall.cluster.workers.pool import Worker
from markethall.cluster.workers.protocol import Failed
from markethall.results.records import Outcome, Trial, TrialRecord

_UNTESTED_GUESS_MARGIN = 10.0
"""Until a queue's first call is settled, its trials are started as if they cost this many times the guess."""

Lineup = tuple[str, ...]
"""The agents of trials that run as one, each once, in order of name."""


def lineup_of(trials: Iterable[Trial]) -> Lineup:
    """Return the agents that play these trials."""
    return tuple(sorted({trial.agent for trial in trials}))


@dataclass(eq=False)
class TrialQueue:
    """One agent's trials of one kind: those that wait, those that run, and what the others have cost."""

    agent: str
    kind: str
    auxiliary: bool
    grouped: bool
    """Its trials are members of groups, which start in the order that `WaitingGroups` keeps."""
    guess_usd: float
    guess_calls: int
    """With `guess_usd`, what the workload expects of one trial."""
    calls: int = 0
    calls_usd: float = 0.0
    waiting: deque[Trial] = field(default_factory=deque)
    running: set["Lease"] = field(default_factory=set)
    held: list[Trial] = field(default_factory=list)
    """Trials that stay pending until the next run, because another member of their group has errored."""
    scored: int = 0
    errored: int = 0
    scored_usd: float = 0.0
    begun: int = 0
    """Trials started since the run was last resumed."""
    retrying: set[str] = field(default_factory=set)
    """Those among them that are waiting again."""

    def count(self, record: TrialRecord) -> None:
        """Add a trial that has ended to the totals."""
        if record.status == "scored":
            self.scored += 1
            self.scored_usd += record.cost_usd or 0.0
        else:
            self.errored += 1

    def take(self, trial: Trial) -> None:
        """Remove a waiting trial that is about to start. It is at the front of the queue, or near it."""
        self.waiting.remove(trial)
        if trial.id in self.retrying:
            self.retrying.remove(trial.id)
        else:
            self.begun += 1

    @property
    def pending(self) -> int:
        return len(self.waiting) + len(self.running) + len(self.held)

    @property
    def ended_here(self) -> int:
        """The number of trials that have ended since the run was last resumed."""
        return self.begun - len(self.running) - len(self.retrying) - len(self.held)

    @property
    def planned(self) -> int:
        return self.pending + self.scored + self.errored

    @property
    def coverage(self) -> float:
        """The share of the trials that have started or ended."""
        return 1 - len(self.waiting) / max(self.planned, 1)

    @property
    def expected_usd(self) -> float:
        """The cost of one trial, by the best evidence so far: scored trials, then calls, then the guess."""
        if self.scored:
            return self.scored_usd / self.scored
        if self.calls:
            return max(self.guess_usd, self.guess_calls * self.calls_usd / self.calls)
        return self.guess_usd * _UNTESTED_GUESS_MARGIN

    def tally(self) -> Counter[str]:
        """Return the trial counts of a `Tally`."""
        return Counter(planned=self.planned, scored=self.scored, errored=self.errored, pending=self.pending)


@dataclass(eq=False)
class Lease:
    """One worker's right to run a trial. It ends when the worker reports the trial's end, or is lost."""

    number: int
    trial: Trial
    queue: TrialQueue
    worker: Worker
    started_at: float
    spent_usd: float
    """What the trial has cost, under this lease and earlier ones."""
    group: list["Lease"] = field(repr=False)
    """The leases that start, are funded and end with it, itself included. Most trials are alone here."""
    funded: bool = False
    """The budget is expected to see it to its end, so its calls are granted. See `Funding`."""
    progressed: bool = False
    """Something was journalled under this lease."""
    restarted: bool = False
    """The trial gave up its earlier work under this lease, as an agent program's attempt must."""
    parked: str | None = None
    """Why the trial is to stop and stay pending."""
    cancelled: bool = False
    """Its worker has been told to stop it."""
    ending: Outcome | Failed | None = None
    """How the trial ended, while the lease waits for the rest of its group to end."""

    @property
    def lineup(self) -> Lineup:
        return lineup_of(lease.trial for lease in self.group)
