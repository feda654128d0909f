"""The one writer of a run folder. Nothing is durable until `commit`."""

import os
import sqlite3
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from markethall.results.errors import InfrastructureError, InputError
from markethall.results.records import Entry, Outcome, Receipt, Trial, TrialRecord
from markethall.results.store import attachments
from markethall.results.store.database import Database, Membership, to_json
from markethall.results.store.lock import take_lock
from markethall.results.store.migrations import FILE_NAME, migrate
from markethall.results.store.opening import connect_to_read, stored_format
from markethall.results.text import printable

_CALLS_FOLLOW_A_RENAMED_AGENT = """
CREATE TEMP TRIGGER renamed AFTER UPDATE OF agent ON trials WHEN old.agent != new.agent
BEGIN UPDATE calls SET agent = new.agent WHERE trial_id = new.trial_id; END
"""
_SETTINGS = ("journal_mode = WAL", "synchronous = FULL", "wal_autocheckpoint = 0", "secure_delete = FAST")
_CHECKPOINT_SECONDS = 1.0


@contextmanager
def explaining_write_failures(folder: Path) -> Iterator[None]:
    """Turn a failure to write the store, such as a full disk, into an error that says what to do."""
    try:
        yield
    except sqlite3.OperationalError as error:
        raise InfrastructureError(
            f"the store in {folder} could not be written: {error}. What was committed is safe; "
            "free some disk, then run the same command to resume"
        ) from None


