"""What the workloads have proposed, less what the store already holds."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from markethall.results.errors import InputError
from markethall.results.records import Trial, TrialRecord
from markethall.results.store.writer import Store
from markethall.workloads.protocol import Upcoming, Workload
from markethall.workloads.sizes import MAX_TRIALS


@dataclass
class Proposals:
    """What one round of proposing added to the plan."""

    by_workload: defaultdict[str, list[Trial]] = field(default_factory=lambda: defaultdict(list))
    to_run: list[Trial] = field(default_factory=list)
    already_scored: list[tuple[Trial, TrialRecord]] = field(default_factory=list)
    upcoming: list[Upcoming] = field(default_factory=list)
    """What the workloads then expected to propose later."""

    def record(self, store: Store) -> None:
        """Add the proposed trials to the store's plan, and count those that are still to come."""
        for workload, trials in self.by_workload.items():
            store.plan(workload, trials)
        store.facts.upcoming = self.upcoming_by_agent()

    def upcoming_by_agent(self) -> Counter[str]:
        """The number of upcoming trials of each agent, without the auxiliary ones."""
        counts: Counter[str] = Counter()
        for batch in self.upcoming:
            if not batch.like.auxiliary:
                counts[batch.like.agent] += batch.count
        return counts


class Plan:
    """The trials of a run. It asks the workloads for them, and sorts them into scored and still to run."""

    def __init__(
        self,
        workloads: Mapping[str, Workload],
        stored: Iterable[TrialRecord],
        *,
        regrade: bool = False,
        dry_run: bool = False,
    ) -> None:
        """Plan against the `stored` trials. With `regrade`, every graded trial is graded again.

        A dry run cannot grade, so it assumes that grading again would give the stored verdict. It can
        then count the trials that depend on that verdict.
        """
        self.workloads = workloads
        self.stored = {record.trial_id: record for record in stored}
        """As the store stood when the run began."""
        self._regrade, self._dry_run = regrade, dry_run
        self._workload_of: dict[str, str] = {}
        self._borrowed: defaultdict[str, set[str]] = defaultdict(set)
        """By workload, the trials that it waits for although another proposed them first."""
        self._ended: dict[str, TrialRecord] = {}
        """This session's results, kept only where another workload may yet borrow them."""

    def begin(self) -> Proposals:
        """Ask every workload for its first trials."""
        proposals = Proposals()
        for name in sorted(self.workloads, key=lambda name: self.workloads[name].borrows):
            self._propose(name, [], proposals)
        proposals.upcoming = self.upcoming()
        return proposals

    def advance(self, finished: Sequence[TrialRecord]) -> Proposals:
        """Give finished trials to their workloads, and collect the trials that they make possible."""
        proposals = Proposals()
        borrowers = {name for name, workload in self.workloads.items() if workload.borrows}
        for record in finished:
            if borrowers - {self._workload_of.get(record.trial_id)}:
                self._ended[record.trial_id] = record
        for name in self.workloads:
            if own := [record for record in finished if self._waits_for(name, record.trial_id)]:
                self._propose(name, own, proposals)
        proposals.upcoming = self.upcoming()
        return proposals

    def _waits_for(self, name: str, trial_id: str) -> bool:
        return self._workload_of.get(trial_id) == name or trial_id in self._borrowed[name]

    def upcoming(self) -> list[Upcoming]:
        """The trials that the workloads will propose once others have finished."""
        return [batch for workload in self.workloads.values() for batch in workload.upcoming() if batch.count]

    def gauges(self) -> dict[str, float]:
        """The workloads' live figures, by name."""
        return {name: float(value) for one in self.workloads.values() for name, value in one.gauges().items()}

    def _propose(self, name: str, finished: Sequence[TrialRecord], proposals: Proposals) -> None:
        """Collect one workload's trials. A stored result is handed straight back, and not bought again."""
        while True:
            proposed: list[Trial] = []
            replayed: list[TrialRecord] = []
            for trial in self.workloads[name].propose(finished):
                if trial.id in self._workload_of:
                    if self.workloads[name].borrows and not self._waits_for(name, trial.id):
                        self._borrowed[name].add(trial.id)
                        replayed += filter(None, [self._ended.get(trial.id) or self._result_of(trial)])
                    continue
                if len(self._workload_of) >= MAX_TRIALS:
                    raise InputError(f"the sweep has more than the limit of {MAX_TRIALS:,} trials; split it")
                self._workload_of[trial.id] = name
                proposals.by_workload[name].append(trial)
                proposed.append(trial)
            groups_to_run = {trial.group for trial in proposed if trial.group and not self._result_of(trial)}
            for trial in proposed:
                if trial.group not in groups_to_run and (record := self._result_of(trial)):
                    proposals.already_scored.append((trial, record))
                    replayed.append(record)
                else:
                    proposals.to_run.append(trial)
            if not replayed:
                return
            finished = replayed

    def _result_of(self, trial: Trial) -> TrialRecord | None:
        """Return the trial's stored result, if it has one that still stands."""
        record = self.stored.get(trial.id)
        if record and record.status == "scored" and (self._dry_run or not self.stale(trial, record)):
            return record if record.agent == trial.agent else replace(record, agent=trial.agent)
        return None

    def stale(self, trial: Trial, record: TrialRecord) -> bool:
        """Whether a scored trial is to be graded again."""
        return record.scoring != trial.scoring or (self._regrade and bool(trial.scoring))
