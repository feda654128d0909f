"""The charts under the scoreboard: score against cost, and what each varied setting did."""

import math
from collections.abc import Mapping, Sequence

from markethall.dashboards.drawing import charts
from markethall.dashboards.drawing.charts import Axis, Chart, Facet, Label, Mark, Plot
from markethall.dashboards.drawing.pages import usd
from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.report.document import Block, Folded
from markethall.dashboards.scoreboard.board import Scoreboard
from markethall.dashboards.scoreboard.findings import questions
from markethall.dashboards.scoreboard.variations import (
    ALL_PAIRS,
    Effect,
    Pair,
    Variation,
    pair_name,
    variation_tables,
)
from markethall.results.summary import Column, Estimate, Measure

_LOG_SPREAD = 12
"""Costs further apart than this factor go on a log scale."""
_MARGIN = 0.1
"""The share of an axis's span that is left free at each end, for the names."""
_MOST_FOR_HALF_WIDTH = 12
_VERDICT_COLOURS = {"better": "good", "worse": "bad", "unclear": "muted"}


def overview_blocks(board: Scoreboard) -> list[Block]:
    blocks: list[Block] = []
    for measure in board.measures:
        if len(costs := _costs(measure, board.roster)) > 1:
            pairs = {pair: None for variation in board.variations for pair in variation.by_pair}
            blocks.append(_against_cost(measure, costs, list(pairs), board.roster))
    for question, answers in questions(board).items():
        blocks.append(_variation_chart(question, answers, board.roster))
        blocks.append(Folded(variation_tables(answers, board.roster)))
    return blocks


def _costs(measure: Measure, roster: Roster) -> dict[str, float]:
    """A script's dollars are made up, so they are never drawn beside a model's."""
    known = {
        name: measure.cost_usd[name]
        for name, figure in measure.values.items()
        if name in measure.cost_usd and figure.value is not None
    }
    return {name: cost for name, cost in known.items() if name not in roster.scripted} or known


def _against_cost(
    measure: Measure, costs: Mapping[str, float], pairs: Sequence[Pair], roster: Roster
) -> Chart:
    scores = {name: measure.values[name].value or 0.0 for name in costs}

    def through(names: Sequence[str], colour: str, **look: object) -> charts.Trace:
        x, y = [costs[name] for name in names], [scores[name] for name in names]
        return charts.line(x, y, [], colour, line=look, hoverinfo="skip")

    ranked = {name: cost for name, cost in costs.items() if name in (measure.ranks or costs)}
    joined = [pair for pair in pairs if set(pair) <= costs.keys()]
    traces = [through(_frontier(ranked, scores, measure.lower_is_better), "grid", width=9, shape="hv")]
    traces += [through(pair, "muted", width=1, dash="dot") for pair in joined]
    for name, cost in costs.items():
        figure, colour = measure.values[name], roster.colour(name)
        hover = [f"{roster.label(name)}\n{measure.column.text(figure)}\n{usd(cost)} per {measure.trial}"]
        trace = charts.points([cost], [scores[name]], hover, colour, marker={"size": 11})
        traces.append(trace | {"error_y": charts.whiskers([figure], colour) | {"thickness": 1, "width": 0}})
    panel = Facet(
        traces,
        _cost_axis(f"Cost per {measure.trial}", list(costs.values())),
        _score_axis(measure.column, [measure.values[name] for name in costs]),
        labels=[Label(costs[name], scores[name], roster.label(name)) for name in costs],
    )
    caption = (
        f"{'Down' if measure.lower_is_better else 'Up'} and to the left is better. The grey steps follow the "
        "best score at each cost, and bars are 95% intervals."
    )
    if joined:
        caption += " Dotted lines join agents that differ in one setting."
    if roster.scripted.issuperset(costs):
        caption += " These agents are scripted, and their dollars are made up."
    title, crowded = f"{measure.column.title} against cost", len(costs) > _MOST_FOR_HALF_WIDTH
    plot = Plot([panel], height=420 if crowded else 300, overhang=10)
    return Chart(title, caption, {"": plot}, half=not crowded)


def _frontier(costs: Mapping[str, float], scores: Mapping[str, float], lower_is_better: bool) -> list[str]:
    """The agents that beat every cheaper one, cheapest first."""
    merit = {name: -score if lower_is_better else score for name, score in scores.items()}
    best: list[str] = []
    for name in sorted(costs, key=lambda name: (costs[name], -merit[name])):
        if not best or merit[name] > merit[best[-1]]:
            best.append(name)
    return best


def _padded(low: float, high: float) -> list[float]:
    margin = _MARGIN * (high - low or abs(high) or 1)
    return [low - margin, high + margin]


def _cost_axis(title: str, costs: Sequence[float]) -> Axis:
    low, high = min(costs), max(costs)
    if not 0 < low < high / _LOG_SPREAD:
        return charts.money_axis(title, range=[0 if low else _padded(0, high)[0], _padded(0, high)[1]])
    powers = range(math.floor(math.log10(low)) - 1, math.ceil(math.log10(high)) + 1)
    steps = (1, 3) if high / low < 100 else (1,)
    ticks = [step * 10.0**power for power in powers for step in steps]
    reach = _padded(math.log10(low), math.log10(high))
    return charts.axis(f"{title} (log scale)", "$,~r", type="log", range=reach, tickvals=ticks)


def _score_axis(column: Column, figures: Sequence[Estimate]) -> Axis:
    ends = [end for figure in figures for end in figure if end is not None]
    return charts.axis(column.title, _tick_style(column), range=_padded(min(ends), max(ends)))


def _tick_style(column: Column) -> str:
    if column.style.startswith("$"):
        return "$~s" if column.style.endswith(".0f") else "$~r"
    return "~%" if column.style.endswith("%") else "~r"


def _variation_chart(question: str, answers: Sequence[Variation], roster: Roster) -> Chart:
    contrast = answers[0].contrast
    pairs = [pair for pair in contrast.pairs if any(pair in one.by_pair for one in answers)]
    rows = [pair_name(pair, roster) for pair in pairs]
    if len(pairs) > 1:
        rows.insert(0, ALL_PAIRS)
    panels = []
    for one in answers:
        effects: list[Effect | None] = [one.by_pair.get(pair) for pair in pairs]
        if len(pairs) > 1:
            effects.insert(0, one.overall)
        estimates = [effect.estimate if effect else Estimate(None, None, None) for effect in effects]
        colours = [_VERDICT_COLOURS[effect.verdict] if effect else "muted" for effect in effects]
        column = one.measure.column
        trace = charts.dots(rows, estimates, column, colours)
        if len(pairs) > 1:
            trace["marker"] |= {
                "symbol": ["diamond"] + ["circle"] * len(pairs),
                "size": [14] + [10] * len(pairs),
            }
            trace["marker"] |= {"opacity": 1, "line": {"width": 0}}
        way = f"{'lower' if one.measure.lower_is_better else 'higher'} is better"
        panels.append(
            Facet([trace], charts.axis(way, _tick_style(column)), title=column.title, marks=[Mark("x", 0)])
        )
    units = " or ".join(dict.fromkeys(one.measure.unit for one in answers))
    caption = (
        f"The score with {contrast.setting} {contrast.second} minus the score with {contrast.first}, "
        f"paired by {units}, with 95% intervals that allow for the number of pairs. Green is clearly "
        "better, red clearly worse, and grey may be chance."
    )
    if any(effect.withheld for one in answers for effect in one.by_pair.values()):
        caption += " A dot with no bar has no interval, and its table says why."
    return Chart(question, caption, {"": charts.by_row(rows, *panels, panel_width=170)})
