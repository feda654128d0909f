"""Read a run folder, live or ended. Nothing here changes it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from markethall.results.errors import InputError
from markethall.results.records import CallRecord, TrialRecord
from markethall.results.store import attachments
from markethall.results.store.database import Database, Membership
from markethall.results.store.migrations import FILE_NAME, in_newest_format
from markethall.results.store.opening import connect_to_read, stored_format
from markethall.results.store.status import RunStatus, read_status
from markethall.results.summary import Summary, summary_from_json

_CALL_COLUMNS = ", ".join(field.name for field in fields(CallRecord))


class Run(Database):
    """A run folder opened for reading. Any number of readers can watch a live run."""

    def __init__(self, folder: str | Path) -> None:
        folder = Path(folder)
        if not (folder / FILE_NAME).is_file():
            raise InputError(f"{folder} is not a run folder: it has no {FILE_NAME}; give the --out of a run")
        if (version := stored_format(folder)) == 0:
            raise InputError(f"{folder} holds no results yet")
        super().__init__(in_newest_format(connect_to_read(folder), version), folder)

    @staticmethod
    def exists(folder: str | Path) -> bool:
        """Whether the folder holds a run. Raises InputError if it holds one that is not whole."""
        return stored_format(Path(folder)) > 0

    @property
    def sweep(self) -> Mapping[str, Any]:
        """The sweep as it was last run, with the agents' defaults filled in."""
        return self.facts.sweep

    @property
    def agents(self) -> Mapping[str, Mapping[str, Any]]:
        """The settings of the sweep's agents, by name."""
        agents: Mapping[str, Mapping[str, Any]] = self.sweep.get("agents", {})
        return agents

    def trials(self, workload: str | None = None, kind: str | None = None) -> list[TrialRecord]:
        """The trials of the current plan, auxiliary ones included."""
        where = "planned AND workload = coalesce(?, workload) AND kind = coalesce(?, kind)"
        return list(self.records(where, [workload, kind]))

    def sweep_trials(self) -> list[TrialRecord]:
        """The trials that the sweep itself planned, without those that were added from outside it."""
        return list(self.records("planned = ?", [Membership.IN_SWEEP]))

    def superseded(self) -> list[TrialRecord]:
        """Trials that earlier versions of the sweep started, and the current one does not plan."""
        return list(self.records("NOT planned AND leases"))

    def trial(self, trial_id: str) -> TrialRecord:
        """The one trial whose id starts with this text. Raises InputError unless there is exactly one."""
        found = list(self.records("t.trial_id BETWEEN ?1 AND ?1 || '~'", [trial_id]))
        if len(found) != 1:
            problem = f"{len(found)} trials whose ids start" if found else "no trial whose id starts"
            raise InputError(f"{self.folder} has {problem} with {trial_id!r}; `markethall trials` lists them")
        return found[0]

    def attachment_names(self, trial_id: str) -> list[str]:
        """The names of the files that a trial stored, sorted."""
        return list(self.attachment_sizes(trial_id))

    def attachment_sizes(self, trial_id: str) -> dict[str, int]:
        """The size in bytes of each file that a trial stored, by name."""
        return attachments.sizes(self, trial_id)

    def last_step(self, trial_id: str, kind: str | None = None) -> int | None:
        """The position of a trial's latest journal entry, of one kind if given, or None if it has none."""
        sql = "SELECT max(step) FROM journal WHERE trial_id = ? AND kind = coalesce(?, kind)"
        step: int | None = self.query(sql, [trial_id, kind])[0][0]
        return step

    def on_same_task(self, record: TrialRecord) -> list[TrialRecord]:
        """This trial, and the planned trials that share its section, agent and task."""
        where = "(planned OR t.trial_id = ?) AND workload = ? AND t.agent = ? AND task = ?"
        return list(self.records(where, [record.trial_id, record.workload, record.agent, record.task]))

    def rivals_of(self, record: TrialRecord) -> list[TrialRecord]:
        """The other measurements of the current plan that share this trial's section, kind and task."""
        where = "planned AND NOT auxiliary AND t.trial_id != ? AND workload = ? AND kind = ? AND task = ?"
        return list(self.records(where, [record.trial_id, record.workload, record.kind, record.task]))

    def sharing_spec(self, record: TrialRecord, key: str) -> list[TrialRecord]:
        """The trials on this one's task, planned or not, whose specs agree with its own at a dotted key."""
        own = "SELECT json_extract(spec, ?2) FROM trials WHERE trial_id = ?3"
        where = f"task = ?1 AND json_extract(spec, ?2) = ({own})"
        return list(self.records(where, [record.task, f"$.{key}", record.trial_id]))

    def agents_with_flag(self, key: str) -> set[str]:
        """The agents that have a trial in whose spec this key is true."""
        rows = self.query("SELECT DISTINCT agent FROM trials WHERE json_extract(spec, ?)", [f"$.{key}"])
        return {agent for (agent,) in rows}

    def calls(self, trial_id: str | None = None) -> list[CallRecord]:
        """Every call that was billed or may have been. Refused calls cost nothing and are left out."""
        where, values = ("trial_id = ?", [trial_id]) if trial_id else ("1", [])
        sql = f"SELECT {_CALL_COLUMNS} FROM calls WHERE state != 'refused' AND {where} ORDER BY call_id"
        return [CallRecord(*row) for row in self.query(sql, values)]

    def summaries(self) -> dict[str, Summary]:
        """Each section's summary, without its datasets, as it stood when the run last ended."""
        return {name: summary_from_json(data) for name, data in (self.facts.summaries or {}).items()}

    def status(self) -> RunStatus:
        """How far the run has come, and what it has cost."""
        with self.unchanging():
            return read_status(self)

    @contextmanager
    def unchanging(self) -> Iterator[None]:
        """Within this, a live run is read as it stood at one instant, so that its counts add up."""
        if self._connection.in_transaction:  # An outer block has already fixed the instant.
            yield
            return
        self.query("BEGIN")
        try:
            yield
        finally:
            self._connection.rollback()
