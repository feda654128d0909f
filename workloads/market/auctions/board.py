"""Tasks against agents, and what it earns to send some of those agents to each task."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace

import numpy as np

from markethall.results.statistics import Floats, Indices
from markethall.workloads.market.panel.frame import Frame, Mask

GAP_CAUSES = ("wrong_agent", "hopeless_attempt", "left_solvable", "excess_cost")
TIE = 1e-12
"""Scores closer than this are tied: 0.7 * 2 - 0.2 and 0.65 * 2 - 0.1 differ only by rounding."""
LEAST_GAP = 1e-3
"""A market that comes within this share of the tasks' value of full information has no gap to close."""


@dataclass(frozen=True)
class RuleResult:
    """What a rule did, per task. Repeats and splits are averaged, so entries may be fractions."""

    attempts: Floats
    """One column per agent."""
    solved: Floats
    cost: Floats
    surplus: Floats
    gap_split: Floats
    """One column for each of GAP_CAUSES. They add up to the shortfall from full information."""
    payments: Floats
    """From the principal to the agents. NaN under a rule that sets no price."""

    @classmethod
    def mean(cls, results: Iterable["RuleResult"]) -> "RuleResult":
        listed = list(results)
        return cls(*(np.mean([getattr(one, field.name) for one in listed], axis=0) for field in fields(cls)))


@dataclass(frozen=True)
class Board:
    """A panel laid out as a grid of lots by agents, where a lot is one task in one repeat.

    Only lots for which every agent has an outcome and a cost are here.
    """

    frame: Frame
    """Ordered by lot and then by agent, so that each of its columns folds into a grid."""
    value: float

    @classmethod
    def of(cls, frame: Frame, value: float) -> "Board":
        """An agent whose cost is never known is left out, so that it does not take every task with it."""
        frame = frame.where(np.isfinite(frame.cost))
        kept, agent = np.unique(frame.agent, return_inverse=True)
        frame = replace(frame, agents=tuple(frame.agents[i] for i in kept), agent=agent)
        repeats, repeat = np.unique(frame.repeat, return_inverse=True)
        lot = frame.task * len(repeats) + repeat
        complete = np.flatnonzero(np.bincount(lot)[lot] == len(kept))
        return cls(frame.where(complete[np.lexsort((agent[complete], lot[complete]))]).renumbered(), value)

    def grid(self, column: Floats) -> Floats:
        """One line per lot, one column per agent."""
        return column.reshape(-1, len(self.frame.agents))

    @property
    def lot_task(self) -> Indices:
        return self.frame.task[:: len(self.frame.agents)]

    def scores(self, forecasts: Frame | None = None) -> Floats:
        """Expected surplus p v - c, by the agents' own forecasts or by others for the same rows."""
        forecasts = forecasts or self.frame
        return self.grid(forecasts.p * self.value - forecasts.stated_cost)

    def true_scores(self) -> Floats:
        return self.grid(self.frame.y * self.value - self.frame.cost)

    def result(self, attempts: Mask, payments: Floats | None = None) -> RuleResult:
        passes = self.grid(self.frame.y) == 1
        solved, tried, solvable = (attempts & passes).any(axis=1), attempts.any(axis=1), passes.any(axis=1)
        cost = np.where(attempts, self.grid(self.frame.cost), 0).sum(axis=1)
        surplus = self.value * solved - cost
        gap = np.maximum(0, self.true_scores().max(axis=1)) - surplus
        causes = np.column_stack([tried & solvable & ~solved, tried & ~solvable, ~tried, solved])
        paid = np.full(len(cost), np.nan) if payments is None else payments
        split = np.where(causes, gap[:, None], 0)
        return RuleResult(*map(self._per_task, (attempts, solved, cost, surplus, split, paid)))

    def _per_task(self, per_lot: Floats | Mask) -> Floats:
        repeats = np.bincount(self.lot_task)
        sums = np.add.reduceat(per_lot.astype(np.float64), np.cumsum(repeats) - repeats)
        return np.asarray((sums.T / repeats).T, dtype=np.float64)


def best_above(scores: Floats, floor: float = 0.0) -> Mask:
    """The highest score of each lot, if it is above the floor. Ties go to the first name; NaN is no bid."""
    bids = np.where(np.isnan(scores), -np.inf, scores)
    best = bids.max(axis=1, keepdims=True)
    winner = (bids >= best - TIE).argmax(axis=1)
    return np.asarray((np.arange(scores.shape[1]) == winner[:, None]) & (best > floor + TIE))
