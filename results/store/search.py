"""Find a run's trials by filter, sorted and paged by the store, so that a large run lists quickly."""

import json
from dataclasses import dataclass
from typing import Any

from markethall.results.health import read_health
from markethall.results.records import TrialRecord
from markethall.results.store.database import TOKEN_COLUMNS, Database
from markethall.results.store.lock import is_locked

STATES = ("scored", "errored", "running", "pending")
"""Running trials are among the pending."""
SCOPES = {"": "planned AND NOT auxiliary", "all": "planned", "superseded": "NOT planned AND leases"}

_OF_CALLS = "(SELECT {} FROM calls c WHERE c.trial_id = t.trial_id AND state != 'refused')"
SORTS = {
    **{column: column for column in ("agent", "task", "kind", "status", "stop_reason", "score")},
    "calls": _OF_CALLS.format("count(*)"),
    "tokens": _OF_CALLS.format(f"total({' + '.join(TOKEN_COLUMNS)})"),
    "cost": _OF_CALLS.format("CASE WHEN count(*) = count(cost_usd) THEN total(cost_usd) END"),
}

_EXACT = ("agent", "workload", "kind", "stop_reason")
_LEASED_SINCE = "t.trial_id IN (SELECT trial_id FROM leases WHERE started_at >= ?)"
_AMONG = "IN (SELECT value FROM json_each(?))"
_TEXT = "trial_id || ' ' || agent || ' ' || task || ' ' || coalesce(error, '')"


@dataclass(frozen=True, kw_only=True)
class TrialFilter:
    """Which trials to list. An empty field matches every trial."""

    scope: str = ""
    """The measurements of the current plan; `all` adds auxiliary trials; `superseded` gives older ones."""
    status: str = ""
    agent: str = ""
    workload: str = ""
    kind: str = ""
    stop_reason: str = ""
    text: str = ""
    """Text to look for in a trial's id, agent, task and error, in either case."""


def count_trials(run: Database, wanted: TrialFilter) -> int:
    """The number of trials that match."""
    where, values = _conditions(run, wanted)
    return int(run.query(f"SELECT count(*) FROM trials t WHERE {where}", values)[0][0])


def find_trials(run: Database, wanted: TrialFilter, sort: str, start: int, count: int) -> list[TrialRecord]:
    """One page of the trials that match. `sort` is empty or a key of `SORTS`; a leading `-` reverses it."""
    where, values = _conditions(run, wanted)
    direction = "DESC" if sort.startswith("-") else "ASC"
    order = f"{SORTS[sort.removeprefix('-')]} {direction} NULLS LAST, rowid" if sort else "rowid"
    sql = f"SELECT trial_id FROM trials t WHERE {where} ORDER BY {order} LIMIT ? OFFSET ?"
    ids = [trial_id for (trial_id,) in run.query(sql, [*values, count, start])]
    found = {record.trial_id: record for record in run.records(f"t.trial_id {_AMONG}", [json.dumps(ids)])}
    return [found[trial_id] for trial_id in ids]


def filter_choices(run: Database, most: int) -> dict[str, list[str]]:
    """For each field of `TrialFilter` that must match exactly, the first `most` values that occur."""
    sql = "SELECT DISTINCT {0} FROM trials WHERE {0} IS NOT NULL ORDER BY 1 LIMIT ?"
    return {column: [value for (value,) in run.query(sql.format(column), [most])] for column in _EXACT}


def running_among(run: Database, ids: list[str]) -> set[str]:
    """Those of these trials that a worker is running now."""
    running, values = _running(run)
    sql = f"SELECT trial_id FROM trials t WHERE trial_id {_AMONG} AND {running}"
    return {trial_id for (trial_id,) in run.query(sql, [json.dumps(ids), *values])}


def _conditions(run: Database, wanted: TrialFilter) -> tuple[str, list[Any]]:
    """A filter as SQL and its values. What a user typed is only ever a value."""
    terms: list[tuple[str, list[Any]]] = [(SCOPES[wanted.scope], [])]
    terms += [(f"{column} = ?", [getattr(wanted, column)]) for column in _EXACT if getattr(wanted, column)]
    if wanted.status:
        terms.append(_running(run) if wanted.status == "running" else ("status = ?", [wanted.status]))
    if wanted.text:
        terms.append((f"instr(lower({_TEXT}), lower(?))", [wanted.text]))
    return " AND ".join(sql for sql, _ in terms), [value for _, values in terms for value in values]


def _running(run: Database) -> tuple[str, list[Any]]:
    """The condition that a trial is running: it is pending, and was leased since the run last started.

    If the latest health report says that its agent runs nothing, it must have been leased since then.
    """
    starts, health = run.facts.starts, read_health(run.facts.health)
    started_at = starts[-1]["at"] if starts and is_locked(run.folder) else None
    idle_agents = [name for name, agent in health.agents.items() if not agent.running] if health else []
    pending = "status = 'pending' AND stop_reason IS NULL"
    sql = f"{pending} AND {_LEASED_SINCE} AND (t.agent NOT {_AMONG} OR {_LEASED_SINCE})"
    return sql, [started_at, json.dumps(idle_agents), health and health.at]
