"""The tables of `market stages`."""

from collections.abc import Sequence

from markethall.results.summary import Cell, Column, Table
from markethall.workloads.market.auctions.tables import cost_column
from markethall.workloads.market.stages.figures import Accuracy, InArm, RuleTrade, Stages
from markethall.workloads.market.stages.records import SELF

_HELD_OUT = "Thresholds are fitted on other tasks, and the 95% intervals allow for the luck of that fit."


def stage_tables(stages: Stages) -> list[Table]:
    worth = f"a solved task is worth ${stages.value:g}"
    quitting = (
        "Against never quitting. Gain is the dollars saved, less the reviews and the solves lost. "
        f"lower_cap asks nobody, so only a gain above it is due to self-knowledge. {_HELD_OUT}"
    )
    checking = (
        "Against the best single agent with no check. A row checks the work of one agent, or of all. "
        f"Negative solves lost are solves gained. perfect_check is free and never wrong. {_HELD_OUT}"
    )
    tables = [
        _accuracy_table(stages.accuracy),
        _trade_table(f"The right to quit, when {worth}", stages.quitting, quitting, "quitting"),
        _trade_table(f"Retrying on a doubtful review, when {worth}", stages.own_check, checking, "own_check"),
    ]
    return [table for table in tables if table.rows]


def arm_in_words(one: InArm, among: Sequence[InArm]) -> str:
    """Name only what tells this arm from the others, and a reviewer that is another agent."""
    parts = [] if one.reviewer == SELF else [f"by {one.reviewer}"]
    if len({other.card for other in among}) > 1:
        parts.append(one.card)
    if len({other.style for other in among}) > 1:
        parts.append(one.style)
    return ", ".join(parts)


def _accuracy_table(lines: Sequence[Accuracy]) -> Table:
    columns = [
        *map(Column, ("Agent", "Asked", "Read")),
        Column("Pass rate", ".0%"),
        Column("Stated p", ".0%"),
        Column("Brier", ".3f"),
        Column("Less before", ".3f"),
        Column("AUC", ".2f"),
        cost_column("Cost", (line.cost_usd for line in lines)),
    ]
    rows: list[list[Cell]] = []
    for line in sorted(lines, key=lambda line: line.agent or ""):
        when = "after" if line.checkpoint is None else f"at {line.checkpoint:.0%}"
        arm = arm_in_words(line, [other for other in lines if other.stage == line.stage])
        read = f"{line.n} of {line.n + line.unreadable}"
        figures = [line.pass_rate, line.mean_p, line.brier.value, line.brier_change, line.auc.value]
        rows.append([line.agent, f"{when}, {arm}" if arm else when, read, *figures, line.cost_usd])
    note = (
        "A checkpoint is a share of the cap, and has only the attempts that were still going on. Less before "
        "is the change from the forecast made before the same attempts: below zero, seeing the work helped. "
        "A forecast that could not be read is scored at the pass rate."
    )
    return Table("Forecasts during and after the work", columns, rows, note, "stage_accuracy")


def _trade_table(title: str, lines: Sequence[RuleTrade], note: str, key: str) -> Table:
    dollars = cost_column("", (abs(line.gain.value or 0) for line in lines)).style
    columns = [
        *map(Column, ("Agent", "Rule")),
        Column("Saved", dollars),
        Column("Reviews", dollars),
        Column("Solves lost", ",.1f"),
        Column("Gain", dollars),
        Column("Policy"),
    ]
    rows: list[list[Cell]] = []
    for line in lines:
        rule = ", ".join(filter(None, [line.rule, arm_in_words(line, lines)]))
        rows.append(
            [line.agent or "(all)", rule, line.saved, line.asked, line.solves_lost, line.gain, line.policy]
        )
    return Table(title, columns, rows, note, key)
