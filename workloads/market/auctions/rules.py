"""The allocation rules: who attempts each task, and who pays whom."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from markethall.results.statistics import Floats, Indices
from markethall.workloads.market.auctions.board import Board, RuleResult, best_above
from markethall.workloads.market.auctions.checks import FREE_AND_CERTAIN, Check, Order, run_cascade
from markethall.workloads.market.auctions.fitted import fit_order
from markethall.workloads.market.auctions.holdout import History, histories
from markethall.workloads.market.panel.frame import Frame, Mask
from markethall.workloads.market.scoring.resampling import ratio

FULL_INFORMATION = "full_information"
MARKET = "market"
SECOND_SCORE = "second_score"
_FITTED_HISTORIES = 8


def full_information(board: Board) -> RuleResult:
    """Its choices follow the outcomes, so its bounds are those of the best choice at either extreme."""
    y, (cheapest, dearest) = board.grid(board.frame.y), board.cost_bounds
    extremes = (board.value * y - dearest, board.value * np.where(board.no_outcome, 1, y) - cheapest)
    bounds = np.column_stack([scores.max(axis=1, initial=0) for scores in extremes])
    return replace(board.result(best_above(board.true_scores())), surplus_bounds=board.per_task(bounds))


def market(board: Board) -> RuleResult:
    return board.result(best_above(board.scores()))


def second_score_terms(scores: Floats, reserve: float) -> tuple[Mask, Floats]:
    """The winners, and the score that each hands over: the runner-up's, or the reserve if higher."""
    winners = best_above(scores, reserve)
    return winners, np.where(winners | np.isnan(scores), -np.inf, scores).max(axis=1, initial=reserve)


def second_score(board: Board, reserve: float) -> RuleResult:
    """The winner receives v y - s, so it pays s on failure. Truthful bidding is then best in expectation.

    Winners that fail more often than they said pay in more than they receive, so the total can be negative.
    """
    winners, handed_over = second_score_terms(board.scores(), reserve)
    received = board.value * board.grid(board.frame.y) - handed_over[:, None]
    return board.result(winners, np.where(winners, received, 0).sum(axis=1))


def first_price(board: Board, reserve: float) -> RuleResult:
    """The lowest ask wins, if it leaves the principal the reserve, and is paid on success.

    A panel holds no asks, so each agent asks its stated break-even c / p.
    """
    asks = board.grid(ratio(board.frame.stated_cost, board.frame.p))
    winners = best_above(board.value - asks, reserve)
    return board.result(winners, (np.where(winners, asks, 0) * board.grid(board.frame.y)).sum(axis=1))


def cheapest_first(board: Board, past: Indices, check: Check, *, selective: bool) -> Order:
    """Order the agents by their cost on the past lots. Nobody who costs more than the value is asked.

    A selective cascade also passes over an agent that lost money on the past lots which those before it
    had failed.
    """
    passes, earned = board.grid(board.frame.y) == 1, board.true_scores() - check.cost
    usual, order = board.grid(board.frame.cost)[past].mean(axis=0), []
    for agent in np.argsort(usual, kind="stable").tolist():
        if usual[agent] < board.value and (not selective or earned[past, agent].sum() > 0):
            order.append(agent)
            past = past[~passes[past, agent]]
    return order


def every_rule(
    board: Board,
    reserve: float = 0.0,
    seed: int = 0,
    *,
    group_of_task: Indices | None = None,
    refit: bool = True,
    check: Check = FREE_AND_CERTAIN,
) -> dict[str, RuleResult | None]:
    """None for a rule that needs bids, or another task to learn from, where the board has none.

    Tasks of one group are held out together. Without `refit`, results serve for no interval.
    """
    frame, bids = board.frame, bool(np.isfinite(board.scores()).any())
    held_out, resampled = histories(frame, seed, group_of_task)

    def learned(rule: Callable[[History], Mask]) -> RuleResult | None:
        if not held_out:
            return None
        refits = (board.result(rule(history)) for history in resampled if refit)
        return RuleResult.mean((board.result(rule(history)) for history in held_out), refits)

    def cascade(choose: Callable[[Indices], Order], most: int | None = None) -> RuleResult | None:
        """`most` bounds the number of histories, for a rule that is slow to fit."""
        if not held_out:
            return None
        refits = (run_cascade(board, history, choose, check) for history in resampled[:most] if refit)
        return RuleResult.mean((run_cascade(board, one, choose, check) for one in held_out[:most]), refits)

    def corrected(forecasts: Callable[[Frame], Frame]) -> RuleResult | None:
        return (
            learned(lambda history: best_above(board.scores(forecasts(history.corrected)))) if bids else None
        )

    nobody = np.zeros(board.scores().shape, dtype=bool)
    return {
        FULL_INFORMATION: full_information(board),
        MARKET: market(board) if bids else None,
        "corrected_market": corrected(lambda both: both),
        "corrected_p_only": corrected(lambda both: replace(frame, p=both.p)),
        "corrected_cost_only": corrected(lambda both: replace(both, p=frame.p)),
        "router": learned(lambda history: best_above(board.scores(history.uninformed))),
        "cascade": cascade(lambda past: cheapest_first(board, past, check, selective=False)),
        "selective_cascade": cascade(lambda past: cheapest_first(board, past, check, selective=True)),
        "fitted_cascade": cascade(lambda past: fit_order(board, past, check), _FITTED_HISTORIES),
        "first_price": first_price(board, reserve) if bids else None,
        SECOND_SCORE: second_score(board, reserve) if bids else None,
        "parallel": board.result(~nobody),
        **{
            f"only:{name}": board.result(nobody | (np.arange(len(frame.agents)) == i))
            for i, name in enumerate(frame.agents)
        },
    }
