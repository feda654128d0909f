"""The store's file: its tables, its format version, and the queries that writer and readers share."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from markethall.results.errors import InputError
from markethall.results.records import Entry, TrialRecord, Usage
from markethall.results.store.facts import RunFacts
from markethall.results.text import strict_json

FORMAT_VERSION = 1
FILE_NAME = "store.sqlite"

SCHEMA = f"""
BEGIN;
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE trials (
    trial_id TEXT PRIMARY KEY, workload TEXT NOT NULL, kind TEXT NOT NULL, agent TEXT NOT NULL,
    task TEXT NOT NULL, repeat INTEGER NOT NULL, spec TEXT NOT NULL, scoring TEXT NOT NULL,
    auxiliary INTEGER NOT NULL,
    planned INTEGER NOT NULL,  -- 0: superseded by a later sweep; 1: in the sweep; 2: added from outside it
    status TEXT NOT NULL DEFAULT 'pending', stop_reason TEXT, score REAL, error TEXT,
    leases INTEGER NOT NULL DEFAULT 0, details TEXT NOT NULL DEFAULT '{{}}',
    CHECK (status = 'scored' OR score IS NULL)
);
CREATE TABLE leases (
    lease INTEGER PRIMARY KEY, trial_id TEXT NOT NULL, node TEXT NOT NULL, started_at REAL NOT NULL
);
CREATE TABLE calls (
    call_id INTEGER PRIMARY KEY, trial_id TEXT NOT NULL, agent TEXT NOT NULL, lease INTEGER NOT NULL,
    state TEXT NOT NULL DEFAULT 'in_flight',
    input_tokens INTEGER, cache_read_tokens INTEGER, cache_write_tokens INTEGER, output_tokens INTEGER,
    cost_usd REAL, cost_source TEXT NOT NULL DEFAULT 'reservation', reported_cost_usd REAL, reserved_usd REAL,
    accepted INTEGER NOT NULL DEFAULT 0, served_model TEXT, raw_usage TEXT, started_at REAL NOT NULL,
    seconds REAL, error TEXT, refusal TEXT
);
CREATE INDEX calls_of_trial ON calls (trial_id);
CREATE TABLE journal (
    step INTEGER PRIMARY KEY, trial_id TEXT NOT NULL, kind TEXT NOT NULL, data TEXT NOT NULL
);
CREATE INDEX journal_of_trial ON journal (trial_id);
CREATE TABLE attachments (
    trial_id TEXT NOT NULL, name TEXT NOT NULL, content BLOB NOT NULL, PRIMARY KEY (trial_id, name)
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""

_COUNTS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")

_RECORDS = f"""
SELECT t.trial_id, workload, kind, t.agent, task, repeat, spec, status, auxiliary, stop_reason, score,
    details, t.error, leases, scoring, count(call_id), total(cost_usd), total(call_id AND cost_usd IS NULL),
    total(cost_usd * accepted), total(accepted AND cost_source = 'reservation'),
    total(accepted AND input_tokens IS NULL),
    {", ".join(f"total({count})" for count in _COUNTS)},
    {", ".join(f"total({count} * accepted)" for count in _COUNTS)}
FROM trials t LEFT JOIN calls c ON c.trial_id = t.trial_id AND state != 'refused'
WHERE {{where}} GROUP BY t.rowid ORDER BY t.rowid
"""


def to_json(value: Any) -> str:
    """ASCII only, so that even a lone surrogate from a model is stored."""
    return json.dumps(value, separators=(",", ":"), default=_plain)


def _plain(value: Any) -> Any:
    plain = strict_json(value)
    if plain is value:
        raise TypeError(f"a {type(value).__name__} is not JSON data")
    return plain


def format_version(connection: sqlite3.Connection, folder: Path) -> int:
    """0 for an empty file. Raises InputError for a file that this program cannot read."""
    try:
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    except sqlite3.DatabaseError as error:
        raise InputError(f"{folder / FILE_NAME} cannot be read as a run's store: {error}") from None
    if version > FORMAT_VERSION:
        raise InputError(
            f"{folder} is in run format {version}, and this markethall reads formats up to "
            f"{FORMAT_VERSION}; upgrade markethall"
        )
    return version


class Database:
    def __init__(self, connection: sqlite3.Connection, folder: Path) -> None:
        self._connection = connection
        self.folder = folder

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        return self._connection.execute(sql, values).fetchall()

    @property
    def facts(self) -> RunFacts:
        """What is known of the run as a whole."""
        return RunFacts(self)

    def set_fact(self, name: str, value: Any) -> None:
        self.query("INSERT OR REPLACE INTO facts VALUES (?, ?)", [name, to_json(value)])

    def fact(self, name: str, default: Any = None) -> Any:
        """One fact as plain JSON. `facts` gives the same values with their types."""
        rows = self.query("SELECT value FROM facts WHERE name = ?", [name])
        return json.loads(rows[0][0]) if rows else default

    def records(self, where: str = "1", values: Sequence[Any] = ()) -> Iterator[TrialRecord]:
        return map(_record, self._connection.execute(_RECORDS.format(where=where), values))

    def journal(self, trial_id: str) -> list[Entry]:
        rows = self.query("SELECT kind, data FROM journal WHERE trial_id = ? ORDER BY step", [trial_id])
        return [Entry(kind, json.loads(data)) for kind, data in rows]

    def attachment(self, trial_id: str, name: str) -> bytes | None:
        rows = self.query("SELECT content FROM attachments WHERE trial_id = ? AND name = ?", [trial_id, name])
        return rows[0][0] if rows else None

    def has_pending_trials(self) -> bool:
        """Whether the plan holds work that is not done, counting trials that are not yet proposed."""
        pending = "SELECT 1 FROM trials WHERE planned AND status = 'pending' LIMIT 1"
        return bool(self.facts.upcoming or self.query(pending))

    def scored_trial_ids(self, agent: str) -> set[str]:
        """The ids of an agent's scored trials, superseded ones included."""
        rows = self.query("SELECT trial_id FROM trials WHERE agent = ? AND status = 'scored'", [agent])
        return {trial_id for (trial_id,) in rows}

    def last_lease(self) -> int:
        """The highest lease number given so far, or 0."""
        return int(self.query("SELECT coalesce(max(lease), 0) FROM leases")[0][0])

    def served_models(self, *, accepted_only: bool = False) -> dict[str, set[str]]:
        """For each agent, the model versions that its endpoint said had answered."""
        sql = "SELECT DISTINCT agent, served_model FROM calls WHERE served_model != ''"
        served: dict[str, set[str]] = {}
        for agent, model in self.query(f"{sql} AND accepted" if accepted_only else sql):
            served.setdefault(agent, set()).add(model)
        return served

    def call_outcomes(self) -> dict[str, Counter[str]]:
        """For each agent, its calls counted by how they ended: answered, cut_off or the kind of refusal."""
        sql = "SELECT agent, coalesce(refusal, state), count(*) FROM calls GROUP BY 1, 2"
        outcomes: dict[str, Counter[str]] = {}
        for agent, outcome, count in self.query(sql):
            outcomes.setdefault(agent, Counter())[outcome] = count
        return outcomes

    def close(self) -> None:
        self._connection.close()


def _record(row: Any) -> TrialRecord:
    trial_id, workload, kind, agent, task, repeat, spec, status, auxiliary, stop_reason, score = row[:11]
    details, error, leases, scoring, calls, cost, unpriced, scored_cost, uncosted, uncounted = row[11:21]
    return TrialRecord(
        trial_id=trial_id,
        workload=workload,
        kind=kind,
        agent=agent,
        task=task,
        repeat=repeat,
        spec=json.loads(spec),
        status=status,
        auxiliary=bool(auxiliary),
        stop_reason=stop_reason,
        score=score,
        details=json.loads(details),
        error=error,
        calls=calls,
        usage=Usage(*map(int, row[21:25])),
        cost_usd=None if unpriced else cost,
        scored_usage=None if uncounted else Usage(*map(int, row[25:29])),
        scored_cost_usd=None if uncosted else scored_cost,
        leases=leases,
        scoring=scoring,
    )
