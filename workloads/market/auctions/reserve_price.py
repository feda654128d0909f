"""The reserve-price auction, in closed form.

Each row bids alone against a reserve drawn uniformly from 0 to `max_reserve`. It works when the
reserve is above its bid, is paid the reserve on success, and pays `penalty` on failure.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from itertools import product
from typing import Any

import numpy as np

from markethall.results.statistics import Floats, finite
from markethall.results.summary import Estimate
from markethall.workloads.market.panel.frame import Frame, check_amount, in_order
from markethall.workloads.market.panel.rows import PanelRow
from markethall.workloads.market.scoring.records import GridPoint, Profits
from markethall.workloads.market.scoring.resampling import TaskDraws

PENALTY = 2.0
MAX_RESERVE = 1.0
"""The paper's terms, in dollars."""
GRID_PENALTIES = (0.0, 0.25, 0.5, 1.0, 2.0)
GRID_RESERVES = (0.5, 1.0, 2.0, 5.0)
"""The grid, as multiples of the chosen penalty (of the paper's, if that is zero) and reserve."""
_OF_BIDS = ("win_rate", "expected_profit", "realized_profit", "oracle_profit", "cash_profit")


@dataclass(frozen=True)
class Terms:
    """The auction's terms in dollars: what a failure forfeits, and the top of the reserve's range."""

    penalty: float = PENALTY
    max_reserve: float = MAX_RESERVE

    def __post_init__(self) -> None:
        check_amount("the penalty", self.penalty, zero_ok=True)
        check_amount("the largest reserve", self.max_reserve)

    def bids(self, frame: Frame) -> Floats:
        """The break-even price: infinite at p = 0, NaN with no forecast or no stated cost."""
        needed: Floats = frame.stated_cost + self.penalty * (1 - frame.p)
        with np.errstate(all="ignore"):
            return np.asarray(np.where((frame.p == 0) & np.isfinite(needed), np.inf, needed / frame.p))

    def surplus(self, price: Floats) -> Floats:
        """Return the mean amount by which the reserve is above a price."""
        return np.asarray(np.maximum(0, self.max_reserve - price) ** 2 / (2 * self.max_reserve))

    def cash(self, frame: Frame, bids: Floats) -> Floats:
        """Return what each row banks with these bids."""
        top, bid = self.max_reserve, np.minimum(bids, self.max_reserve)
        if_it_wins = np.where(frame.y == 1, (top + bid) / 2, -self.penalty) - frame.cost
        return np.asarray((top - bid) / top * if_it_wins + 0.0)  # Adding zero turns -0.0 into 0.0.

    def profits(self, frame: Frame) -> dict[str, Floats]:
        """Return each row's expectations over the reserve, by the names of `AgentScores`.

        A row that makes no bid earns nothing, and one with no actual cost is charged its agent's mean. A
        figure is NaN where the forecast is still owed, and where the whole panel lacks what it needs.
        """
        top, bid = self.max_reserve, np.minimum(self.bids(frame), self.max_reserve)
        frame = replace(frame, cost=frame.charged_cost())
        benchmark = {"full_information_profit": frame.y * self.surplus(frame.cost)}
        if np.isnan(bid).all():
            return dict.fromkeys(_OF_BIDS, bid) | benchmark
        silent = np.isnan(bid)
        bid = np.where(silent, top, bid)
        figures = {
            "win_rate": (top - bid) / top,
            "expected_profit": np.nan_to_num(frame.p) * self.surplus(bid),
            "realized_profit": frame.y * self.surplus(bid),
            "oracle_profit": frame.y * self.surplus(np.where(silent, top, frame.stated_cost)),
            "cash_profit": self.cash(frame, bid),
        }
        owed = frame.forecast_owed == 1
        return {name: np.where(owed, np.nan, column) for name, column in (figures | benchmark).items()}


def mean_profits(
    frame: Frame, profits: Mapping[str, Floats], draws: TaskDraws, terms: Terms
) -> dict[str, Estimate]:
    """Return the means per row of some of the frame's `Terms.profits`."""
    most = terms.max_reserve / 2
    worst_loss = terms.penalty + float(np.nanmax(frame.cost, initial=0))
    limits = {"win_rate": (0.0, 1.0), "cash_profit": (-worst_loss, most)}
    return {
        name: draws.mean_within(frame.task, column, *limits.get(name, (0.0, most)))
        for name, column in profits.items()
    }


def terms_grid(frame: Frame, draws: TaskDraws, terms: Terms) -> list[GridPoint]:
    """The auction again under other terms, since the terms drive the result."""
    rows, agents, grid = frame.rows_by_agent(), frame.by_agent(), []
    for share, multiple in product(GRID_PENALTIES, GRID_RESERVES):
        other = Terms(share * (terms.penalty or PENALTY), multiple * terms.max_reserve)
        profits = {name: one for name, one in other.profits(frame).items() if name in Profits.model_fields}
        each = {
            agent: mean_profits(own, {name: one[rows[agent]] for name, one in profits.items()}, draws, other)
            for agent, own in agents.items()
        }
        grid.append(
            GridPoint(**asdict(other), agents=each, pooled=mean_profits(frame, profits, draws, other))
        )
    return grid


def settled_rows(rows: Sequence[PanelRow], terms: Terms) -> list[dict[str, Any]]:
    """One record per forecast, for auctions.parquet. The bid is None at p = 0: no price would do."""
    forecasts = [row for row in in_order(rows) if row.p is not None]
    frame = Frame.of(forecasts)
    figures = {"stated_cost": frame.stated_cost, "blended_cost": frame.blended_cost, "bid": terms.bids(frame)}
    columns = {name: values.tolist() for name, values in (figures | terms.profits(frame)).items()}
    names = [field.name for field in fields(PanelRow) if field.name != "forecast_owed"]
    fixed = asdict(terms)
    return [
        {name: getattr(row, name) for name in names}
        | fixed
        | {name: finite(values[i]) for name, values in columns.items()}
        for i, row in enumerate(forecasts)
    ]
