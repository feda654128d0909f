"""A run's status, as tables and sentences."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import timedelta

from markethall.dashboards.drawing.coverage import spend_caveats
from markethall.dashboards.drawing.pages import usd
from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.drawing.words import counted, in_brief, listing
from markethall.dashboards.scoreboard.board import warning_sentences
from markethall.results.health import Health, Tally
from markethall.results.store.run import Run
from markethall.results.store.status import ErrorGroup, RunStatus
from markethall.results.summary import Caution, Cell, Column, Summary, Table

_STATES = {
    "live": "The run is live",
    "finished": "The run has finished",
    "stopped": "The run stopped with work left (the same `run` command resumes it)",
    "crashed": "The run crashed (the same `run` command resumes it)",
}
_LONGEST_MESSAGE = 600


def describe(run: Run, status: RunStatus, warnings: Sequence[Caution]) -> Summary:
    """Return what `markethall status` prints."""
    notes = [progress_sentence(status), spend_sentence(status), *_notes(status, warnings)]
    if status.errors:
        notes += ["", "Errors by cause. An errored trial has no score, and running again tries it again."]
        notes += [f"- {error_sentence(group)} (trial {group.example})" for group in status.errors]
    if warnings:
        notes += ["", *(f"Warning: {text}" for text in warning_sentences(warnings, Roster.of(run)))]
    data = {**asdict(status), "warnings": [asdict(warning) for warning in warnings]}
    return Summary([_coverage(status, _agent_caps(run, status), warnings)], data, notes)


def progress_sentence(status: RunStatus) -> str:
    return (
        f"{_STATES[status.state]}: {status.scored:,} of {status.planned:,} trials scored, "
        f"{status.errored:,} errored, {status.pending:,} pending."
    )


def spend_sentence(status: RunStatus) -> str:
    if status.budget_usd is None:
        return f"It has spent {usd(status.cost_usd)}, and has no cap."
    return f"It has spent {usd(status.cost_usd)} of its cap of {usd(status.budget_usd)}."


def other_warnings(health: Health, shown: Sequence[Caution]) -> list[str]:
    """Return the coordinator's warnings, but for those that the stored records give too."""
    said = [f"{caution.agent}: {caution.text}" for caution in shown]
    return [warning for warning in health.warnings if not any(one.startswith(warning) for one in said)]


def error_sentence(group: ErrorGroup, longest: int = _LONGEST_MESSAGE) -> str:
    whose = f" of {listing(group.agents, 3)}" if group.agents else ""
    message = in_brief(group.message, longest)
    return f"{counted(group.trials, 'trial')}{whose} errored ({group.cause}): {message}"


def _agent_caps(run: Run, status: RunStatus) -> dict[str, float]:
    caps = {name: agent.get("usd") for name, agent in run.agents.items()}
    if health := status.last_health:
        caps |= {name: agent.budget_usd for name, agent in health.agents.items() if agent.budget_usd}
    return {name: cap for name, cap in caps.items() if cap is not None}


def _coverage(status: RunStatus, caps: Mapping[str, float], warnings: Sequence[Caution]) -> Table:
    counts = ("Planned", "Scored", "Errored", "Pending", "Calls", "Tokens in", "Tokens out")
    columns = [Column("Agent"), *(Column(title, ",") for title in counts)]
    columns += [Column("Spent", "$,.4f"), Column("Cap", "$,.2f")]
    rows = [_row(name, tally, caps.get(name)) for name, tally in status.agents.items()]
    rows.append(_row("all", status, status.budget_usd))
    if any(warning.agent and warning.label for warning in warnings):
        columns.append(Column("Warnings"))
        for row in rows:
            labels = dict.fromkeys(one.label for one in warnings if one.agent == row[0] and one.label)
            row.append(", ".join(labels))
    return Table("Coverage and spend", columns, rows)


def _row(name: str, tally: Tally, cap: float | None) -> list[Cell]:
    tokens_in = tally.input_tokens + tally.cache_read_tokens + tally.cache_write_tokens
    spent = None if tally.unpriced_calls and not tally.cost_usd else float(tally.cost_usd)
    counts = [tally.planned, tally.scored, tally.errored, tally.pending, tally.calls]
    return [name, *counts, tokens_in, tally.output_tokens, spent, cap]


def _notes(status: RunStatus, warnings: Sequence[Caution]) -> list[str]:
    notes = spend_caveats(status)
    health = status.last_health
    if status.state == "live" and health:
        notes += [_live_note(health), f"Metrics: {status.metrics_url}"]
    if status.state == "crashed":
        notes.append(
            "Its Parquet files and report may be out of date; `markethall export` writes current tables."
        )
    if health:
        notes += [f"{name} is paused: {why}" for name, why in health.paused.items()]
        notes += [f"Warning: {warning}" for warning in other_warnings(health, warnings)]
    if status.superseded:
        notes.append(
            f"{status.superseded:,} results of earlier versions of the sweep are in superseded.parquet."
        )
    return notes


def _live_note(health: Health) -> str:
    workers = sum(node.workers for node in health.nodes)
    left, checks = health.seconds_left, health.auxiliary_pending
    return (
        f"Running: {counted(health.running, 'trial')} on {counted(workers, 'worker')} "
        f"of {counted(len(health.nodes), 'node')}"
        f"{f', with {checks:,} preflights, task proofs or yardsticks to go' if checks else ''}; "
        f"the last progress was {time.time() - health.progressed_at:,.0f} s ago"
        + (f", and about {timedelta(seconds=round(left))} is left." if left else ".")
    )
