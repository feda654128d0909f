"""Read a run folder or a panel as the pilot of a larger study."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from markethall.cluster.publish import current_summaries
from markethall.results.errors import InputError
from markethall.results.power import Pilot
from markethall.results.records import TrialRecord
from markethall.results.settings import suggest
from markethall.results.statistics import finite
from markethall.results.store.run import Run
from markethall.results.summary import Column, means_by_unit
from markethall.workloads.market.auctions.records import Settlement
from markethall.workloads.market.auctions.reserve_price import Terms
from markethall.workloads.market.panel.frame import Frame, by_arm, fullest_budget
from markethall.workloads.market.panel.from_run import panel_rows
from markethall.workloads.market.panel.rows import PanelRow
from markethall.workloads.market.panel.source import is_run, load_source
from markethall.workloads.market.scoring.ranks import measured

Bills = Mapping[str, float | None]
"""What each agent spends on one unit."""

_MARKET_COLUMNS = {
    "pass_rate": Column("Pass rate", ".3f"),
    "brier": Column("Brier", ".3f"),
    "cash_profit": Column("Cash profit", "$.3f"),
}


def read_pilot(
    source: Path, prices: Path | None, measure: str | None, agents: Sequence[str], arms: bool
) -> Pilot:
    """Return the pilot in one measure, by default the source's first. With `arms`, the rivals are arms."""
    if is_run(source):
        with Run(source) as run:
            _check_agents(agents, {record.agent for record in run.trials() if not record.auxiliary})
            pilots = _of_run(run, agents, arms)
    else:
        panel = load_source(source, prices)
        _check_agents(agents, {row.agent for row in panel})
        pilots = _of_panel(panel, Terms(), None, agents, arms)
    if not pilots:
        raise InputError(f"{source} has no {'two arms with forecasts' if arms else 'scores'} to plan from")
    if measure is not None and measure not in pilots:
        raise InputError(f"--measure: {source} has no {measure!r}; {suggest(measure, pilots)}")
    return pilots[measure or next(iter(pilots))]


def _check_agents(named: Sequence[str], known: Collection[str]) -> None:
    for name in named:
        if name not in known:
            raise InputError(f"--agent: there is no agent {name!r}; {suggest(name, known)}")


def _of_run(run: Run, agents: Sequence[str], arms: bool) -> dict[str, Pilot]:
    pilots: dict[str, Pilot] = {}
    for section, summary in current_summaries(run).items():
        records = run.trials(section)
        bills = _run_bills(records, {name for name, agent in run.agents.items() if not agent.get("model")})
        if summary.kind == "market":
            settled = Settlement.from_data(summary.data)
            terms = Terms(settled.penalty, settled.max_reserve)
            pilots = _of_panel(panel_rows(records), terms, bills, agents, arms) | pilots
            continue
        for one in () if arms else summary.measures:
            if by_unit := {name: own for name, own in one.by_unit.items() if not agents or name in agents}:
                pilots.setdefault(
                    one.key, Pilot(one.key, one.column, one.unit, by_unit, _total(bills, by_unit))
                )
    return pilots


def _run_bills(records: Sequence[TrialRecord], scripted: Collection[str]) -> Bills:
    """A unit costs the mean bill of each kind of trial, times the trials of that kind that a unit has."""
    groups: defaultdict[tuple[str, str], list[TrialRecord]] = defaultdict(list)
    for record in records:
        if not record.auxiliary:
            groups[record.agent, record.kind].append(record)
    bills: dict[str, float | None] = {agent: 0.0 for agent, _ in groups}
    for (agent, _), own in groups.items():
        if agent in scripted or (so_far := bills[agent]) is None:
            continue
        costs = [
            one.scored_cost_usd for one in own if one.status == "scored" and one.scored_cost_usd is not None
        ]
        each_unit = len(own) / len({one.task for one in own})
        bills[agent] = so_far + float(np.mean(costs)) * each_unit if costs else None
    return bills


def _total(bills: Bills, agents: Iterable[str]) -> float | None:
    own = [bills.get(agent) for agent in agents]
    return None if None in own else sum(filter(None, own), 0.0)


def _of_panel(
    rows: Sequence[PanelRow], terms: Terms, bills: Bills | None, agents: Sequence[str], arms: bool
) -> dict[str, Pilot]:
    """Without `bills`, a task costs what its attempts did: a panel does not say what its forecasts cost."""
    chosen = by_arm(row for row in rows if not agents or row.agent in agents)
    if len(chosen) < (2 if arms else 1):
        return {}
    frames = {str(arm): Frame.of(fullest_budget(own)) for arm, own in chosen.items()}
    reference, first = next(iter(frames.items()))
    if bills is None:
        bills = {
            name: finite(own.charged_cost().sum() / len(np.unique(own.task)))
            for name, own in first.by_agent().items()
        }
    scores: defaultdict[str, list[tuple[str, str, float | None]]] = defaultdict(list)
    for arm, frame in frames.items() if arms else [(reference, first)]:
        for measure, results in measured(frame, terms).items():
            scores[measure] += [
                (arm if arms else frame.agents[agent], frame.tasks[task], finite(score))
                for agent, task, score in zip(frame.agent, frame.task, results.score, strict=True)
            ]
    if arms:
        scores.pop("pass_rate", None)  # Arms share their attempts.
    return {
        measure: Pilot(measure, column, "task", means_by_unit(scores[measure]), _total(bills, first.agents))
        for measure, column in _MARKET_COLUMNS.items()
        if measure in scores
    }
