"""Calibration and the reserve-price auction, for each agent and pooled."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from markethall.results.ranking import coverage_warnings
from markethall.results.statistics import MIN_TASKS, Indices, too_few
from markethall.results.summary import Summary
from markethall.workloads.market.auctions.reserve_price import (
    MAX_RESERVE,
    PENALTY,
    Terms,
    mean_profits,
    terms_grid,
)
from markethall.workloads.market.panel.frame import Frame, Mask, by_arm, selection_notes
from markethall.workloads.market.panel.gaps import frame_with_gaps
from markethall.workloads.market.panel.rows import PanelRow, notes_of
from markethall.workloads.market.scoring import calibration
from markethall.workloads.market.scoring.analysis_tables import analysis_tables
from markethall.workloads.market.scoring.ranks import rankings
from markethall.workloads.market.scoring.records import (
    AgentRanking,
    AgentScores,
    Analysis,
    ArmScores,
    ReliabilityDiagrams,
    SharedScores,
)
from markethall.workloads.market.scoring.resampling import TaskDraws, count_tasks


def analyze(
    rows: Sequence[PanelRow],
    penalty: float = PENALTY,
    max_reserve: float = MAX_RESERVE,
    *,
    arm: str | None = None,
    everything: bool = False,
) -> Summary:
    """Score each agent on its own rows, so that no other agent's gaps can move its figures.

    The summary's data is an `Analysis`. `everything` adds the tables that are left out by default.
    """
    terms, arms = Terms(penalty, max_reserve), by_arm(rows, arm)
    notes = [*notes_of(rows), *selection_notes(arms)]
    if not arms:
        nothing = arm_scores(Frame.of([]), terms).pooled
        empty = Analysis(agents={}, pooled=nothing, penalty=penalty, max_reserve=max_reserve)
        return Summary(data=empty.to_data(), notes=notes)
    with_gaps = {str(name): frame_with_gaps(own, rows) for name, own in arms.items()}
    frames = {name: frame.where(np.isfinite(frame.y)) for name, frame in with_gaps.items()}
    each = {name: arm_scores(frame, terms) for name, frame in frames.items()}
    diagrams = {name: _diagrams(frame) for name, frame in frames.items()}
    reference, frame = next(iter(frames.items()))
    ranked = rankings(with_gaps[reference], terms)
    measure, main = next(iter(ranked.items()), ("", None))
    analysis = Analysis(
        **dict(each[reference]),
        penalty=penalty,
        max_reserve=max_reserve,
        arm=reference,
        arms=each,
        ranking=[name for name in main.order if name in each[reference].agents] if main else [],
        rankings=ranked,
        shared=_on_shared_tasks(frame, terms, each[reference]),
        reliability=diagrams[reference],
        reliability_by_arm=diagrams,
        costs=calibration.cost_points(frame),
        grid=terms_grid(frame, _draws(frame), terms),
    )
    return Summary(
        analysis_tables(analysis, everything=everything),
        analysis.to_data(),
        [*notes, *_notes(frame, ranked)],
        warnings=coverage_warnings(main.coverage, "task", measure.replace("_", " ")) if main else (),
    )


def _draws(frame: Frame) -> TaskDraws:
    return TaskDraws(max(1, len(frame.tasks)))


def arm_scores(frame: Frame, terms: Terms) -> ArmScores:
    """Return the figures of one arm's scored rows."""
    draws = _draws(frame)
    rate, chances = calibration.base_rate(frame, draws), calibration.scored_chances(frame)
    profits = terms.profits(frame)

    def scores(rows: Indices) -> AgentScores:
        own = frame.where(rows)
        return AgentScores(
            n=len(rows),
            tasks=count_tasks(own.task),
            forecasts=int(np.isfinite(own.p).sum()),
            scripted=bool(own.scripted.any()),
            **calibration.calibration(own, chances[rows], draws, rate),
            **mean_profits(own, {name: column[rows] for name, column in profits.items()}, draws, terms),
        )

    agents = {name: scores(rows) for name, rows in frame.rows_by_agent().items()}
    return ArmScores(agents=agents, pooled=scores(np.arange(len(frame.y))))


def _on_shared_tasks(frame: Frame, terms: Terms, whole: ArmScores) -> SharedScores:
    """Return the figures on the tasks for which every agent has an outcome or, with none, on all tasks."""
    present = np.zeros((len(frame.tasks), len(frame.agents)), dtype=bool)
    present[frame.task, frame.agent] = True
    shared = present.sum(axis=1) == len(whole.agents)
    rows = shared[frame.task]
    scores = whole if rows.all() or not rows.any() else arm_scores(frame.where(rows), terms)
    return SharedScores(**dict(scores), tasks=int(shared.sum()))


def _diagrams(frame: Frame) -> ReliabilityDiagrams:
    draws = _draws(frame)
    agents = {name: calibration.reliability_bins(own, draws) for name, own in frame.by_agent().items()}
    return ReliabilityDiagrams(agents=agents, pooled=calibration.reliability_bins(frame, draws))


def _notes(frame: Frame, ranked: Mapping[str, AgentRanking]) -> Iterator[str]:
    forecast, owed = np.isfinite(frame.p), frame.forecast_owed == 1
    if not forecast.any():
        yield "There are no forecasts (a p_success column), so only outcomes are shown."
    priced = np.isfinite(frame.agent_means(frame.cost))
    gaps: dict[str, Mask] = {
        "no forecast make no bid, earn $0, and are scored at the agent's pass rate": (
            ~forecast & ~owed & forecast.any()
        ),
        "a forecast that errored or is pending count in the pass rate only": owed,
        "no stated cost make no bid, and earn $0": forecast & np.isnan(frame.stated_cost),
        "no actual cost are charged the agent's mean cost": np.isnan(frame.cost) & priced,
        "no actual cost enter no cost ratio or cash profit": ~priced,
    }
    for words, mask in gaps.items():
        if mask.any():
            whose = ", ".join(frame.agents[i] for i in np.unique(frame.agent[mask]))
            yield f"Rows with {words}: {mask.sum()} of {len(mask)} ({whose})."
    if len({count_tasks(frame.task[rows]) for rows in frame.rows_by_agent().values()}) > 1:
        yield "Each agent's figures are for its own tasks. Ranks and differences pair agents by task."
    if ranked and next(iter(ranked.values())).tasks < MIN_TASKS:
        yield f"Ranks stay open and some intervals are withheld: {too_few('task', MIN_TASKS)}."
