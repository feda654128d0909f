"""A run's model calls over time, for those who watch its health."""

from typing import NamedTuple

from markethall.results.store.database import Database

_RECENT_CALLS = 50_000
"""No more are read, so that a long run is as quick to ask as a short one."""


class Period(NamedTuple):
    """The calls that began in one period of time. Those still in flight are in no figure."""

    start: float
    cost_usd: float
    answered: int
    failed: int


class RecentCalls(NamedTuple):
    """How one agent's latest calls ended. Throttled calls and those in flight are not counted."""

    agent: str
    calls: int
    failed: int
    last_error: str | None


def call_span(run: Database) -> tuple[float, float] | None:
    """When the first and the last call began, or None if there has been no call."""
    sql = "SELECT started_at FROM calls ORDER BY call_id {} LIMIT 1"
    first, last = run.query(f"SELECT ({sql.format('ASC')}), ({sql.format('DESC')})")[0]
    return None if first is None else (first, last)


def calls_by_period(run: Database, seconds: int) -> list[Period]:
    """The periods of this length in which a call began, in order."""
    rows = run.query(
        "SELECT CAST(started_at / ?1 AS INTEGER) * ?1, total(cost_usd) FILTER (WHERE state != 'in_flight'),"
        " sum(state = 'answered'), sum(state IN ('refused', 'cut_off')) FROM calls GROUP BY 1 ORDER BY 1",
        [seconds],
    )
    return [Period(*row) for row in rows]


def recent_calls(run: Database, since: float) -> list[RecentCalls]:
    """For each agent, the calls that began at `since` or later."""
    rows = run.query(
        "SELECT agent, ended, failed, (SELECT error FROM calls WHERE call_id = last_failed) FROM ("
        " SELECT agent, count(*) AS ended, sum(state != 'answered') AS failed,"
        " max(call_id) FILTER (WHERE state != 'answered') AS last_failed FROM calls"
        " WHERE call_id > (SELECT max(call_id) FROM calls) - ? AND started_at >= ?"
        " AND state != 'in_flight' AND refusal IS NOT 'throttled' GROUP BY 1)",
        [_RECENT_CALLS, since],
    )
    return [RecentCalls(*row) for row in rows]
