"""Charts of what forecasts are worth as bids. Each function gives none where there is no data."""

import math
from dataclasses import replace

from markethall.dashboards.drawing import charts
from markethall.dashboards.drawing.charts import CENTS, MILLS, Chart, Facet, Mark, Plot
from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.report import glossary
from markethall.dashboards.report.document import counted
from markethall.dashboards.report.sections.forecasts import POOLED
from markethall.workloads.market.auctions.records import Allocation, main_rules
from markethall.workloads.market.scoring.records import Analysis

_MEASURES = {
    "Cash profit": ("cash_profit", "full_information_profit"),
    "The paper's measure": ("realized_profit", "oracle_profit"),
}
_GAP_CAUSES = {
    "wrong_agent": ("wrong agent", "series1"),
    "hopeless_attempt": ("hopeless attempt", "series3"),
    "left_solvable": ("left solvable", "series4"),
    "excess_cost": ("excess cost", "series5"),
}


def profits(data: Analysis, roster: Roster) -> list[Chart]:
    rows = data.agents
    names = [name for name in data.ranking if rows[name].realized_profit.value is not None]
    if not names:
        return []
    labels, panels = roster.labels(names), []
    ends = [
        end or 0.0
        for name in names
        for keys in _MEASURES.values()
        for key in keys
        for end in getattr(rows[name], key)
    ]
    margin = 0.06 * (max(0, *ends) - min(0, *ends)) or 1
    across = charts.money_axis("Profit per task", range=[min(0, *ends) - margin, max(0, *ends) + margin])
    for title, (own, ideal) in _MEASURES.items():
        earned, possible = ([getattr(rows[name], key) for name in names] for key in (own, ideal))
        traces = [
            charts.dots(labels, earned, MILLS, name="on its own forecasts", shift=-0.15),
            charts.dots(
                labels,
                possible,
                MILLS,
                "muted",
                name="with full information",
                shift=0.15,
                symbol="diamond-open",
            ),
        ]
        panels.append(Facet(traces, across, title=title, marks=[Mark("x", 0)]))
    caption = (
        f"Each forecast bids alone against a reserve of up to {CENTS.text(data.max_reserve)}. Cash profit "
        f"charges the {CENTS.text(data.penalty)} penalty for failure and the real cost. The measure of "
        "the MarketBench paper charges neither, and its benchmark knows the outcome but keeps the stated "
        "cost. Bars are 95% intervals over tasks."
    )
    return [
        Chart("Auction profit", caption, {"": charts.by_row(labels, *panels, height=36, panel_width=200)})
    ]


def terms_grid(data: Analysis, roster: Roster) -> list[Chart]:
    grid = {(cell.penalty, cell.max_reserve): cell for cell in data.grid}
    penalties, reserves = (list(dict.fromkeys(terms[i] for terms in grid)) for i in (0, 1))

    def plot(agent: str | None) -> Plot | None:
        cells = {at: cell.pooled if agent is None else cell.agents[agent] for at, cell in grid.items()}
        rows, panels = [f"penalty {_price(penalty)}" for penalty in penalties], []
        for title, (key, _) in _MEASURES.items():
            values = [
                [getattr(cells[penalty, reserve], key).value for reserve in reserves] for penalty in penalties
            ]
            known = [abs(value) for line in values for value in line if value is not None]
            if known:
                texts = [[MILLS.text(value) for value in line] for line in values]
                shades = [[_shade(value, max(known)) for value in line] for line in values]
                panel = charts.shaded_cells(
                    rows, list(map(_price, reserves)), texts, shades, "Highest reserve"
                )
                panels.append(replace(panel, title=title))
        return charts.by_row(rows, *panels, height=34, panel_width=54 * len(reserves)) if panels else None

    plots = {POOLED: plot(None)} | {roster.label(name): plot(name) for name in data.ranking}
    views = {name: one for name, one in plots.items() if one}
    caption = "Profit per task when the same forecasts bid under other terms. Blue is a gain, orange a loss."
    return [Chart("Penalty and reserve", caption, views)] if views else []


def _price(dollars: float) -> str:
    return CENTS.text(dollars) if round(dollars, 2) == dollars else f"${dollars:g}"


def _shade(value: float | None, largest: float) -> float:
    """By the square root, so that a small loss still shows beside a large gain."""
    return math.copysign(math.sqrt(abs(value) / largest), value) if value else 0.0


def allocation(found: Allocation, roster: Roster) -> list[Chart]:
    known = main_rules(found.rules)
    if not known:
        return []
    names = list(known)
    labels = [roster.mention(name) if name.startswith("only:") else name.replace("_", " ") for name in names]
    colours = [{"market": "series0", "full_information": "ink"}.get(name, "muted") for name in names]
    surplus = charts.dots(labels, [known[name].surplus for name in names], CENTS, colours)
    causes = [
        charts.bars(labels, [known[name].gap_split[key] for name in names], CENTS, colour, words)
        for key, (words, colour) in _GAP_CAUSES.items()
    ]
    limits = [Mark("x", found.ceilings.one_try), Mark("x", found.ceilings.cascade)] if found.ceilings else []
    panels = (
        Facet([surplus], charts.money_axis(), title="Surplus", marks=limits),
        Facet(causes, charts.money_axis(), title="Gap to full information"),
    )
    caption = (
        f"Who attempts each of {counted(found.tasks, 'task')}, worth {CENTS.text(found.value)} when "
        "solved. Surplus is that value less the cost of every attempt, with 95% intervals over tasks. The "
        "market, in blue, gives each task to the best stated bid."
    )
    if found.ceilings:
        caption += (
            f" The dashed lines are the best single try and the best cascade. {found.ceilings.assumption}"
        )
    return [
        Chart(
            "Allocation rules",
            caption,
            {"": charts.by_row(labels, *panels, height=24, panel_width=200, stacked=True)},
            terms=glossary.ALLOCATION,
        )
    ]
