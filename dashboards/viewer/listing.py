"""The list of trials: filtered, sorted and paged by the store."""

import json
from typing import Any

from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.viewer.navigation import Pager, Query, View, choice_in
from markethall.results.records import TrialRecord
from markethall.results.store.lock import is_locked
from markethall.results.store.run import Run
from markethall.results.summary import Column

PAGE_SIZE = 50
STATES = ("scored", "errored", "running", "pending")
"""Running trials are among the pending."""

_FILTERS = {"agent": "agent", "workload": "section", "kind": "kind", "stop_reason": "stop reason"}
_SCOPES = {"": "planned AND NOT auxiliary", "all": "planned", "superseded": "NOT planned AND leases"}
_OF_CALLS = "(SELECT {} FROM calls c WHERE c.trial_id = t.trial_id AND state != 'refused')"
_SORTS = {
    "agent": "agent",
    "task": "task",
    "kind": "kind",
    "status": "status",
    "stop_reason": "stop_reason",
    "score": "score",
    "calls": _OF_CALLS.format("count(*)"),
    "tokens": _OF_CALLS.format(
        "total(input_tokens + cache_read_tokens + cache_write_tokens + output_tokens)"
    ),
    "cost": _OF_CALLS.format("CASE WHEN count(*) = count(cost_usd) THEN total(cost_usd) END"),
}
_RUNNING = (
    "status = 'pending' AND stop_reason IS NULL AND t.trial_id IN (SELECT trial_id FROM leases WHERE "
    "started_at >= ?) AND (t.agent NOT IN (SELECT value FROM json_each(?)) OR t.trial_id IN "
    "(SELECT trial_id FROM leases WHERE started_at >= ?))"
)
_MOST_CHOICES = 200


def listing_view(run: Run, query: Query) -> View:
    where, values = _conditions(run, query)
    sort = choice_in(query, "sort", [*_SORTS, *(f"-{key}" for key in _SORTS)])
    order = f"{_SORTS[sort.lstrip('-')]} {'DESC' if sort[0] == '-' else 'ASC'} NULLS LAST, " if sort else ""
    pager = Pager.of(
        query, run.query(f"SELECT count(*) FROM trials t WHERE {where}", values)[0][0], PAGE_SIZE
    )
    sql = f"SELECT trial_id FROM trials t WHERE {where} ORDER BY {order}rowid LIMIT ? OFFSET ?"
    ids = [trial_id for (trial_id,) in run.query(sql, [*values, pager.size, pager.start])]
    found = {record.trial_id: record for record in run.records(f"t.trial_id IN ({_slots(ids)})", ids)}
    choices = "SELECT DISTINCT {0} FROM trials WHERE {0} IS NOT NULL ORDER BY 1 LIMIT ?"
    shown = {
        "records": [found[trial_id] for trial_id in ids],
        "running": running_among(run, ids),
        "pager": pager,
        "roster": Roster.of(run),
        "filters": [
            (key, words, [value for (value,) in run.query(choices.format(key), [_MOST_CHOICES])])
            for key, words in _FILTERS.items()
        ],
        "states": STATES,
        "score_text": score_text,
    }
    return View("trials.html", "Trials", shown)


def _slots(values: list[str]) -> str:
    return ", ".join("?" * len(values))


def _conditions(run: Run, query: Query) -> tuple[str, list[Any]]:
    """What the reader typed goes in as values only."""
    terms = [_SCOPES[choice_in(query, "scope", [scope for scope in _SCOPES if scope])]]
    values: list[Any] = []
    if (state := choice_in(query, "status", STATES)) == "running":
        terms.append(_RUNNING)
        values += _running_values(run)
    for key in [*_FILTERS, *["status"] * (state != "running")]:
        if query.get(key):
            terms.append(f"{key} = ?")
            values.append(query[key])
    if words := query.get("q", "").strip():
        terms.append(
            "instr(lower(trial_id || ' ' || agent || ' ' || task || ' ' || coalesce(error, '')), lower(?))"
        )
        values.append(words)
    return " AND ".join(terms), values


def _running_values(run: Run) -> list[Any]:
    """Leases from before the last start are void. So are an agent's, once it is reported to run nothing."""
    starts, health = run.fact("starts"), run.fact("health", {})
    since = starts[-1]["at"] if starts and is_locked(run.folder) else None
    resting = [name for name, agent in health.get("agents", {}).items() if not agent["running"]]
    return [since, json.dumps(resting), health.get("at")]


def running_among(run: Run, ids: list[str]) -> set[str]:
    sql = f"SELECT trial_id FROM trials t WHERE trial_id IN ({_slots(ids)}) AND {_RUNNING}"
    return {trial_id for (trial_id,) in run.query(sql, [*ids, *_running_values(run)])}


def score_text(record: TrialRecord) -> str:
    if record.score is None:
        return "-"
    if "world" in record.spec and "seed" in record.spec:
        return Column("", "$,.0f").text(record.score)
    if record.kind == "attempt" and record.score in (0, 1):
        return "passed" if record.score else "failed"
    return f"p = {record.score:g}" if record.kind == "forecast" else f"{record.score:,.10g}"
