"""A comparison of arms, as tables."""

from collections.abc import Mapping, Sequence
from typing import Any

from markethall.results.summary import Cell, Column, Estimate, Table

_LEVELS = {
    "brier": Column("Brier", ".4f"),
    "ece": Column("ECE", ".4f"),
    "token_error": Column("Token error", ".2f"),
    "cash_profit": Column("Cash profit", "$.3f"),
    "gap_closed": Column("Gap closed", ".0%"),
}
_CHANGES = {
    "brier": Column("Brier", "+.4f"),
    "ece": Column("ECE", "+.3f"),
    "token_error": Column("Token error", "+.2f"),
    "cash_profit": Column("Cash profit", "$.3f"),
    "gap_closed": Column("Gap closed", "+.0%"),
}
_LOWER_IS_BETTER = ("brier", "ece", "token_error")

Figures = Mapping[str, Any]


def comparison_tables(data: Figures) -> list[Table]:
    tables = [_levels(data)]
    if data["differences"]:
        tables.append(_changes(data, pooled=True))
        if len(data["arms"][data["reference"]]["agents"]) > 1:
            tables.append(_changes(data, pooled=False))
    return [*tables, _against_baselines(data)]


def _estimate(record: Figures) -> Estimate:
    return Estimate(record["value"], record["low"], record["high"])


def _levels(data: Figures) -> Table:
    listed = {**data["arms"], **{f"baseline: {name}": one for name, one in data["baselines"].items()}}
    return Table(
        f"Arms and baselines, pooled over {data['tasks']} tasks",
        [Column("Arm"), *_LEVELS.values()],
        [[name, *(one["pooled"][metric] for metric in _LEVELS)] for name, one in listed.items()],
        "Token error is the mean number of doublings between stated and actual cost. Gap closed is the "
        f"share of the shortfall from full information under {data['reference']} that a market on these "
        "forecasts wins back.",
        key="arms",
    )


def _verdict(records: Sequence[Figures]) -> str:
    """Name the metrics whose interval excludes zero."""
    found: dict[str, list[str]] = {"better": [], "worse": []}
    for one in records:
        if one["p_value"] is not None and (one["low"] > 0 or one["high"] < 0):
            better = (one["value"] < 0) == (one["metric"] in _LOWER_IS_BETTER)
            found["better" if better else "worse"].append(_LEVELS[one["metric"]].title)
    return "; ".join(f"{word}: {', '.join(names)}" for word, names in found.items() if names) or "none shown"


def _changes(data: Figures, *, pooled: bool) -> Table:
    lines: dict[tuple[str, ...], dict[str, Figures]] = {}
    for one in data["differences"]:
        if (one["agent"] is None) == pooled:
            lines.setdefault((one["arm"],) if pooled else (one["agent"], one["arm"]), {})[one["metric"]] = one
    metrics = [name for name in _CHANGES if pooled or name != "gap_closed"]
    rows: list[list[Cell]] = [
        [
            *labels,
            *(_estimate(line[name]) for name in metrics),
            line["brier"]["detectable"],
            _verdict(list(line.values())),
        ]
        for labels, line in sorted(lines.items())
    ]
    columns = [Column("Arm")] if pooled else [Column("Agent"), Column("Arm")]
    columns += [
        *(_CHANGES[name] for name in metrics),
        Column("Detectable Brier", ".4f"),
        Column("Difference"),
    ]
    note = (
        "Paired by task. The 95% intervals in this table hold together (max-T). "
        "Detectable: the smallest true difference that these tasks would show four times in five."
    )
    return Table(
        f"Each arm minus {data['reference']}, {'pooled' if pooled else 'by agent'}",
        columns,
        rows,
        note,
        key="arm_differences",
    )


def _against_baselines(data: Figures) -> Table:
    lines: dict[str, list[Cell]] = {}
    for one in data["brier_against_baselines"]:
        lines.setdefault(one["arm"], [one["arm"]]).append(_estimate(one))
    return Table(
        "Brier score minus each baseline's",
        [Column("Arm"), *(Column(name, "+.4f") for name in data["baselines"])],
        list(lines.values()),
        "Below zero, the arm beats a forecast that needs no model.",
        key="baselines",
    )
