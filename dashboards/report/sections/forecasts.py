"""Charts of what agents said against what happened. Each function gives none where there is no data."""

import math

from markethall.dashboards.drawing import charts
from markethall.dashboards.drawing.charts import MILLS, PERCENT, Chart, Facet, Mark, Plot
from markethall.dashboards.drawing.pages import usd
from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.report import glossary
from markethall.dashboards.report.document import counted
from markethall.results.summary import Column, Estimate
from markethall.workloads.market.auctions.records import Schedules
from markethall.workloads.market.scoring.records import (
    LOWER_IS_BETTER,
    Analysis,
    ArmChange,
    Comparison,
    ReliabilityBin,
)

POOLED = "All agents, pooled"
METRICS = {
    "brier": Column("Brier score", "+.3f"),
    "token_error": Column("Token error", "+.2f"),
    "cash_profit": Column("Cash profit", MILLS.style),
    "surplus": Column("Market surplus", MILLS.style),
}
_SHARE = {"range": [-0.06, 1.06], "tickvals": [0, 0.5, 1]}


def reliability(data: Analysis, roster: Roster) -> list[Chart]:
    """Draw each agent's diagram, in a view for each arm, and then the arms side by side."""
    # Release 0.1.0 stored the diagrams of one arm only.
    by_arm = data.reliability_by_arm or {str(data.arm): data.reliability}
    arms = {arm: found for arm, found in by_arm.items() if found.pooled}
    views = {}
    for arm, found in arms.items():
        panels = [
            _diagram(roster.label(name), bins, roster.colour(name))
            for name, bins in found.agents.items()
            if bins
        ]
        if len(panels) > 1:
            panels.append(_diagram(POOLED, found.pooled, "muted"))
        views[arm] = Plot(panels, height=160, panel_width=165)
    if not views:
        return []
    caption = (
        "Forecasts in ten bins; a dot's area is its count, and its bar a 95% interval over tasks. On the "
        "diagonal an agent is calibrated, and below it overconfident."
    )
    if len(views) == 1:
        return [Chart("Reliability diagrams", f"{caption} Card and style: {next(iter(views))}.", views)]
    pooled = [_diagram(arm, found.pooled, "series0") for arm, found in arms.items()]
    return [
        Chart("Reliability diagrams", caption, views),
        Chart(
            "Reliability by card and style",
            f"All agents' forecasts, pooled. {caption}",
            {"": Plot(pooled, height=240, panel_width=240)},
        ),
    ]


def _diagram(title: str, bins: list[ReliabilityBin], colour: str) -> Facet:
    rates = [Estimate(one.pass_rate, one.low, one.high) for one in bins]
    hover = [
        f"stated {one.p:.0%}, passed {PERCENT.text(rate)}\n{counted(one.n, 'forecast')}"
        for one, rate in zip(bins, rates, strict=True)
    ]
    most = max(one.n for one in bins)
    marker = {
        "size": [max(4, 17 * math.sqrt(one.n / most)) for one in bins],
        "opacity": 0.9,
        "line": {"width": 0},
    }
    trace = charts.points(
        [one.p for one in bins], [rate.value for rate in rates], hover, colour, marker=marker
    )
    trace["error_y"] = charts.whiskers(rates, colour) | {"thickness": 1, "width": 0}
    axes = charts.axis("Stated chance", ".0%", **_SHARE), charts.axis("Pass rate", ".0%", **_SHARE)
    return Facet([charts.diagonal(0, 1), trace], *axes, title)


def costs(data: Analysis, roster: Roster) -> list[Chart]:
    shown = [point for point in data.costs if point.stated > 0 and point.actual > 0]
    if not shown:
        return []
    amounts = [dollars for point in shown for dollars in (point.stated, point.actual)]
    low, high = math.log10(min(amounts)) - 0.15, math.log10(max(amounts)) + 0.15
    scale = {
        "type": "log",
        "range": [low, high],
        "dtick": math.ceil((high - low) / 4) if high - low > 1.5 else "D2",
    }
    panels = []
    for name in sorted({point.agent for point in shown}):
        traces = [charts.diagonal(10**low, 10**high)]
        for passed, word, colour, symbol in (
            (True, "passed", "series0", "circle"),
            (False, "failed", "series1", "x"),
        ):
            own = [point for point in shown if point.agent == name and point.outcome == passed]
            hover = [f"{one.task}\nstated {usd(one.stated)}, spent {usd(one.actual)}" for one in own]
            actual, stated = [one.actual for one in own], [one.stated for one in own]
            marker = {"size": 6, "opacity": 0.7, "symbol": symbol}
            if own:
                traces.append(charts.points(actual, stated, hover, colour, name=word, marker=marker))
        axes = charts.axis("Actual cost", "$,~r", **scale), charts.axis("Stated cost", "$,~r", **scale)
        panels.append(Facet(traces, *axes, roster.label(name)))
    caption = (
        f"{counted(len(shown), 'attempt')}, on log scales; a large panel is sampled, and costs of zero are "
        "left out. Below the diagonal, the agent spent more than it said."
    )
    return [Chart("Stated against actual cost", caption, {"": Plot(panels, height=160, panel_width=165)})]


