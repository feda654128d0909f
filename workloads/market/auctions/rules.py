"""The allocation rules: who attempts each task, and who pays whom."""

from dataclasses import replace

import numpy as np

from markethall.results.statistics import Floats
from markethall.workloads.market.auctions.board import Board, RuleResult, best_above
from markethall.workloads.market.auctions.holdout import History, splits
from markethall.workloads.market.panel.frame import Mask
from markethall.workloads.market.scoring.resampling import ratio

FULL_INFORMATION = "full_information"
MARKET = "market"


def full_information(board: Board) -> RuleResult:
    return board.result(best_above(board.true_scores()))


def market(board: Board) -> RuleResult:
    return board.result(best_above(board.scores()))


def second_score_terms(scores: Floats, reserve: float) -> tuple[Mask, Floats]:
    """The winners, and the score that each hands over: the runner-up's, or the reserve if higher."""
    winners = best_above(scores, reserve)
    return winners, np.where(winners | np.isnan(scores), -np.inf, scores).max(axis=1, initial=reserve)


def second_score(board: Board, reserve: float) -> RuleResult:
    """The winner receives v y - s, so it pays s on failure. Truthful bidding is then best in expectation."""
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


def cascade(board: Board, history: History, *, selective: bool) -> Mask:
    """Cheapest first by held-out cost, until one succeeds. Nobody who costs more than the value is asked.

    A selective cascade also passes over an agent that, in the history, lost money on the tasks which
    those before it had failed.
    """
    passes, cost, earned = board.grid(board.frame.y) == 1, board.grid(board.frame.cost), board.true_scores()
    fold = history.fold_of_task[board.lot_task]
    attempts = np.zeros(passes.shape, dtype=bool)
    for held_out in np.unique(fold):
        own, unsolved = fold == held_out, np.ones(len(fold), dtype=bool)
        usual = cost[~own].mean(axis=0)
        for agent in np.argsort(usual, kind="stable"):
            if usual[agent] < board.value and (not selective or earned[unsolved & ~own, agent].sum() > 0):
                attempts[own & unsolved, agent] = True
                unsolved &= ~passes[:, agent]
    return attempts


def every_rule(board: Board, reserve: float = 0.0, seed: int = 0) -> dict[str, RuleResult | None]:
    """None for a rule that needs bids, or another task to learn from, where the board has none."""
    frame, bids = board.frame, bool(np.isfinite(board.scores()).any())
    histories = [History(frame, fold) for fold in splits(len(frame.tasks), seed) if len(frame.tasks) > 1]
    corrected = [history.corrected() for history in histories if bids]

    def averaged(attempts: list[Mask]) -> RuleResult | None:
        return RuleResult.mean(map(board.result, attempts)) if attempts else None

    nobody = np.zeros(board.scores().shape, dtype=bool)
    return {
        FULL_INFORMATION: full_information(board),
        MARKET: market(board) if bids else None,
        "corrected_market": averaged([best_above(board.scores(one)) for one in corrected]),
        "corrected_p_only": averaged(
            [best_above(board.scores(replace(frame, p=one.p))) for one in corrected]
        ),
        "corrected_cost_only": averaged(
            [best_above(board.scores(replace(one, p=frame.p))) for one in corrected]
        ),
        "router": averaged([best_above(board.scores(one.uninformed())) for one in histories]),
        "cascade": averaged([cascade(board, one, selective=False) for one in histories]),
        "selective_cascade": averaged([cascade(board, one, selective=True) for one in histories]),
        "first_price": first_price(board, reserve) if bids else None,
        "second_score": second_score(board, reserve) if bids else None,
        "parallel": board.result(~nobody),
        **{
            f"only:{name}": board.result(nobody | (np.arange(len(frame.agents)) == i))
            for i, name in enumerate(frame.agents)
        },
    }
