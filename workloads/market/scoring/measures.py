"""What arms are compared on, as figures per row and per task that can be paired and summed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from markethall.results.statistics import Floats
from markethall.workloads.market.auctions.board import Board
from markethall.workloads.market.auctions.holdout import History, leave_one_out, splits
from markethall.workloads.market.auctions.reserve_price import Terms
from markethall.workloads.market.auctions.rules import market
from markethall.workloads.market.panel.frame import Frame
from markethall.workloads.market.scoring.calibration import BINS, bin_of, scored_chances
from markethall.workloads.market.scoring.resampling import ratio

ROW_METRICS = ("brier", "ece", "token_error", "cash_profit")
SURPLUS = "surplus"
GAP_CLOSED = "gap_closed"


@dataclass(frozen=True)
class Measures:
    """One arm's metrics as columns, whose mean over an agent's rows, or over all rows, is the metric."""

    pooled: Mapping[str, Floats]
    by_agent: Mapping[str, Floats]
    """As `pooled`, but with ECE's bins filled by each agent apart."""
    market_gap: Floats
    """Per task: how far a market on these forecasts falls short of full information."""
    surplus: Floats
    """Per task: what that market earns."""
    value: float
    """Of a solved task."""

    @classmethod
    def of(cls, frame: Frame, terms: Terms, value: float) -> "Measures":
        factor = ratio(frame.stated_cost, frame.cost)
        chances = scored_chances(frame)
        shared = {
            "brier": (chances - frame.y) ** 2,
            "token_error": np.abs(np.log2(np.where((factor > 0) & np.isfinite(factor), factor, np.nan))),
            "cash_profit": terms.profits(frame)["cash_profit"],
        }
        scored = replace(frame, p=chances)
        pooled, by_agent = (shared | {"ece": _ece_shares(scored, apart)} for apart in (False, True))
        return cls(pooled, by_agent, *_market(frame, value), value)

    @classmethod
    def mean(cls, many: Sequence["Measures"]) -> "Measures":
        return cls(
            {name: np.mean([one.pooled[name] for one in many], axis=0) for name in ROW_METRICS},
            {name: np.mean([one.by_agent[name] for one in many], axis=0) for name in ROW_METRICS},
            np.mean([one.market_gap for one in many], axis=0),
            np.mean([one.surplus for one in many], axis=0),
            many[0].value,
        )


def _ece_shares(frame: Frame, by_agent: bool) -> Floats:
    """Each row's error, signed as its bin's total is: their mean is exactly the ECE."""
    error = frame.p - frame.y
    bins = bin_of(np.nan_to_num(frame.p))
    if by_agent:
        bins += BINS * frame.agent
    return np.asarray(error * np.sign(np.bincount(bins, np.nan_to_num(error)))[bins], dtype=np.float64)


def _market(frame: Frame, value: float) -> tuple[Floats, Floats]:
    """Return, per task, the market's gap to full information and its surplus."""
    board, (gap, surplus) = Board.of(frame, value), np.full((2, len(frame.tasks)), np.nan)
    if board.frame.tasks and np.isfinite(board.scores()).any():
        on_board, result = np.isin(frame.tasks, board.frame.tasks), market(board)
        gap[on_board], surplus[on_board] = result.gap_split.sum(axis=1), result.surplus
    return gap, surplus


def baselines(frame: Frame, terms: Terms, value: float) -> dict[str, Measures]:
    """Forecasts that ask no model anything more. All but `recalibrated` ignore what the agents said."""
    known = np.isfinite(frame.cost)
    spent, priced = (
        np.bincount(frame.agent, values, len(frame.agents)).astype(np.float64)
        for values in (np.nan_to_num(frame.cost), known)
    )
    constant = replace(
        frame, p=np.full(len(known), frame.y.mean()), stated_cost=ratio(spent, priced)[frame.agent]
    )
    histories = [History(frame, fold) for fold in splits(len(frame.tasks))]
    biased = Measures.of(leave_one_out(frame), terms, value)
    no_market = np.full(len(frame.tasks), np.nan)
    return {
        "base_rate": Measures.of(constant, terms, value),
        "leave_one_out": replace(biased, market_gap=no_market, surplus=no_market),
        "held_out_rate": Measures.mean([Measures.of(one.uninformed, terms, value) for one in histories]),
        "recalibrated": Measures.mean([Measures.of(one.corrected, terms, value) for one in histories]),
    }