def cards(comparison: Comparison | None, roster: Roster) -> list[Chart]:
    if not comparison or not comparison.differences:
        return []
    by_agent: dict[str | None, list[ArmChange]] = {}
    for one in comparison.differences:
        by_agent.setdefault(one.agent, []).append(one)
    views = {
        POOLED if name is None else roster.label(name): _differences(own) for name, own in by_agent.items()
    }
    caption = (
        f"Each card and style minus {comparison.reference}, paired over "
        f"{counted(comparison.tasks, 'task')}. The 95% intervals hold together. Green is clearly better, "
        "red clearly worse, and grey may be chance."
    )
    if any(one.value is not None and one.estimate.low is None for one in comparison.differences):
        caption += " A dot with no bar has no interval."
    return [Chart("Card differences", caption, views), _against_baselines(comparison)]


def _differences(found: list[ArmChange]) -> Plot:
    arms = list(dict.fromkeys(one.arm for one in found))
    colours = {"better": "good", "worse": "bad", None: "muted"}
    panels = []
    for metric, column in METRICS.items():
        own = [one for one in found if one.metric == metric]
        if any(one.value is not None for one in own):
            trace = charts.dots(
                arms, [one.estimate for one in own], column, [colours[one.verdict] for one in own]
            )
            way = f"{'lower' if metric in LOWER_IS_BETTER else 'higher'} is better"
            style = "$~r" if column.style.startswith("$") else "~r"
            panels.append(Facet([trace], charts.axis(way, style), title=column.title, marks=[Mark("x", 0)]))
    return charts.by_row(arms, *panels, panel_width=160)


def _against_baselines(comparison: Comparison) -> Chart:
    names = [*comparison.arms, *(name.replace("_", " ") for name in comparison.baselines)]
    briers = [one.pooled["brier"] for one in (*comparison.arms.values(), *comparison.baselines.values())]
    arms, style = len(comparison.arms), Column("", ".4f")
    traces = [
        charts.bars(names[:arms], briers[:arms], style, "series0", "card and style"),
        charts.bars(names, [None] * arms + briers[arms:], style, "muted", "baseline"),
    ]
    panel = Facet(traces, charts.axis("Brier score (lower is better)", "~r"))
    caption = (
        "The baselines are simple statistics of past results. A card must beat them to be worth its tokens."
    )
    plot = charts.by_row(names, panel, height=26, panel_width=190)
    return Chart("Cards against baselines", caption, {"": plot}, terms=glossary.BASELINES)


def schedules(found: Schedules | None, roster: Roster) -> list[Chart]:
    if not found:
        return []
    budgets = sorted({point.token_budget for point in found.points}, key=lambda one: one or math.inf)
    names = [_budget_name(budget) for budget in budgets]
    across = charts.axis(
        "Token budget", tickvals=list(range(len(names))), ticktext=names, range=[-0.4, len(names) - 0.6]
    )
    panels = []
    for agent in dict.fromkeys(point.agent for point in found.points):
        own = [point for point in found.points if point.agent == agent]
        places, traces = [budgets.index(point.token_budget) for point in own], []
        for key, name, colour, dash in (
            ("p", "stated chance", "series1", "dash"),
            ("pass_rate", "pass rate", "series0", "solid"),
        ):
            values = [getattr(point, key) for point in own]
            hover = [
                f"{names[at]} tokens\n{name} {PERCENT.text(one)}"
                for at, one in zip(places, values, strict=True)
            ]
            trace = charts.line(
                places, [one.value for one in values], hover, colour, name=name, line={"dash": dash}
            )
            traces.append(trace | {"mode": "lines+markers", "error_y": charts.whiskers(values, colour)})
        panels.append(Facet(traces, across, charts.axis("Success", ".0%", **_SHARE), roster.label(agent)))
    caption = (
        "What each agent promised at each token budget, and what it delivered, with 95% intervals over tasks."
    )
    return [
        Chart(
            "Production schedules",
            caption,
            {"": Plot(panels, height=170, panel_width=max(190, 45 * len(names)))},
        )
    ]


def _budget_name(tokens: int | None) -> str:
    if tokens is None:
        return "no limit"
    return f"{tokens / 1e6:g}M" if tokens >= 1e6 else f"{tokens / 1e3:g}k"
