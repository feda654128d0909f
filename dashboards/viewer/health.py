"""The front page: is the run healthy, and if not, what should be done?"""

import time
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from itertools import accumulate
from typing import Any, NamedTuple

from markethall.dashboards.drawing import charts
from markethall.dashboards.drawing.charts import Chart, Mark, Panel, Plot
from markethall.dashboards.drawing.coverage import spend_caveats
from markethall.dashboards.drawing.pages import duration, usd
from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.viewer.navigation import Query, View
from markethall.results.run import Run
from markethall.results.status import Status

# These four match the alert rules.
STALL_SECONDS = 1800
SILENT_SECONDS = 120
"""A live coordinator that has not reported for this long is stuck."""
NEARLY_SPENT = 0.9
LOW_DISK_BYTES = 2e9
_TIME_STEPS = 80
_STEP_SECONDS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 4 * 3600, 86_400)


class Concern(NamedTuple):
    tone: str
    what: str
    remedy: str = ""


def health_view(run: Run, query: Query) -> View:
    status, now, roster = run.status(), time.time(), Roster.of(run)
    budget = status.health.get("budget_usd") or run.sweep.get("limits", {}).get("usd")
    values = {
        "status": status,
        "health": status.health if status.state == "live" else {},
        "now": now,
        "budget": budget,
        "concerns": concerns(status, now),
        "caveats": spend_caveats(status),
        "roster": roster,
        "agents": sorted(
            status.agents.items(), key=lambda one: (one[0] in roster.scripted, one[0] not in roster.names)
        ),
        "charts": _over_time(run, budget, now if status.state == "live" else None),
    }
    return View("health.html", "Health", values)


def concerns(status: Status, now: float) -> list[Concern]:
    """The worst first. With nothing wrong, one line that says so."""
    found = list(_live_concerns(status.health, now)) if status.state == "live" and status.health else []
    resume = "The same `markethall run` command resumes it."
    if status.state == "crashed":
        found.append(Concern("bad", "The run crashed.", f"What it had stored is safe. {resume}"))
    if status.state == "stopped":
        why = status.health.get("stopped_by")
        found.append(Concern("warn", f"The run stopped with work left{f' ({why})' if why else ''}.", resume))
    for name, agent in status.health.get("agents", {}).items():
        if agent["paused"]:
            found.append(Concern("bad", f"{name} is paused.", agent["pause_message"] or ""))
    if errored := sum(group.trials for group in status.errors):
        what = f"{max(errored, status.errored):,} {'trial' if errored == 1 else 'trials'} errored."
        found.append(Concern("warn", what, "The causes are below. Running the sweep again retries them."))
    found += [
        Concern("warn", "Warning.", text)
        for text in status.health.get("warnings", ())
        if " is paused: " not in text
    ]
    if found:
        return sorted(found, key=lambda concern: concern.tone != "bad")
    if status.state != "live":
        return [Concern("good", "The run has finished with no errors.")]
    return [
        Concern("good", "The run is healthy.") if status.health else Concern("live", "The run is starting.")
    ]


def _live_concerns(health: Mapping[str, Any], now: float) -> Iterator[Concern]:
    if health["phase"] in ("finished", "stopped"):
        return
    if now - health["at"] > SILENT_SECONDS:
        what = f"The coordinator has not reported for {duration(now - health['at'])}."
        yield Concern(
            "bad", what, "The figures here are that old. See whether its process is suspended or starved."
        )
    elif now - health["progressed_at"] > STALL_SECONDS:
        what = f"No trial has moved for {duration(now - health['progressed_at'])}."
        yield Concern("bad", what, "Look for a paused or throttled agent, or a lost node.")
    if health["store_free_bytes"] < LOW_DISK_BYTES:
        what = f"The run's disk has {health['store_free_bytes'] / 1e9:.1f} GB left."
        yield Concern("bad", what, "Free some, or the run will stop.")
    if health["budget_usd"] and health["cost_usd"] >= NEARLY_SPENT * health["budget_usd"]:
        what = f"{health['cost_usd'] / health['budget_usd']:.0%} of the budget is spent."
        yield Concern("warn", what, "`markethall control DIR --usd AMOUNT` raises it.")
    if health["phase"] == "draining":
        yield Concern("warn", "The run is stopping.", "It is waiting for the calls in flight.")


def _over_time(run: Run, budget: float | None, now: float | None) -> list[Chart]:
    """On a live run the axis reaches to `now`, so that a silence shows. Calls in flight have no cost yet."""
    ends = "SELECT started_at FROM calls ORDER BY call_id {} LIMIT 1"
    first, last = run.query(f"SELECT ({ends.format('ASC')}), ({ends.format('DESC')})")[0]
    if first is None:
        return []
    last = max(last, now or last)
    step = next((step for step in _STEP_SECONDS if step * _TIME_STEPS >= last - first), _STEP_SECONDS[-1])
    rows = run.query(
        "SELECT CAST(started_at / ?1 AS INTEGER) * ?1, total(cost_usd * (state != 'in_flight')),"
        " total(state = 'answered'), total(state IN ('refused', 'cut_off')) FROM calls GROUP BY 1 ORDER BY 1",
        [step],
    )
    starts, costs, answered, failed = zip(*rows, strict=True)
    times, end = list(map(_clock, starts)), _clock((last // step + 1) * step)
    style = "%H:%M:%S" if step < 10 else "%H:%M" if step < 1800 else "%b %d, %H:%M"
    across = charts.axis("UTC", style, type="date", range=[_clock(starts[0] - step), end])
    spent = list(accumulate([*costs, 0.0]))
    hover = list(map(usd, spent))
    line = charts.line([*times, end], spent, hover, "series0", name="spent so far", line={"shape": "hv"})
    marks = [Mark("y", budget, "budget")] if budget and spent[-1] > budget / 4 else []
    spend = Panel([line], across, charts.money_axis(rangemode="tozero"), marks=marks)
    bar_ms = 0.8 * step * 1000
    columns = [
        charts.columns(times, counts, [f"{count:,.0f} {name}" for count in counts], colour, name)
        | {"width": bar_ms}
        for counts, name, colour in ((answered, "answered", "series0"), (failed, "refused or cut off", "bad"))
    ]
    calls = Panel(columns, across, charts.axis(f"Per {duration(step)}", ",~r"))
    return [
        Chart("Spend", "", {"": Plot([spend], height=130)}, half=True),
        Chart("Model calls", "", {"": Plot([calls], height=130, stacked=True)}, half=True),
    ]


def _clock(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S")
