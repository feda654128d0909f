"""What a run's trials and calls show of its agents' endpoints."""

from markethall.results.store.database import Database

_RECENT_CALLS = 50_000
"""No more are read, so that a long run is as quick to ask as a short one."""


def flag_counts(run: Database) -> dict[tuple[str, str], int]:
    """For each agent and flag, count the trials of the plan that have the flag in their details."""
    rows = run.query(
        "SELECT agent, flag.value, count(*) FROM trials, json_each(details, '$.flags') AS flag"
        " WHERE planned AND NOT auxiliary AND instr(details, '\"flags\"') GROUP BY 1, 2"
    )
    return {(agent, flag): count for agent, flag, count in rows}


def preflight_flags(run: Database) -> set[tuple[str, str]]:
    """Return each agent with each flag of its latest preflights, which an earlier start may have passed."""
    rows = run.query(
        "SELECT agent, flag.value FROM trials, json_each(details, '$.flags') AS flag WHERE trials.rowid IN"
        " (SELECT max(rowid) FROM trials WHERE kind = 'preflight' AND status = 'scored' GROUP BY agent, task)"
    )
    return {(agent, flag) for agent, flag in rows}


def agents_without_cache_hits(run: Database, least_tokens: int) -> set[str]:
    """Return the paid agents that sent a long prompt twice in a trial, and never read from a cache."""
    rows = run.query(
        "SELECT agent FROM (SELECT agent, total(cache_read_tokens) AS read,"
        " sum(input_tokens + cache_write_tokens >= ?) AS long FROM calls"
        " WHERE call_id > (SELECT max(call_id) FROM calls) - ? AND cost_usd > 0 AND cost_source != 'scripted'"
        " GROUP BY agent, trial_id) GROUP BY agent HAVING total(read) = 0 AND max(long) > 1",
        [least_tokens, _RECENT_CALLS],
    )
    return {agent for (agent,) in rows}
