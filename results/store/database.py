"""The queries that the writer and the readers of a store share."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import fields
from enum import IntEnum
from pathlib import Path
from typing import Any, Self

from markethall.results.records import Entry, TrialRecord, Usage
from markethall.results.store import attachments
from markethall.results.store.facts import RunFacts
from markethall.results.store.opening import DamageError, damage
from markethall.results.text import strict_json

StoreError = sqlite3.Error
"""What a query raises when the file cannot be read or written."""

TOKEN_COLUMNS = tuple(field.name for field in fields(Usage))


class Membership(IntEnum):
    """How a trial belongs to the run. It is stored in the `planned` column, which is false only for 0."""

    SUPERSEDED = 0
    """An earlier version of the sweep planned it, and the current one does not."""
    IN_SWEEP = 1
    OUTSIDE_SWEEP = 2
    """It was added to the run from outside the sweep, as a served episode is."""


_RECORDS = f"""
SELECT t.*, count(call_id) AS calls,
    total(cost_usd) AS cost_usd,
    total(cost_usd) FILTER (WHERE accepted) AS scored_cost_usd,
    count(call_id) FILTER (WHERE cost_usd IS NULL) AS unpriced_calls,
    count(call_id) FILTER (WHERE accepted AND cost_source = 'reservation') AS scored_calls_without_cost,
    count(call_id) FILTER (WHERE accepted AND input_tokens IS NULL) AS scored_calls_without_usage,
    {", ".join(f"total({name}) AS {name}" for name in TOKEN_COLUMNS)},
    {", ".join(f"total({name}) FILTER (WHERE accepted) AS scored_{name}" for name in TOKEN_COLUMNS)}
FROM trials t LEFT JOIN calls c ON c.trial_id = t.trial_id AND state != 'refused'
WHERE {{where}} GROUP BY t.rowid ORDER BY t.rowid
"""


def to_json(value: Any) -> str:
    """Encode a value for the store. The text is ASCII, so even a lone surrogate from a model is kept."""
    return json.dumps(value, separators=(",", ":"), default=_plain)


def _plain(value: Any) -> Any:
    plain = strict_json(value)
    if plain is value:
        raise TypeError(f"a {type(value).__name__} is not JSON data")
    return plain


def _decoded(text: str, what: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise DamageError(
            f"{what} is damaged in the store ({error})", "`markethall verify` lists all damage"
        ) from None


class Database:
    """An open store: the base of `Store`, which writes a run, and of `Run`, which only reads one."""

    def __init__(self, connection: sqlite3.Connection, folder: Path) -> None:
        self._connection = connection
        self.folder = folder

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.close()
        if explained := damage(error, self.folder):
            raise explained from None

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        """Run one SQL statement and return its rows. Only the store's own modules write SQL."""
        try:
            return self._connection.execute(sql, values).fetchall()
        except sqlite3.DatabaseError as error:
            raise damage(error, self.folder) or error from None

    def rows(self, source: str, values: Sequence[Any] = ()) -> Iterator[dict[str, Any]]:
        """Every column of a table's rows by name, oldest first. `source` is the table, with any WHERE."""
        cursor = self._connection.execute(f"SELECT * FROM {source} ORDER BY rowid", values)
        cursor.row_factory = sqlite3.Row
        return map(dict, cursor)

    @property
    def facts(self) -> RunFacts:
        """What is known of the run as a whole."""
        return RunFacts(self)

    def set_fact(self, name: str, value: Any) -> None:
        """Store one fact as JSON. This is what assigning to a field of `facts` does."""
        self.query("INSERT OR REPLACE INTO facts VALUES (?, ?)", [name, to_json(value)])

    def fact(self, name: str, default: Any = None) -> Any:
        """One fact as plain JSON. `facts` gives the same values with their types."""
        rows = self.query("SELECT value FROM facts WHERE name = ?", [name])
        return _decoded(rows[0][0], f"the run's {name}") if rows else default

    def records(self, where: str = "1", values: Sequence[Any] = ()) -> Iterator[TrialRecord]:
        """Every stored trial with the totals of its calls, superseded ones included, oldest first."""
        cursor = self._connection.execute(_RECORDS.format(where=where), values)
        cursor.row_factory = sqlite3.Row
        return map(_record, cursor)

    def journal(self, trial_id: str) -> list[Entry]:
        """A trial's journal, in the order that it was written. Raises InputError if an entry is damaged."""
        rows = self.query("SELECT kind, data FROM journal WHERE trial_id = ? ORDER BY step", [trial_id])
        what = f"an entry in the journal of trial {trial_id}"
        return [Entry(kind, _decoded(data, what)) for kind, data in rows]

    def attachment(self, trial_id: str, name: str) -> bytes | None:
        """A file that a trial stored, or None if it has none of that name."""
        return attachments.content(self, trial_id, name)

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
        """Close the file. What was not committed is dropped."""
        self._connection.close()


def _record(row: sqlite3.Row) -> TrialRecord:
    def usage(prefix: str) -> Usage:
        return Usage(*(int(row[prefix + name]) for name in TOKEN_COLUMNS))

    which_trial = ("trial_id", "workload", "kind", "agent", "task", "repeat", "scoring")
    what_happened = ("status", "stop_reason", "score", "error", "calls", "leases")
    return TrialRecord(
        **{name: row[name] for name in (*which_trial, *what_happened)},
        spec=_decoded(row["spec"], f"trial {row['trial_id']}"),
        details=_decoded(row["details"], f"trial {row['trial_id']}"),
        auxiliary=bool(row["auxiliary"]),
        usage=usage(""),
        cost_usd=None if row["unpriced_calls"] else row["cost_usd"],
        scored_usage=None if row["scored_calls_without_usage"] else usage("scored_"),
        scored_cost_usd=None if row["scored_calls_without_cost"] else row["scored_cost_usd"],
    )
