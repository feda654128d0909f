"""Agents grouped by tag. Intervals are over seeds or tasks: they speak of these agents, not of their kind."""

import itertools
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from markethall.dashboards.drawing import charts
from markethall.dashboards.drawing.charts import DOLLARS, MILLS, PERCENT, Chart, Facet, Mark
from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.report.document import Block, Folded, clear_of_zero, counted, in_words
from markethall.results.records import TrialRecord
from markethall.results.statistics import Floats, difference, mean_interval
from markethall.results.summary import Cell, Column, Table
from markethall.workloads.market.auctions.reserve_price import Terms
from markethall.workloads.market.panel.frame import Frame, by_arm, fullest_budget
from markethall.workloads.market.panel.rows import PanelRow
from markethall.workloads.market.scoring.analyze import arm_scores

_SCOPE = "They speak of these agents, not of others that might carry the tag."
_MARKET_COLUMNS = {
    "pass_rate": Column("Pass rate", PERCENT.style),
    "brier": Column("Brier", ".3f"),
    "cash_profit": Column("Cash profit", MILLS.style),
}
_MARKET_AXES = {
    "pass_rate": charts.axis("", "~%"),
    "brier": charts.axis("", "~r"),
    "cash_profit": charts.money_axis(),
}


def arena_by_tag(
    records: Sequence[TrialRecord], roster: Roster, agents: Sequence[str], marks: Sequence[Mark]
) -> tuple[list[str], list[Block]]:
    """Findings and blocks. Every agent weighs the same, on the seeds that all tagged agents have."""
    groups = roster.groups(agents)
    worths = _on_shared_seeds(records, {name for names in groups.values() for name in names})
    if not worths:
        return [], []
    by_seed = {tag: np.mean([worths[name] for name in names], axis=0) for tag, names in groups.items()}
    tags = sorted(groups, key=lambda tag: -by_seed[tag].mean())
    means = [mean_interval(by_seed[tag]) for tag in tags]
    seeds = counted(len(by_seed[tags[0]]), "seed")
    note = f"The mean of each tag's agents. 95% intervals are over the {seeds} that all have. {_SCOPE}"
    panel = Facet([charts.dots(tags, means, DOLLARS)], charts.money_axis("Final net worth"), marks=marks)
    rows: list[list[Cell]] = [
        [tag, mean, ", ".join(roster.labels(groups[tag]))] for tag, mean in zip(tags, means, strict=True)
    ]
    chart = Chart("Net worth by tag", note, {"": charts.by_row(tags, panel, panel_width=180)})
    table = Table(
        chart.title, [Column("Tag"), Column("Net worth", DOLLARS.style), Column("Agents")], rows, note
    )
    pairs = [(a, b) for a, b in itertools.combinations(tags, 2) if set(groups[a]).isdisjoint(groups[b])]
    if not pairs:
        return [], [chart, Folded([table])]
    gaps = [difference(by_seed[a] - by_seed[b], comparisons=len(pairs)).estimate for a, b in pairs]
    lines: list[list[Cell]] = [[*pair, gap] for pair, gap in zip(pairs, gaps, strict=True)]
    note = "Paired by seed, for tags that share no agent. The intervals hold together 95% of the time."
    columns = [Column("Tag"), Column("Minus"), Column("Difference", DOLLARS.style)]
    doubt = "" if clear_of_zero(gaps[0]) else ", which may be chance"
    finding = (
        f"Agents tagged {pairs[0][0]} lead those tagged {pairs[0][1]} by {in_words(gaps[0], DOLLARS)}{doubt}."
    )
    return [finding], [chart, Folded([table, Table("Differences between tags", columns, lines, note)])]


def _on_shared_seeds(records: Sequence[TrialRecord], agents: set[str]) -> dict[str, Floats]:
    scores: dict[str, defaultdict[str, list[float]]] = {name: defaultdict(list) for name in agents}
    for record in records:
        if record.agent in agents and record.score is not None and not record.auxiliary:
            scores[record.agent][record.task].append(record.score)
    seeds = sorted(set.intersection(*map(set, scores.values()))) if scores else []
    return {name: np.array([fmean(own[seed]) for seed in seeds]) for name, own in scores.items() if seeds}


def market_by_tag(rows: Sequence[PanelRow], roster: Roster, terms: Terms) -> list[Block]:
    """Each tag's rows pooled, in the reference arm, on the tasks that all tagged agents have."""
    own = fullest_budget(next(iter(by_arm(rows).values()), []))
    groups = roster.groups(sorted({row.agent for row in own}))
    tasks = [{row.task for row in own if row.agent == name} for names in groups.values() for name in names]
    shared = set.intersection(*tasks) if tasks else set()
    if not shared:
        return []
    figures = {}
    for tag, names in groups.items():
        frame = Frame.of([row for row in own if row.agent in names and row.task in shared])
        figures[tag] = dict(arm_scores(frame, terms).pooled)
    tags = list(groups)
    panels = [
        Facet(
            [charts.dots(tags, [figures[tag][key] for tag in tags], column)],
            _MARKET_AXES[key],
            title=column.title,
        )
        for key, column in _MARKET_COLUMNS.items()
    ]
    note = (
        f"Each tag's rows, pooled. 95% intervals are over the {counted(len(shared), 'task')} that all have. "
        f"{_SCOPE}"
    )
    lines: list[list[Cell]] = [
        [tag, *(figures[tag][key] for key in _MARKET_COLUMNS), ", ".join(roster.labels(groups[tag]))]
        for tag in tags
    ]
    return [
        Chart("Forecasts by tag", note, {"": charts.by_row(tags, *panels, panel_width=190)}),
        Folded(
            [
                Table(
                    "Forecasts by tag",
                    [Column("Tag"), *_MARKET_COLUMNS.values(), Column("Agents")],
                    lines,
                    note,
                )
            ]
        ),
    ]