class Store(Database):
    """A run folder opened for writing. It holds the folder's lock, so a run has one writer at a time."""

    def __init__(self, folder: Path) -> None:
        """Create or open the run. Raises InputError when another process is writing it."""
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._lock = take_lock(folder)
        except OSError as error:
            raise InputError(f"cannot use {folder} as a run folder: {error.strerror}") from None
        try:
            version = stored_format(folder)
        except InputError:
            self._lock.close()
            raise
        super().__init__(sqlite3.connect(folder / FILE_NAME, check_same_thread=False), folder)
        self._file = (folder / FILE_NAME).stat()
        self._folder = os.open(folder, os.O_RDONLY)
        self._lock.callback(os.close, self._folder)
        migrate(self._connection, version)
        self.query(_CALLS_FOLLOW_A_RENAMED_AGENT)
        for setting in _SETTINGS:
            self.query(f"PRAGMA {setting}")
        if not self.facts.run_id:
            self.facts.run_id = uuid.uuid4().hex
        self.query("UPDATE calls SET state = 'cut_off' WHERE state = 'in_flight'")
        self._checkpoint()
        self.committed = Database(connect_to_read(folder), folder)
        """What has been committed. Another thread may read it while this one writes."""
        self.committed.fact("run_id")  # SQLite opens its log at the first read, and the folder may move.

    def close(self) -> None:
        """Close the file and release the lock. What was not committed is dropped."""
        self.committed.close()  # The writer closes last, since only it can merge the log into the store.
        super().close()
        self._lock.close()

    def has_moved(self) -> bool:
        """Whether the store's file is no longer at its path, since it or its folder was moved or deleted."""
        try:
            return not os.path.samestat(self._file, (self.folder / FILE_NAME).stat())
        except OSError:
            return True

    def free_bytes(self) -> int:
        """The room that is left on the store's disk."""
        disk = os.statvfs(self._folder)
        return disk.f_bavail * disk.f_frsize

    def commit(self) -> None:
        """Make every change since the last commit durable, and visible to readers."""
        if self._connection.in_transaction:
            self._connection.commit()
            if time.monotonic() >= self._checkpoint_at:
                self._checkpoint()

    def _checkpoint(self) -> None:
        """Move SQLite's log into the store's file, which is left saying that it needs the log."""
        self.facts.needs_log = True
        self._connection.commit()
        self.query("PRAGMA wal_checkpoint(PASSIVE)")
        self.facts.needs_log = False
        self._connection.commit()
        self._checkpoint_at = time.monotonic() + _CHECKPOINT_SECONDS

    def rollback(self) -> None:
        """Drop every change since the last commit."""
        self._connection.rollback()

    def clear_plan(self) -> None:
        """Mark the sweep's trials as superseded until they are planned again. Their results are kept."""
        self.query(
            "UPDATE trials SET planned = ? WHERE planned = ?", [Membership.SUPERSEDED, Membership.IN_SWEEP]
        )

    def plan(self, workload: str, trials: Iterable[Trial], *, outside_sweep: bool = False) -> None:
        """Add trials to the plan. One that is already stored keeps its result.

        A trial from outside the sweep, such as a served episode, stays planned after `clear_plan`.
        """
        planned = Membership.OUTSIDE_SWEEP if outside_sweep else Membership.IN_SWEEP
        shared = {"workload": workload, "planned": planned}
        rows = (vars(trial) | shared | {"id": trial.id, "spec": to_json(trial.spec)} for trial in trials)
        self._connection.executemany(
            "INSERT INTO trials"
            " (trial_id, workload, kind, agent, task, repeat, spec, scoring, auxiliary, planned) VALUES"
            " (:id, :workload, :kind, :agent, :task, :repeat, :spec, :scoring, :auxiliary, :planned)"
            " ON CONFLICT DO UPDATE SET"
            " planned = excluded.planned, workload = excluded.workload, agent = excluded.agent",
            rows,
        )

    def reopen(self, trial: Trial) -> None:
        """Make an errored trial, or one to be graded again, pending. Its journal and spend stay."""
        self.query(
            "UPDATE trials SET status = 'pending', score = NULL, stop_reason = NULL, error = NULL,"
            " details = '{}', scoring = ? WHERE trial_id = ?",
            [trial.scoring, trial.id],
        )

    def lease(self, trial_id: str, node: str) -> int:
        """Record that a node has taken a trial. Returns the lease's number, which no other lease has had."""
        self.query("UPDATE trials SET leases = leases + 1, stop_reason = NULL WHERE trial_id = ?", [trial_id])
        return self._insert("INSERT INTO leases VALUES (NULL, ?, ?, ?)", [trial_id, node, time.time()])

    def append(self, trial_id: str, entry: Entry) -> None:
        """Add an entry to the end of a trial's journal."""
        self.query("INSERT INTO journal VALUES (NULL, ?, ?, ?)", [trial_id, entry.kind, to_json(entry.data)])

    def attach(self, trial_id: str, name: str, content: bytes) -> None:
        """Store a file with a trial, in place of any that has the same name."""
        attachments.put(self, trial_id, name, content)

    def add_part(self, trial_id: str, name: str, upload: str, position: int, content: bytes) -> None:
        """Store one part of a large file. No reader sees it before `attach_parts`."""
        attachments.put_part(self, trial_id, name, upload, position, content)

    def attach_parts(self, trial_id: str, name: str, upload: str) -> None:
        """Make the parts of an upload the file of that name."""
        attachments.put(self, trial_id, name, upload)

    def open_call(
        self, trial: Trial, lease: int, reserved_usd: float | None, *, scripted: bool = False
    ) -> int:
        """Record a call that is about to be sent, and return its id.

        It is charged its reservation until it is settled, because after a crash it may have been billed.
        A scripted agent's call reaches no provider, so it is charged nothing until then.
        """
        charge = (0.0, "scripted") if scripted else (reserved_usd, "reservation")
        return self._insert(
            "INSERT INTO calls (trial_id, agent, lease, cost_usd, cost_source, reserved_usd, started_at)"
            " VALUES (?, ?, ?, ?, ?, ?, ?)",
            [trial.id, trial.agent, lease, *charge, reserved_usd, time.time()],
        )

    def settle_call(self, call_id: int, receipt: Receipt, *, accepted: bool) -> float | None:
        """Record how a call ended. Returns what it is now charged, or None if its model has no price."""
        cost = 0.0 if receipt.state == "refused" else receipt.cost_usd
        rows = self.query(
            "UPDATE calls SET state = ?, input_tokens = ?, cache_read_tokens = ?, cache_write_tokens = ?,"
            " output_tokens = ?, cost_usd = coalesce(?, cost_usd), cost_source = coalesce(?, cost_source),"
            " reported_cost_usd = ?, accepted = ?, served_model = ?, raw_usage = ?,"
            " seconds = ?, error = ?, refusal = ?"
            " WHERE call_id = ? RETURNING cost_usd",
            [
                receipt.state,
                *(receipt.usage.counts().values() if receipt.usage else [None] * 4),
                cost,
                None if cost is None else receipt.cost_source,
                receipt.reported_cost_usd,
                accepted,
                printable(receipt.served_model) or None,
                None if receipt.raw_usage is None else to_json(receipt.raw_usage),
                receipt.seconds,
                printable(receipt.error) or None,
                receipt.refusal,
                call_id,
            ],
        )
        return None if rows[0][0] is None else float(rows[0][0])

    def abandon_calls(self, trial_id: str) -> None:
        """Leave a trial's calls so far out of its result. They stay in the ledger and in the run's bill."""
        self.query("UPDATE calls SET accepted = 0 WHERE trial_id = ?", [trial_id])

    def overbilling(self) -> dict[str, float]:
        """Return the fact of that name, filled in from the calls, since version 0.1 did not keep it."""
        sql = "SELECT agent, max(cost_usd / reserved_usd) FROM calls WHERE cost_usd > reserved_usd GROUP BY 1"
        shown = {agent: ratio for agent, ratio in self.query(sql) if ratio}
        return shown | {
            agent: max(ratio, shown.get(agent, 1)) for agent, ratio in self.facts.overbilling.items()
        }

    def score(self, trial_id: str, outcome: Outcome) -> TrialRecord:
        """Give a pending trial its result."""
        values = [printable(outcome.stop_reason), outcome.score, to_json(outcome.details)]
        return self._finish(trial_id, "status = 'scored', stop_reason = ?, score = ?, details = ?", values)

    def fail(self, trial_id: str, cause: str, error: str) -> TrialRecord:
        """Mark a pending trial as errored: the harness failed, so it has no score."""
        return self._finish(
            trial_id, "status = 'errored', stop_reason = ?, error = ?", [cause, printable(error)]
        )

    def explain_pending(self, trial_ids: Iterable[str], reason: str) -> None:
        """Record why trials were left pending when the run stopped."""
        self._connection.executemany(
            "UPDATE trials SET stop_reason = ? WHERE trial_id = ? AND status = 'pending'",
            ((reason, trial_id) for trial_id in trial_ids),
        )

    def _finish(self, trial_id: str, changes: str, values: list[Any]) -> TrialRecord:
        sql = f"UPDATE trials SET {changes} WHERE trial_id = ? AND status = 'pending'"
        if self._connection.execute(sql, [*values, trial_id]).rowcount != 1:
            raise RuntimeError(f"trial {trial_id} is not pending, so it cannot take a result")
        return next(self.records("t.trial_id = ?", [trial_id]))

    def _insert(self, sql: str, values: list[Any]) -> int:
        return self._connection.execute(sql, values).lastrowid or 0
