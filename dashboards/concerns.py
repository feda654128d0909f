"""Is a run healthy, and if not, what should be done? The viewer and `status` both say so."""

from collections.abc import Iterator
from typing import NamedTuple

from markethall.dashboards.drawing.pages import duration
from markethall.dashboards.drawing.roster import Roster
from markethall.dashboards.scoreboard.board import warning_sentences
from markethall.dashboards.scoreboard.cautions import run_warnings
from markethall.dashboards.terminal.status import other_warnings
from markethall.results.health import Health
from markethall.results.store.activity import recent_calls
from markethall.results.store.run import Run
from markethall.results.store.status import RunStatus
from markethall.results.summary import Caution

# These match the alert rules.
_STALL_SECONDS = 1800
_SILENT_SECONDS = 120
_NEARLY_SPENT = 0.9
_LOW_DISK_BYTES = 2e9
_RECENT_SECONDS = 600
_FEWEST_FAILURES = 10
_FAILED_SHARE = 0.2

_LONGEST_ERROR = 300


class Concern(NamedTuple):
    """One thing that an operator should know about a run, how bad it is, and what to do."""

    tone: str
    what: str
    remedy: str = ""


def concerns(run: Run, status: RunStatus, now: float) -> list[Concern]:
    """The worst first. With nothing wrong, one line that says so."""
    found = live_concerns(run, status, now)
    resume = "The same `markethall run` command resumes it."
    if status.state == "crashed":
        found.append(Concern("bad", "The run crashed.", f"What it had stored is safe. {resume}"))
    health = status.last_health
    if status.state == "stopped":
        why = f" ({health.stopped_by.replace('_', ' ')})" if health and health.stopped_by else ""
        found.append(Concern("warn", f"The run stopped with work left{why}.", resume))
    for name, why in health.paused.items() if health else ():
        found.append(Concern("bad", f"{name} is paused.", why[:1].upper() + why[1:]))
    if errored := sum(group.trials for group in status.errors):
        what = f"{max(errored, status.errored):,} {'trial' if errored == 1 else 'trials'} errored."
        found.append(Concern("warn", what, "The causes are below. Running the sweep again retries them."))
    found += [Concern("warn", "Warning.", text) for text in _warnings(run, health)]
    if found:
        return sorted(found, key=lambda concern: concern.tone != "bad")
    if status.state != "live":
        return [Concern("good", "The run has finished with no errors.")]
    return [Concern("good", "The run is healthy.") if health else Concern("live", "The run is starting.")]


def _warnings(run: Run, health: Health | None) -> list[str]:
    """Write each warning of the records and of the coordinator once, after the agents that have it."""
    cautions = run_warnings(run, {})
    if health:
        for warning in other_warnings(health, cautions):
            name, _, text = warning.partition(": ")
            cautions.append(Caution(text, name) if name in health.agents else Caution(warning))
    return warning_sentences(cautions, Roster.of(run))


def live_concerns(run: Run, status: RunStatus, now: float) -> list[Concern]:
    """Troubles of a run at work that its counts do not show."""
    health = status.last_health
    if status.state != "live" or not health or health.phase in ("finished", "stopped"):
        return []
    return [*_of_coordinator(health, now), *_of_endpoints(run, health, now)]


def _of_coordinator(health: Health, now: float) -> Iterator[Concern]:
    if now - health.at > _SILENT_SECONDS:
        what = f"The coordinator has not reported for {duration(now - health.at)}."
        yield Concern(
            "bad", what, "The figures here are that old. See whether its process is suspended or starved."
        )
    elif now - health.progressed_at > _STALL_SECONDS:
        what = f"No trial has moved for {duration(now - health.progressed_at)}."
        yield Concern("bad", what, "Look for a paused or throttled agent, or a lost node.")
    if health.store_free_bytes < _LOW_DISK_BYTES:
        what = f"The run's disk has {health.store_free_bytes / 1e9:.1f} GB left."
        yield Concern("bad", what, "Free some, or the run will stop.")
    if health.budget_usd and health.cost_usd >= _NEARLY_SPENT * health.budget_usd:
        what = f"{health.cost_usd / health.budget_usd:.0%} of the budget is spent."
        yield Concern("warn", what, "`markethall control DIR --usd AMOUNT` raises it.")
    if health.phase == "draining":
        yield Concern("warn", "The run is stopping.", "It is waiting for the calls in flight.")


def _of_endpoints(run: Run, health: Health, now: float) -> Iterator[Concern]:
    """Failed calls are tried again, so for a long while an outage errors no trial."""
    for name, calls, failed, error in recent_calls(run, max(now - _RECENT_SECONDS, health.started_at)):
        if failed >= _FEWEST_FAILURES and failed > _FAILED_SHARE * calls and name not in health.paused:
            yield Concern(
                "bad",
                f"{failed:,} of the last {calls:,} calls of {name} failed.",
                "Check its endpoint; during an outage, `markethall control DIR --pause AGENT`. "
                f"The latest: {(error or 'cut off')[:_LONGEST_ERROR]}",
            )
