"""Read a run folder, live or ended. Nothing here changes it."""

import os
import sqlite3
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, Self

from markethall.results.errors import InputError
from markethall.results.records import CallRecord, TrialRecord
from markethall.results.store.database import FILE_NAME, Database, format_version
from markethall.results.store.status import RunStatus, read_status
from markethall.results.summary import Summary, summary_from_json

_CALL_COLUMNS = ", ".join(field.name for field in fields(CallRecord))


class Run(Database):
    def __init__(self, folder: str | Path) -> None:
        folder = Path(folder)
        path = (folder / FILE_NAME).resolve()
        if not path.is_file():
            raise InputError(f"{folder} is not a run folder: it has no {FILE_NAME}; give the --out of a run")
        # SQLite makes helper files even to read, which an archived, read-only folder would refuse.
        sealed = not os.access(folder, os.W_OK) and not path.with_name(f"{FILE_NAME}-wal").exists()
        address = f"{path.as_uri()}?{'immutable=1' if sealed else 'mode=ro'}"
        super().__init__(sqlite3.connect(address, uri=True, check_same_thread=False), folder)
        if format_version(self._connection, folder) == 0:
            raise InputError(f"{folder} holds no results yet")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @staticmethod
    def exists(folder: str | Path) -> bool:
        path = Path(folder) / FILE_NAME
        if not path.is_file():
            return False
        connection = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
        try:
            return format_version(connection, Path(folder)) > 0
        finally:
            connection.close()

    @property
    def sweep(self) -> Mapping[str, Any]:
        """The sweep as it was last run, with the agents' defaults filled in."""
        return self.facts.sweep

    @property
    def agents(self) -> Mapping[str, Mapping[str, Any]]:
        agents: Mapping[str, Mapping[str, Any]] = self.sweep.get("agents", {})
        return agents

    def trials(self, workload: str | None = None, kind: str | None = None) -> list[TrialRecord]:
        """The current plan, auxiliary trials included."""
        where = "planned AND workload = coalesce(?, workload) AND kind = coalesce(?, kind)"
        return list(self.records(where, [workload, kind]))

    def superseded(self) -> list[TrialRecord]:
        """Trials that earlier versions of the sweep started, and the current one does not plan."""
        return list(self.records("NOT planned AND leases"))

    def trial(self, trial_id: str) -> TrialRecord:
        """The start of an id is enough, if only one trial has it."""
        found = list(self.records("t.trial_id BETWEEN ?1 AND ?1 || '~'", [trial_id]))
        if len(found) != 1:
            problem = f"{len(found)} trials whose ids start" if found else "no trial whose id starts"
            raise InputError(f"{self.folder} has {problem} with {trial_id!r}; ids are in trials.parquet")
        return found[0]

    def attachment_names(self, trial_id: str) -> list[str]:
        rows = self.query("SELECT name FROM attachments WHERE trial_id = ? ORDER BY name", [trial_id])
        return [name for (name,) in rows]

    def calls(self, trial_id: str | None = None) -> list[CallRecord]:
        """Every call that was billed or may have been. Refused calls cost nothing and are left out."""
        where, values = ("trial_id = ?", [trial_id]) if trial_id else ("1", [])
        sql = f"SELECT {_CALL_COLUMNS} FROM calls WHERE state != 'refused' AND {where} ORDER BY call_id"
        return [CallRecord(*row) for row in self.query(sql, values)]

    def summaries(self) -> dict[str, Summary]:
        """Each section's summary, without its datasets, as it stood when the run last ended."""
        return {name: summary_from_json(data) for name, data in (self.facts.summaries or {}).items()}

    def status(self) -> RunStatus:
        self.query("BEGIN")  # one snapshot, so that the counts add up on a live run
        try:
            return read_status(self)
        finally:
            self._connection.rollback()
