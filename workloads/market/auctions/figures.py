"""What each allocation rule earned over all tasks, with intervals."""

from collections.abc import Callable, Mapping

import numpy as np

from markethall.results.statistics import MIN_TASKS, UNKNOWN, Floats
from markethall.results.summary import Estimate
from markethall.workloads.market.auctions.board import GAP_CAUSES, Board, RuleResult, is_clear_gap
from markethall.workloads.market.auctions.records import RuleFigures
from markethall.workloads.market.auctions.rules import FULL_INFORMATION, MARKET, SECOND_SCORE
from markethall.workloads.market.scoring.resampling import TaskDraws, scaled

_EXACTLY_ZERO = Estimate(0.0, 0.0, 0.0)


def rule_figures(board: Board, results: Mapping[str, RuleResult | None]) -> dict[str, RuleFigures]:
    """`results` must hold the market and full information, which the others are measured against."""
    ideal, draws = results[FULL_INFORMATION], TaskDraws(len(board.frame.tasks))
    assert ideal is not None
    return {
        name: RuleFigures(attempts={})
        if result is None
        else _figures(board, draws, name, result, ideal, results[MARKET])
        for name, result in results.items()
    }


def _figures(
    board: Board,
    draws: TaskDraws,
    rule: str,
    result: RuleResult,
    ideal: RuleResult,
    market: RuleResult | None,
) -> RuleFigures:
    tasks, value = len(board.frame.tasks), board.value
    dearest = float(result.cost.max())
    swing = value + dearest

    def total(per_task: Callable[[RuleResult], Floats], least: float, most: float) -> Estimate:
        """The limits are those of one task. They are widened to any value that was seen."""
        values = per_task(result)
        refits = np.array([per_task(one) for one in result.refits]) if result.refits else None
        least, most = min(least, float(values.min())), max(most, float(values.max()))
        mean = draws.mean_within(np.arange(tasks), values, least, most, refits)
        exact = float(values.sum())
        if tasks == 1 or mean.low is None or mean.high is None:
            return Estimate(exact, None, None)
        return Estimate(exact, min(exact, mean.low * tasks), max(exact, mean.high * tasks))

    solved, cost = total(lambda one: one.solved, 0, 1), total(lambda one: one.cost, 0, dearest)
    if tasks < MIN_TASKS or result.refits:
        # A learned rule's cost jumps with the agent that it picks, and an interval misses too often.
        cost = Estimate(cost.value, None, None)
    sums = {
        "solved": solved._replace(value=int(count))
        if (count := solved.value or 0.0).is_integer()
        else solved,
        "cost": cost,
        "surplus": total(lambda one: one.surplus, -dearest, value),
        "gap": _EXACTLY_ZERO if result is ideal else total(lambda one: ideal.surplus - one.surplus, 0, swing),
    }
    if market is not None:
        gap = ideal.surplus - market.surplus
        over = (
            _EXACTLY_ZERO
            if result is market
            else total(lambda one: one.surplus - market.surplus, -swing, swing)
        )
        sums |= {"over_market": over, "gap_closed": UNKNOWN}
        if is_clear_gap(gap, value):
            # A ratio's error is that of what is left of its numerator, in units of its denominator.
            share = float((result.surplus - market.surplus).sum() / gap.sum())
            left = total(lambda one: one.surplus - market.surplus - share * gap, 0, 0)
            _, low, high = scaled(left, 1 / float(gap.sum()))
            sums["gap_closed"] = Estimate(share, share + (low or 0), min(1.0, share + (high or 0)))
    if np.isfinite(result.payments).all():
        sums["payments"] = total(lambda one: one.payments, -value if rule == SECOND_SCORE else 0, value)
        sums["agent_profit"] = total(lambda one: one.payments - one.cost, -swing, value)
        sums["principal_profit"] = total(lambda one: value * one.solved - one.payments, 0, value)
    incomplete = (board.no_outcome | board.no_cost).any()
    return RuleFigures(
        **sums,
        surplus_bounds=result.surplus_bounds.sum(axis=0).tolist() if incomplete else None,
        gap_split=dict(zip(GAP_CAUSES, result.gap_split.sum(axis=0).tolist(), strict=True)),
        attempts=dict(zip(board.frame.agents, result.attempts.sum(axis=0).tolist(), strict=True)),
    )
