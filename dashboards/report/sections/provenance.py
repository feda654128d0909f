"""Tables that say how much was measured, and with what."""

import json
from collections.abc import Sequence

from markethall.dashboards.drawing.roster import Roster
from markethall.results.store.run import Run
from markethall.results.store.status import RunStatus
from markethall.results.summary import Cell, Column, Table
from markethall.workloads.market.panel.rows import PanelRow

_LONGEST_VALUE = 300


def run_coverage(status: RunStatus, roster: Roster) -> list[Table]:
    counts = [Column(title, ",") for title in ("Planned", "Scored", "Errored", "Pending", "Calls")]
    rows: list[list[Cell]] = [
        [
            roster.label(name),
            *(one.planned, one.scored, one.errored, one.pending, one.calls),
            None if one.unpriced_calls else float(one.cost_usd),
        ]
        for name, one in status.agents.items()
    ]
    tables = [Table("Trials by agent", [Column("Agent"), *counts, Column("Spent", "$,.2f")], rows)]
    if status.errors:
        errors = [(one.cause, one.trials, _brief(one.message), one.example) for one in status.errors]
        tables.append(
            Table("Errors, by cause", [*map(Column, ("Cause", "Trials", "Message", "Example"))], errors)
        )
    return tables


def panel_coverage(panel: Sequence[PanelRow], roster: Roster) -> Table:
    rows: list[list[Cell]] = []
    for name in roster.names:
        own = [row for row in panel if row.agent == name]
        known = [
            sum(getattr(row, key) is not None for row in own) for key in ("p", "stated_cost", "cost_usd")
        ]
        rows.append([roster.label(name), len({row.task for row in own}), len(own), *known])
    titles = ("Tasks", "Scored rows", "With a forecast", "With a stated cost", "With an actual cost")
    return Table("Rows by agent", [Column("Agent"), *(Column(title, ",") for title in titles)], rows)


def run_provenance(run: Run, roster: Roster) -> list[Table]:
    """A report gets passed around, so agents' addresses and request settings stay out of it."""
    served = run.served_models()
    agents = [
        [
            roster.label(name),
            agent.get("model"),
            None if name in roster.scripted else _brief(", ".join(sorted(served.get(name, ())))) or None,
            agent.get("strategy")
            or agent.get("program")
            or ("own command" if agent.get("command") else None),
            ", ".join(roster.tags[name]) or None,
        ]
        for name, agent in run.agents.items()
    ]
    settings = [
        [f"{section}.{key}", "set" if key == "world_key" else _brief(json.dumps(value, ensure_ascii=False))]
        for section, values in run.sweep.items()
        if section not in ("agents", "cluster") and isinstance(values, dict)
        for key, value in values.items()
        if value is not None
    ]
    versions = dict.fromkeys(pair for start in run.facts.starts for pair in start["versions"].items())
    if versions:
        settings.append(["versions", ", ".join(map(" ".join, versions))])
    tables = [
        Table(
            "Agents", [*map(Column, ("Agent", "Model", "Served as", "Strategy or program", "Tags"))], agents
        ),
        Table("Settings", [Column("Setting"), Column("Value")], settings),
    ]
    return [table for table in tables if table.rows]


def _brief(text: str) -> str:
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
