"""All that the coordinator and a workload know of each other."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from markethall.results.records import Entry, Outcome, Trial, TrialRecord
from markethall.results.store.run import Run
from markethall.results.summary import Summary
from markethall.workloads.host import Host
from markethall.workloads.models.spec import Agent

__all__ = ["Entry", "History", "Host", "Outcome", "Runner", "Setup", "Upcoming", "Workload"]


class History:
    """A read-only view of what the run folder holds. It is empty until the sweep has first been run."""

    def __init__(self, out: Path) -> None:
        self._out = out

    def exists(self) -> bool:
        return Run.exists(self._out)

    def planned(self, kind: str) -> list[TrialRecord]:
        """Return the trials of a kind that were started and then superseded, and those in the last plan."""
        if not self.exists():
            return []
        with Run(self._out) as run:
            return [record for record in [*run.superseded(), *run.trials(kind=kind)] if record.kind == kind]

    def started(self, kind: str) -> list[TrialRecord]:
        """Return the trials of a kind that were ever given to a worker, the superseded ones first."""
        return [record for record in self.planned(kind) if record.leases]

    def journal(self, trial_id: str) -> list[Entry]:
        """Return the journal of a trial whose result the workload has been given."""
        with Run(self._out) as run:
            return run.journal(trial_id)

    def attachment(self, trial_id: str, name: str) -> bytes | None:
        """Return a file that such a trial stored, or None if it has none of that name."""
        with Run(self._out) as run:
            return run.attachment(trial_id, name)


@dataclass(frozen=True)
class Setup:
    """What a workload is built from."""

    settings: Mapping[str, Any]
    """Its section of the sweep file."""
    agents: Mapping[str, Agent]
    folder: Path
    """Where the sweep file is: relative paths start here."""
    out: Path
    """The run folder. It may not exist yet, and nothing may be written to it before `start`."""
    remote: bool = False
    """Workers are on other machines, so this one need not have Docker or the images."""
    dry_run: bool = False
    offline: bool = False
    """The workload is built for a dry run that may contact no other machine."""
    section: str = ""
    """The name of its section, which the records of its trials give as their `workload`."""
    sections: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Every workload's section of the sweep file, by name."""

    @property
    def history(self) -> History:
        """What earlier runs stored in `out`. A workload reads its run folder in no other way."""
        return History(self.out)


@dataclass(frozen=True)
class Upcoming:
    """Trials that will be proposed once results arrive. They count as pending."""

    like: Trial
    """A trial of the same kind, agent and expected usage. Its id means nothing."""
    count: int


@dataclass(frozen=True)
class PlayedSection:
    """A section as one run has it: its settings, and the trials that it planned."""

    settings: Mapping[str, Any]
    records: Sequence[TrialRecord]


class Workload:
    """Proposes trials, and says what their results mean. It lives in the coordinator.

    A workload keeps no state of its own on disk. A resumed run builds it afresh, and hands it the stored
    result of each trial that it proposes, so the same results must lead to the same proposals.
    """

    borrows = False
    """Its trials may be another workload's too. Such a trial is run once, and stays the other's."""

    def __init__(self, setup: Setup) -> None:
        """Validate everything here, and raise InputError before a cent is spent."""
        self.setup = setup

    @classmethod
    def widen(cls, sections: Sequence[PlayedSection]) -> Mapping[str, Any]:
        """For `merge`: the settings with which one section has the trials of all these, such as their seeds.

        They replace those of the first, and None takes one away.
        """
        return {}

    def players(self) -> Iterable[str]:
        """The names of the sweep's agents that it plays. A sweep with an idle agent is refused."""
        return self.setup.agents

    def start(self) -> None:
        """Called once the run folder is open and locked; never in a dry run."""

    def propose(self, finished: Sequence[TrialRecord]) -> Iterable[Trial]:
        """Called first with nothing, then with each batch of newly scored or errored trials.

        Return the trials that are now possible. One that was proposed before is ignored. The work done
        here should be in proportion to the batch, since the new trials wait for it. While a run is live,
        this, `upcoming` and `gauges` are called one at a time, on a thread beside the coordinator's.
        """
        raise NotImplementedError

    def upcoming(self) -> Iterable[Upcoming]:
        return ()

    def plan_notes(self) -> Iterable[str]:
        """What a user should know before spending."""
        return ()

    def gauges(self) -> Mapping[str, float]:
        """Live figures for progress and metrics, such as `auction_gap_usd`. Asked for every few seconds."""
        return {}

    def summarise(self, records: Sequence[TrialRecord]) -> Summary:
        """`records` are all the trials that it proposed, whatever their status."""
        return Summary()


class Runner(Protocol):
    """Runs one trial on a worker, beside many others: blocking work belongs in a thread.

    Raise InfrastructureError for a fault that another try might not meet, and InputError for one that the
    user must mend. The trial is cancelled when its lease is lost, so clean up in `finally`.
    """

    async def __call__(self, trial: Trial, host: Host, /) -> Outcome: ...
