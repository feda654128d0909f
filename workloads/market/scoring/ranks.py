"""Agents ranked by cash profit, pass rate and Brier score, with their paired differences."""

from dataclasses import replace

import numpy as np

from markethall.results.ranking import Ranking, Results
from markethall.results.statistics import MIN_TASKS, Floats
from markethall.results.summary import Estimate
from markethall.workloads.market.auctions.reserve_price import Terms
from markethall.workloads.market.panel.frame import Frame, Mask
from markethall.workloads.market.scoring.calibration import scored_chances
from markethall.workloads.market.scoring.records import LOWER_IS_BETTER, AgentDifference, AgentRanking

ALL_PAIRS_UP_TO = 50
"""With more agents, only the differences between neighbours in the order are listed."""


def rankings(frame: Frame, terms: Terms) -> dict[str, AgentRanking]:
    """Rank by each measure that the panel has, the main one first. A y of NaN is an errored attempt."""
    return {name: _record(name, results) for name, results in measured(frame, terms).items()}


def measured(frame: Frame, terms: Terms) -> dict[str, Results]:
    """Return each measure's scores by row. The Brier score is negated, so that higher is always better."""
    found = {
        "cash_profit": _cash_profit(frame, terms),
        "pass_rate": _pass_rate(frame),
        "brier": _brier(frame),
    }
    return {name: results for name, results in found.items() if np.isfinite(results.score).any()}


def _results(
    frame: Frame, score: Floats, whole: Mask, bounds: Floats, floor: float, ceiling: float
) -> Results:
    worst, best = np.where(whole, np.nan, bounds)
    ceilings = np.full(len(frame.agents), ceiling)
    return Results(
        frame.agents, frame.agent, frame.task, score, np.isfinite(score), worst, best, floor, ceilings
    )


def _pass_rate(frame: Frame) -> Results:
    return _results(frame, frame.y, np.isfinite(frame.y), np.array([[0.0], [1.0]]), 0, 1)


def _brier(frame: Frame) -> Results:
    """A forecast that is missing could have been the worst. It also counts against the agent's coverage."""
    score = -((scored_chances(frame) - frame.y) ** 2)
    whole, miss = np.isfinite(frame.p + frame.y), np.maximum(frame.p, 1 - frame.p)
    worst = np.nan_to_num(-(miss**2), nan=-1)
    best = np.where(np.isnan(score), np.nan_to_num(-((1 - miss) ** 2)), score)
    return replace(_results(frame, score, whole, np.array([worst, best]), -1, 0), scored=whole)


def _cash_profit(frame: Frame, terms: Terms) -> Results:
    """An unknown cost is taken to be at most the panel's dearest, or the largest reserve if that is more.

    A missing bid could have been the worst. An agent that chose to make none gets no benefit of the doubt.
    """
    dearest = max(terms.max_reserve, float(np.nanmax(frame.cost, initial=0)))
    unlucky = replace(frame, y=np.nan_to_num(frame.y), cost=np.nan_to_num(frame.cost, nan=dearest))
    lucky = replace(frame, y=np.nan_to_num(frame.y, nan=1), cost=np.nan_to_num(frame.cost))
    bids = terms.bids(frame)
    worst = terms.cash(unlucky, np.nan_to_num(bids))
    worst = np.where(np.isnan(bids), np.minimum(0, worst), worst)
    best = np.where(np.isnan(bids), 0, terms.cash(lucky, bids))
    best = np.where(frame.forecast_owed == 1, lucky.y * terms.surplus(lucky.cost), best)
    score = np.where(np.isnan(frame.y), np.nan, terms.profits(frame)["cash_profit"])
    whole = ~np.isnan(bids) & np.isfinite(frame.y + frame.cost)
    floor = -terms.penalty - dearest
    return _results(frame, score, whole, np.array([worst, best]), floor, terms.max_reserve / 2)


def _record(measure: str, results: Results) -> AgentRanking:
    ranking = Ranking(results, min_units=MIN_TASKS)
    differences = []
    for pair in ranking.pairs(all_up_to=ALL_PAIRS_UP_TO):
        if measure in LOWER_IS_BETTER:
            value, high, low = (None if part is None else 0.0 - part for part in pair.difference)
            pair = pair._replace(difference=Estimate(value, low, high))
        differences.append(AgentDifference(**pair._asdict()))
    return AgentRanking(
        order=ranking.order,
        ranks={name: list(rank) for name, rank in ranking.ranks.items()},
        coverage=ranking.coverage,
        tasks=ranking.units,
        differences=differences,
    )
