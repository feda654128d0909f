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

STALL_SECONDS = 900
SILENT_SECONDS = 60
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
    status, now = run.status(), time.time()
    budget = status.health.get("budget_usd") or run.sweep.get("limits", {}).get("usd")
    values = {
        "status": status,
        "health": status.health if status.state == "live" else {},
        "now": now,
        "budget": budget,
        "concerns": concerns(status, now),
        "caveats": spend_caveats(status),
        "roster": Roster.of(run),
        "charts": _over_time(run, budget),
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


def _over_time(run: Run, budget: float | None) -> list[Chart]:
    """Calls in flight are left out: they hold a reservation, not a cost."""
    billed = "state IN ('answered', 'cut_off')"
    ends = "SELECT started_at FROM calls ORDER BY call_id {} LIMIT 1"
    first, last = run.query(f"SELECT ({ends.format('ASC')}), ({ends.format('DESC')})")[0]
    if first is None:
        return []
    step = next((step for step in _STEP_SECONDS if step * _TIME_STEPS >= last - first), _STEP_SECONDS[-1])
    rows = run.query(
        f"SELECT CAST(started_at / ? AS INTEGER), total(cost_usd * ({billed})), total(state = 'answered'),"
        " total(state IN ('refused', 'cut_off')) FROM calls GROUP BY 1 ORDER BY 1",
        [step],
    )
    times = [datetime.fromtimestamp(row[0] * step, UTC).strftime("%Y-%m-%d %H:%M:%S") for row in rows]
    clock = charts.axis(
        "UTC", "%H:%M:%S" if step < 10 else "%H:%M" if step < 1800 else "%b %d %Hh", type="date"
    )
    spent = list(accumulate(row[1] for row in rows))
    hover = [f"{at}\n{usd(amount)}" for at, amount in zip(times, spent, strict=True)]
    line = charts.line(times, spent, hover, "series0", name="spent", line={"shape": "hv"})
    marks = [Mark("y", budget, "budget")] if budget and spent[-1] > budget / 4 else []
    spend = Panel([line], clock, charts.money_axis(rangemode="tozero"), marks=marks)
    columns = [
        charts.columns(
            times,
            [row[i] for row in rows],
            [f"{at}\n{row[i]:,.0f} {name}" for at, row in zip(times, rows, strict=True)],
            colour,
            name,
        )
        for i, name, colour in ((2, "answered", "series0"), (3, "refused or cut off", "bad"))
    ]
    calls = Panel(columns, clock, charts.axis("", ",~r"))
    return [
        Chart("Spend", "", {"": Plot([spend], height=140)}, half=True),
        Chart(f"Calls every {duration(step)}", "", {"": Plot([calls], height=140, stacked=True)}, half=True),
    ]
