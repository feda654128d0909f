"""A host for one trial that runs in this process, outside any sweep, such as a served episode."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from markethall.cluster.publish import publish, rebuild_summaries
from markethall.results.records import Entry, Outcome, Trial
from markethall.results.store.writer import Store


def start_empty_run(store: Store, section: str, settings: Mapping[str, Any]) -> None:
    """Give a new folder a sweep with no agents, so that its trials can be summarised and reported."""
    store.facts.sweep = {"agents": {}, section: dict(settings)}
    store.facts.sweep_folder = os.path.relpath(Path.cwd(), store.folder.resolve())
    store.facts.ended = "finished"


class LocalHost:
    """Implements `workloads.host.Recorder`, on a store that this process holds.

    The trial joins the run at its first note, so one that does nothing leaves no trace.
    """

    def __init__(self, store: Store, section: str, trial: Trial) -> None:
        self.history: Sequence[Entry] = store.journal(trial.id)
        self._store, self._section, self._trial = store, section, trial
        self._leased = False

    def note(self, entry: Entry) -> None:
        if not self._leased:
            self._lease()
        self._store.append(self._trial.id, entry)

    def attach(self, name: str, content: bytes) -> None:
        self._store.attach(self._trial.id, name, content)

    async def flush(self) -> None:
        self._store.commit()

    def score(self, outcome: Outcome) -> None:
        """Store the trial's result, and publish the run with it."""
        self._store.score(self._trial.id, outcome)
        self.publish()

    def publish(self) -> None:
        """Bring the run's state, summaries and Parquet files up to date with its records."""
        store = self._store
        if store.facts.ended:
            store.facts.ended = "stopped" if store.has_pending_trials() else "finished"
        publish(store, rebuild_summaries)

    def _lease(self) -> None:
        """From here on, a kill leaves a run that says it has stopped, and has no stale summary."""
        store, self._leased = self._store, True
        store.plan(self._section, [self._trial], outside_sweep=True)
        store.lease(self._trial.id, "served")
        store.facts.summaries = None
        if store.facts.ended:
            store.facts.ended = "stopped"
