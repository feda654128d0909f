"""A run's status, as tables and sentences."""

import time
from dataclasses import asdict
from datetime import timedelta

from markethall.dashboards.drawing.coverage import spend_caveats
from markethall.results.health import Health, Tally
from markethall.results.store.status import RunStatus
from markethall.results.summary import Cell, Column, Summary, Table

_STATES = {
    "live": "The run is live",
    "finished": "The run has finished",
    "stopped": "The run stopped with work left (the same `run` command resumes it)",
    "crashed": "The run crashed (the same `run` command resumes it)",
}


def describe(status: RunStatus) -> Summary:
    counts = [Column(title, ",") for title in ("Planned", "Scored", "Errored", "Pending", "Calls")]
    spend = [Column("Tokens in", ","), Column("Tokens out", ","), Column("Spent", "$,.4f")]
    rows = [_row(name, tally) for name, tally in status.agents.items()]
    tables = [Table("Coverage and spend", [Column("Agent"), *counts, *spend], [*rows, _row("all", status)])]
    if status.errors:
        columns = [Column("Trials", ","), Column("Cause"), Column("Example"), Column("Message")]
        errors = [(group.trials, group.cause, group.example, group.message[:300]) for group in status.errors]
        note = "An errored trial has no score and enters no figure. Running again tries it again."
        tables.append(Table("Errors by cause", columns, errors, note))
    return Summary(tables, asdict(status), _notes(status))


def _row(name: str, tally: Tally) -> list[Cell]:
    tokens_in = tally.input_tokens + tally.cache_read_tokens + tally.cache_write_tokens
    spent = None if tally.unpriced_calls and not tally.cost_usd else float(tally.cost_usd)
    counts = [tally.planned, tally.scored, tally.errored, tally.pending, tally.calls]
    return [name, *counts, tokens_in, tally.output_tokens, spent]


def _notes(status: RunStatus) -> list[str]:
    notes = [
        f"{_STATES[status.state]}: {status.scored:,} of {status.planned:,} trials scored, "
        f"{status.errored:,} errored, {status.pending:,} pending."
    ]
    health = status.last_health
    if status.state == "live" and health:
        notes += [_live_note(health), f"Metrics: {status.metrics_url}"]
    if status.state == "crashed":
        notes.append(
            "Its Parquet files and report may be out of date; `markethall export` writes current tables."
        )
    if health:
        notes += [f"{name} is paused: {why}" for name, why in health.paused.items()]
        notes += [f"Warning: {warning}" for warning in health.warnings]
    notes += spend_caveats(status)
    if status.superseded:
        notes.append(
            f"{status.superseded:,} results of earlier versions of the sweep are in superseded.parquet."
        )
    return notes


def _live_note(health: Health) -> str:
    workers = sum(node.workers for node in health.nodes)
    left, checks = health.seconds_left, health.auxiliary_pending
    return (
        f"Running: {_count(health.running, 'trial')} on {_count(workers, 'worker')} "
        f"of {_count(len(health.nodes), 'node')}"
        f"{f', with {checks:,} preflights and task proofs under way or to come' if checks else ''}; "
        f"the last progress was {time.time() - health.progressed_at:,.0f} s ago"
        + (f", and about {timedelta(seconds=round(left))} is left." if left else ".")
    )


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
