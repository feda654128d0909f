"""The reserve-price auction, in closed form.

Each row bids alone against a reserve drawn uniformly from 0 to `max_reserve`. It works when the
reserve is above its bid, is paid the reserve on success, and pays `penalty` on failure.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from itertools import product
from typing import Any

import numpy as np

from markethall.results.statistics import Floats, finite
from markethall.results.summary import Estimate
from markethall.workloads.market.panel.frame import Frame, check_amount, in_order
from markethall.workloads.market.panel.rows import PanelRow
from markethall.workloads.market.scoring.records import GridPoint, Profits
from markethall.workloads.market.scoring.resampling import TaskDraws, estimate

PENALTY = 2.0
MAX_RESERVE = 1.0
"""The paper's terms, in dollars."""
GRID_PENALTIES = (0.0, 0.25, 0.5, 1.0, 2.0)
GRID_RESERVES = (0.5, 1.0, 2.0, 5.0)
"""The grid, as multiples of the chosen penalty (of the paper's, if that is zero) and reserve."""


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

    def profits(self, frame: Frame) -> dict[str, Floats]:
        """Each row's expectation over the reserve. NaN wherever something that it needs is unknown."""
        top, y = self.max_reserve, frame.y
        bid = np.minimum(self.bids(frame), top)
        win = (top - bid) / top

        def surplus(price: Floats) -> Floats:
            return np.asarray(np.maximum(0, top - price) ** 2 / (2 * top))

        return {
            "win_rate": win,
            "expected_profit": frame.p * surplus(bid),
            "realized_profit": y * surplus(bid),
            "oracle_profit": y * surplus(frame.stated_cost),
            "cash_profit": win * (y * (top + bid) / 2 - (1 - y) * self.penalty - frame.cost) + 0.0,
            "full_information_profit": y * surplus(frame.cost),
        }


def auction(frame: Frame, draws: TaskDraws, terms: Terms, names: Sequence[str] = ()) -> dict[str, Estimate]:
    """Means per row. Where there are bids, the benchmarks stand on the rows that bid, as the bidders do."""
    profits = terms.profits(frame)
    silent = np.isnan(profits["win_rate"])
    return {
        name: estimate(draws.mean(frame.task, np.where(silent & ~silent.all(), np.nan, profits[name])))
        for name in names or profits
    }


def terms_grid(frame: Frame, draws: TaskDraws, terms: Terms) -> list[GridPoint]:
    """The auction again under other terms, since the terms drive the result."""
    agents, names = frame.by_agent(), list(Profits.model_fields)
    grid = []
    for share, multiple in product(GRID_PENALTIES, GRID_RESERVES):
        other = Terms(share * (terms.penalty or PENALTY), multiple * terms.max_reserve)
        each = {name: Profits(**auction(own, draws, other, names)) for name, own in agents.items()}
        grid.append(GridPoint(**asdict(other), agents=each, pooled=auction(frame, draws, other, names)))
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
