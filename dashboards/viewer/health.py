"""The front page: the run's health, progress and spend."""

import time
from datetime import UTC, datetime
from itertools import accumulate

from markethall.dashboards.concerns import concerns
from markethall.dashboards.drawing import charts
from markethall.dashboards.drawing.charts import Chart, Facet, Mark, Plot
from markethall.dashboards.drawing.coverage import spend_caveats
from markethall.dashboards.drawing.pages import duration, usd
from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.viewer.navigation import Query, View
from markethall.results.store.activity import call_span, calls_by_period
from markethall.results.store.run import Run

_TIME_STEPS = 80
_STEP_SECONDS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 4 * 3600, 86_400)


def health_view(run: Run, query: Query) -> View:
    status, now, roster = run.status(), time.time(), Roster.of(run)
    health, budget = status.last_health, status.budget_usd
    values = {
        "status": status,
        "health": health if status.state == "live" else None,
        "now": now,
        "budget": budget,
        "concerns": concerns(run, status, now),
        "caveats": spend_caveats(status),
        "roster": roster,
        "agents": sorted(
            status.agents.items(), key=lambda one: (one[0] in roster.scripted, one[0] not in roster.names)
        ),
        "charts": _over_time(run, budget, now if status.state == "live" else None),
    }
    return View("health.html", "Health", values)


def _over_time(run: Run, budget: float | None, now: float | None) -> list[Chart]:
    """On a live run the axis reaches to `now`, so that a silence shows. Calls in flight have no cost yet."""
    if (span := call_span(run)) is None:
        return []
    first, last = span[0], max(span[1], now or 0.0)
    step = next((step for step in _STEP_SECONDS if step * _TIME_STEPS >= last - first), _STEP_SECONDS[-1])
    starts, costs, answered, failed = zip(*calls_by_period(run, step), strict=True)
    times, end = list(map(_clock, starts)), _clock((last // step + 1) * step)
    style = "%H:%M:%S" if step < 10 else "%H:%M" if step < 1800 else "%b %d, %H:%M"
    across = charts.axis("UTC", style, type="date", range=[_clock(starts[0] - step), end])
    spent = list(accumulate([*costs, 0.0]))
    hover = list(map(usd, spent))
    line = charts.line([*times, end], spent, hover, "series0", name="spent so far", line={"shape": "hv"})
    marks = [Mark("y", budget, "budget")] if budget and spent[-1] > budget / 4 else []
    spend = Facet([line], across, charts.money_axis(rangemode="tozero"), marks=marks)
    bar_ms = 0.8 * step * 1000
    columns = [
        charts.columns(times, counts, [f"{count:,.0f} {name}" for count in counts], colour, name)
        | {"width": bar_ms}
        for counts, name, colour in ((answered, "answered", "series0"), (failed, "refused or cut off", "bad"))
    ]
    calls = Facet(columns, across, charts.axis(f"Per {duration(step)}", ",~r"))
    return [
        Chart("Spend", "", {"": Plot([spend], height=130)}, half=True),
        Chart("Model calls", "", {"": Plot([calls], height=130, stacked=True)}, half=True),
    ]


def _clock(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S")
