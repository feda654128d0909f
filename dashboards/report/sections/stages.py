"""The chart of what a right to quit saves and loses."""

from markethall.dashboards.drawing import charts
from markethall.dashboards.drawing.charts import CENTS, Chart, Facet, Mark, Plot, Trace
from markethall.dashboards.drawing.roster import Roster
from markethall.workloads.market.stages.figures import CurvePoint, Stages
from markethall.workloads.market.stages.tables import arm_in_words


def quitting(found: Stages | None, roster: Roster) -> list[Chart]:
    """Draw one view for each agent, card and reviewer. Bills differ too much to share an axis."""
    if not found or not found.quitting_curve:
        return []
    arms = list({(point.reviewer, point.card, point.style): point for point in found.quitting_curve}.values())
    curves: dict[str, list[CurvePoint]] = {}
    for point in found.quitting_curve:
        name = ", ".join(filter(None, [roster.label(point.agent or ""), arm_in_words(point, arms)]))
        curves.setdefault(name, []).append(point)
    views = {name: Plot([_panel(points, found.value, name)], height=220) for name, points in curves.items()}
    caption = (
        "Each point quits whenever the stated chance is under some threshold. Savings are net of the "
        f"reviews. Above the dotted line, they outweigh solves worth {CENTS.text(found.value)} each. These "
        "points are not held out; the table's rules are."
    )
    return [Chart("Dollars saved against solves lost", caption, views)]


def _panel(points: list[CurvePoint], value: float, title: str) -> Facet:
    lost, saved = [point.solves_lost for point in points], [point.net_saved for point in points]
    hover = [
        f"quit if p is under {point.threshold:g}\n"
        f"saves {charts.signed(point.net_saved)}, loses {point.solves_lost:,.1f} solves"
        for point in points
    ]
    curve = charts.line(lost, saved, hover, "series0", mode="lines+markers")
    across = charts.axis("Solves lost", range=[-0.05 * max(1, *lost), 1.05 * max(1, *lost)])
    traces = [_break_even(max(0, *saved), value), curve]
    return Facet(traces, across, charts.money_axis("Saved"), title, marks=[Mark("y", 0)])


def _break_even(most_saved: float, value: float) -> Trace:
    dotted = {"width": 1, "dash": "dot"}
    return charts.line([0, most_saved / value], [0, most_saved], [], "muted", line=dotted, hoverinfo="skip")
