"""How much of the plan has a result, and how far the rest could move each pass rate."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from markethall.results.records import TrialRecord
from markethall.results.summary import Cell, Column, Estimate, Summary, Table
from markethall.results.text import marked_scripted
from markethall.workloads.market.panel.from_run import ATTEMPT, FORECAST, IMPORTED
from markethall.workloads.market.panel.unscored import Attempts
from markethall.workloads.models.spec import Agent

ERROR_POLICY = (
    "An attempt that errored or is pending has no score, and enters no mean. The bounds are the pass rates "
    "if all such attempts failed, and if all passed. A forecast that could not be read is counted as failed: "
    "it makes no bid, and is scored at the agent's pass rate."
)


def coverage(
    records: Sequence[TrialRecord], agents: Mapping[str, Agent], planned: Mapping[tuple[str, str], int]
) -> Summary:
    """`planned` is by agent and kind, and includes trials not yet proposed."""
    grouped: dict[tuple[str, str], list[TrialRecord]] = {key: [] for key in planned}
    for record in records:
        grouped.get((record.agent, ATTEMPT if record.kind == IMPORTED else record.kind), []).append(record)
    data = {
        name: {
            "scripted": agent.scripted,
            "attempts": _attempts(grouped[name, ATTEMPT], planned[name, ATTEMPT]),
            "forecasts": _forecasts(grouped[name, FORECAST], planned[name, FORECAST]),
        }
        for name, agent in agents.items()
    }
    columns = [
        *map(Column, ("Agent", "Attempts scored", "Errored", "Pending", "Passed")),
        Column("Pass rate [bounds]", ".0%"),
        *map(Column, ("Forecasts read", "Failed")),
    ]
    rows = [_row(name, figures) for name, figures in data.items()]
    table = Table("Coverage", columns, rows, ERROR_POLICY, key="coverage")
    return Summary([table], {"coverage": data, "error_policy": ERROR_POLICY}, list(flag_notes(records)))


def _counts(records: Sequence[TrialRecord], planned: int) -> dict[str, Any]:
    statuses = Counter(record.status for record in records)
    return {
        "planned": planned,
        "scored": statuses["scored"],
        "errored": statuses["errored"],
        "pending": planned - statuses["scored"] - statuses["errored"],
        "stop_reasons": dict(Counter(r.stop_reason for r in records if r.status == "scored")),
    }


def _attempts(records: Sequence[TrialRecord], planned: int) -> dict[str, Any]:
    counts, passed = _counts(records, planned), sum(record.score == 1 for record in records)
    attempts = Attempts(planned, counts["scored"], passed)
    return counts | {
        "passed": passed,
        "pass_rate": attempts.pass_rate("exclude"),
        "bounds": list(attempts.bounds) if planned else None,
    }


def _forecasts(records: Sequence[TrialRecord], planned: int) -> dict[str, Any]:
    failed = sum(record.status == "scored" and record.score is None for record in records)
    return _counts(records, planned) | {"failed": failed}


def _row(name: str, figures: Mapping[str, Any]) -> list[Cell]:
    attempts, forecasts = figures["attempts"], figures["forecasts"]
    whole = attempts["scored"] == attempts["planned"]
    return [
        marked_scripted(name) if figures["scripted"] else name,
        f"{attempts['scored']} of {attempts['planned']}",
        attempts["errored"],
        attempts["pending"],
        attempts["passed"],
        attempts["pass_rate"] if whole else Estimate(attempts["pass_rate"], *attempts["bounds"]),
        f"{forecasts['scored'] - forecasts['failed']} of {forecasts['planned']}",
        forecasts["failed"],
    ]


def flag_notes(records: Iterable[TrialRecord]) -> Iterable[str]:
    """What the agent loop noticed about an endpoint that makes a result doubtful."""
    meanings = {
        "input_truncated": "its endpoint seems to have dropped input; set the agent's context_window",
        "usage_missing": "its endpoint reported no usage, so their cost is unknown",
    }
    flagged = Counter(
        (r.agent, flag) for r in records for flag in r.details.get("flags", ()) if flag in meanings
    )
    return [
        f"{agent}, in {count} trials: {meanings[flag]}." for (agent, flag), count in sorted(flagged.items())
    ]
