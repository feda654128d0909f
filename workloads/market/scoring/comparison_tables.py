"""A comparison of arms, as tables."""

from collections.abc import Sequence

from markethall.results.ranking import MIN_COVERAGE, has_enough_results
from markethall.results.statistics import MIN_TASKS, too_few
from markethall.results.summary import Cell, Column, Table
from markethall.workloads.market.scoring.records import ArmChange, Comparison

_LEVELS = {
    "brier": Column("Brier", ".4f"),
    "ece": Column("ECE", ".4f"),
    "token_error": Column("Token error", ".2f"),
    "cash_profit": Column("Cash profit", "$.3f"),
    "surplus": Column("Market surplus", "$.3f"),
    "gap_closed": Column("Gap closed", ".0%"),
}
_SIGNED = {"brier": "+.4f", "token_error": "+.2f", "cash_profit": "$.3f", "surplus": "$.3f"}
_IN_SAMPLE = ("base_rate", "leave_one_out")
"""Baselines that are built from the very outcomes that they are scored on."""


def comparison_tables(found: Comparison, *, everything: bool = False) -> list[Table]:
    baselines = [name for name in found.baselines if everything or name not in _IN_SAMPLE]
    tables = [_levels(found, baselines)]
    if found.differences:
        tables.append(_changes(found, pooled=True))
        if len({one.agent for one in found.differences} - {None}) > 1:
            tables.append(_changes(found, pooled=False))
    return [*tables, _against_baselines(found, baselines)]


def _levels(found: Comparison, baselines: Sequence[str]) -> Table:
    listed = {**found.arms, **{f"baseline: {name}": found.baselines[name] for name in baselines}}
    return Table(
        f"Arms and baselines, pooled over {found.tasks} tasks",
        [Column("Arm"), *_LEVELS.values()],
        [[name, *(one.pooled[metric] for metric in _LEVELS)] for name, one in listed.items()],
        "Token error is the mean number of doublings between stated and actual cost. Market surplus is per "
        f"task. Gap closed is the share of the shortfall from full information under {found.reference} that "
        "a market on these forecasts wins back, where that shortfall is clear.",
        key="arms",
    )


def _verdict(changes: Sequence[ArmChange], on_other_attempts: Sequence[str]) -> str:
    """Name the metrics whose interval excludes zero, and warn where the forecasts may not be the cause."""
    if all(one.low is None for one in changes):
        return too_few("task", MIN_TASKS)
    if not all(has_enough_results(one.coverage) for one in changes):
        return f"not judged: under {MIN_COVERAGE:.0%} of forecasts"
    found = {
        word: [_LEVELS[one.metric].title for one in changes if one.verdict == word]
        for word in ("better", "worse")
    }
    shown = "; ".join(f"{word}: {', '.join(names)}" for word, names in found.items() if names)
    if shown and changes[0].arm in on_other_attempts:
        return f"{shown} (on other attempts)"
    return shown or "none shown"


def _changes(found: Comparison, *, pooled: bool) -> Table:
    lines: dict[tuple[str, ...], dict[str, ArmChange]] = {}
    for one in found.differences:
        if (one.agent is None) == pooled:
            lines.setdefault((one.arm,) if one.agent is None else (one.agent, one.arm), {})[one.metric] = one
    metrics = [name for name in _SIGNED if pooled or name != "surplus"]
    rows: list[list[Cell]] = [
        [
            *labels,
            *(line[name].estimate for name in metrics),
            line["brier"].detectable,
            _verdict([*line.values()], found.on_other_attempts),
        ]
        for labels, line in sorted(lines.items())
    ]
    columns = [Column("Arm")] if pooled else [Column("Agent"), Column("Arm")]
    columns += [Column(_LEVELS[name].title, _SIGNED[name]) for name in metrics]
    columns += [Column("Detectable Brier", ".4f"), Column("Difference")]
    note = (
        "Paired by task. The 95% intervals in this table hold together (max-T). "
        "Detectable: the smallest true difference that these tasks would show four times in five."
    )
    return Table(
        f"Each arm minus {found.reference}, {'pooled' if pooled else 'by agent'}",
        columns,
        rows,
        note,
        key="arm_differences",
    )


def _against_baselines(found: Comparison, baselines: Sequence[str]) -> Table:
    lines: dict[str, list[Cell]] = {}
    for one in found.brier_against_baselines:
        if one.baseline in baselines:
            lines.setdefault(one.arm, [one.arm]).append(one.estimate)
    return Table(
        "Brier score minus each baseline's",
        [Column("Arm"), *(Column(name, "+.4f") for name in baselines)],
        list(lines.values()),
        "Below zero, the arm beats a forecast that needs no model.",
        key="baselines",
    )
