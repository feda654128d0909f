"""Tasks against agents, and what it earns to send some of those agents to each task."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np

from markethall.results.statistics import MIN_TASKS, Floats, Indices
from markethall.workloads.market.panel.frame import Frame, Mask

GAP_CAUSES = ("wrong_agent", "hopeless_attempt", "left_solvable", "excess_cost")
TIE = 1e-12
"""Scores closer than this are tied: 0.7 * 2 - 0.2 and 0.65 * 2 - 0.1 differ only by rounding."""
LEAST_GAP = 0.05
"""A market that comes within this share of the tasks' value of full information has no gap to close."""
CLEAR_GAP = 4
"""Nor has one whose gap is fewer than this many standard errors above zero."""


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
    surplus_bounds: Floats
    """Two columns: the least and the most surplus that the same choices allow, given what is missing."""
    refits: tuple["RuleResult", ...] = field(default=(), kw_only=True)
    """For a rule that learns from history: what it did with each of some resampled histories."""

    @classmethod
    def mean(cls, results: Iterable["RuleResult"], refits: Iterable["RuleResult"] = ()) -> "RuleResult":
        listed, names = list(results), [one.name for one in fields(cls) if one.name != "refits"]
        means = {name: np.mean([getattr(one, name) for one in listed], axis=0) for name in names}
        return cls(**means, refits=tuple(refits))


@dataclass(frozen=True)
class Board:
    """A panel laid out as a grid of lots by agents, where a lot is one task in one repeat.

    Every cell is filled. A missing outcome counts as a failure, and a missing cost as the agent's mean cost.
    """

    frame: Frame
    """Ordered by lot and then by agent, so that each of its columns folds into a grid."""
    value: float
    no_outcome: Mask
    no_cost: Mask
    """Grids of the cells that were filled in."""

    @classmethod
    def of(cls, frame: Frame, value: float, *, whole_only: bool = False) -> "Board":
        """Lay out a frame, in which a y of NaN is an errored attempt.

        An agent is left out if its cost is never known. A lot is left out if half of the agents never tried
        it, or if some did not and all tried another repeat of its task. With `whole_only`, all must have.
        """
        frame = frame.where(np.isfinite(frame.agent_means(frame.cost)))
        kept, agent = np.unique(frame.agent, return_inverse=True)
        repeats, repeat = np.unique(frame.repeat, return_inverse=True)
        _, first_row, lot = np.unique(
            frame.task * len(repeats) + repeat, return_index=True, return_inverse=True
        )
        row = np.full((len(first_row), len(kept)), -1)
        row[lot, agent] = np.arange(len(lot))
        tried, task = (row >= 0).sum(axis=1), frame.task[first_row]
        wanted = tried == len(kept)
        if not whole_only:
            wanted |= (2 * tried > len(kept)) & ~np.isin(task, task[wanted])
        absent = (row[wanted] < 0).ravel()
        usual_cost = frame.agent_means(frame.cost)[np.unique(agent, return_index=True)[1]]
        cells = frame.where(np.where(row >= 0, row, first_row[:, None])[wanted].ravel())
        agent = np.tile(np.arange(len(kept)), int(wanted.sum()))
        no_outcome, no_cost = absent | np.isnan(cells.y), absent | np.isnan(cells.cost)
        filled = replace(
            cells,
            agents=tuple(frame.agents[i] for i in kept),
            agent=agent,
            p=np.where(absent, np.nan, cells.p),
            stated_cost=np.where(absent, np.nan, cells.stated_cost),
            y=np.where(no_outcome, 0, cells.y),
            cost=np.where(no_cost, usual_cost[agent], cells.cost),
        )
        shape = (int(wanted.sum()), len(kept))
        return cls(filled.renumbered(), value, no_outcome.reshape(shape), no_cost.reshape(shape))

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

    @cached_property
    def cost_bounds(self) -> tuple[Floats, Floats]:
        """Grids of the costs, with each missing one at zero, and at its agent's dearest."""
        cost = self.grid(self.frame.cost)
        return np.where(self.no_cost, 0, cost), np.where(self.no_cost, cost.max(axis=0), cost)

    def result(self, attempts: Mask, payments: Floats | None = None) -> RuleResult:
        passes = self.grid(self.frame.y) == 1
        solved, tried, solvable = (attempts & passes).any(axis=1), attempts.any(axis=1), passes.any(axis=1)
        cost = np.where(attempts, self.grid(self.frame.cost), 0).sum(axis=1)
        surplus = self.value * solved - cost
        gap = np.maximum(0, self.true_scores().max(axis=1)) - surplus
        causes = np.column_stack([tried & solvable & ~solved, tried & ~solvable, ~tried, solved])
        paid = np.full(len(cost), np.nan) if payments is None else payments
        split = np.where(causes, gap[:, None], 0)
        bounds = self._surplus_bounds(attempts, solved)
        return RuleResult(*map(self.per_task, (attempts, solved, cost, surplus, split, paid, bounds)))

    def _surplus_bounds(self, attempts: Mask, solved: Mask) -> Floats:
        """At best, an attempt with no outcome passed, and no other attempt at its lot was needed."""
        cheapest, dearest = self.cost_bounds
        least = self.value * solved - np.where(attempts, dearest, 0).sum(axis=1)
        most = self.value * solved - np.where(attempts, cheapest, 0).sum(axis=1)
        if_passed = np.where(attempts & self.no_outcome, self.value - cheapest, -np.inf).max(axis=1)
        return np.column_stack([least, np.maximum(most, if_passed)])

    def per_task(self, per_lot: Floats | Mask) -> Floats:
        """Average lines, one for each lot, over each task's repeats."""
        if len(per_lot) == len(self.frame.tasks):
            return per_lot.astype(np.float64)
        repeats = np.bincount(self.lot_task)
        sums = np.add.reduceat(per_lot.astype(np.float64), np.cumsum(repeats) - repeats)
        return np.asarray((sums.T / repeats).T, dtype=np.float64)


def is_clear_gap(gaps: Floats, value: float) -> bool:
    """Whether a market's gap to full information, given by task, is sure enough to take a share of."""
    if len(gaps) < MIN_TASKS:
        return False
    return bool(gaps.mean() > max(LEAST_GAP * value, CLEAR_GAP * gaps.std(ddof=1) / np.sqrt(len(gaps))))


def best_above(scores: Floats, floor: float = 0.0) -> Mask:
    """The highest score of each lot, if it is above the floor. Ties go to the first name; NaN is no bid."""
    bids = np.where(np.isnan(scores), -np.inf, scores)
    best = bids.max(axis=1, keepdims=True)
    winner = (bids >= best - TIE).argmax(axis=1)
    return np.asarray((np.arange(scores.shape[1]) == winner[:, None]) & (best > floor + TIE))
