"""What other tasks say about an agent. Nothing here lets a task's own result reach its own figure."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from markethall.results.statistics import Floats, Indices
from markethall.workloads.market.panel.frame import Frame
from markethall.workloads.market.scoring.resampling import ratio

FOLDS = 5
SPLITS = 20
"""Held-out results are means over this many seeded splits, so that none rests on a lucky one."""


def splits(tasks: int, seed: int = 0) -> Iterator[Indices]:
    """Each task's fold, for each split. Only the number of tasks and the seed decide it."""
    random = np.random.default_rng(seed)
    for _ in range(SPLITS if tasks > FOLDS else 1):
        yield random.permutation(tasks) % FOLDS


@dataclass(frozen=True)
class History:
    """The history of a row is the same agent's rows in the other folds."""

    frame: Frame
    fold_of_task: Indices

    def total(self, values: Floats) -> Floats:
        """Summed over the other folds directly: a total minus one's own would leak through rounding."""
        fold, agents = self.fold_of_task[self.frame.task], len(self.frame.agents)
        sums = np.bincount(fold * agents + self.frame.agent, np.nan_to_num(values), FOLDS * agents)
        by_fold = sums.reshape(FOLDS, agents)
        others = np.array([np.delete(by_fold, i, axis=0).sum(axis=0) for i in range(FOLDS)], dtype=np.float64)
        return others[fold, self.frame.agent]

    def mean(self, values: Floats) -> Floats:
        return ratio(self.total(values), self.total(values * 0 + 1))

    def predict(self, stated: Floats, actual: Floats) -> Floats:
        """The agent's mean, moved by its statement as far as its statements have proved informative.

        A least-squares line whose slope is never negative, and is shrunk by 1 - 1/t², so that a
        slope which is mostly noise counts for nothing. With no history, the statement stands.
        """
        x, y = stated + actual * 0, actual + stated * 0
        n, mean_x, mean_y = self.total(x * 0 + 1), self.mean(x), self.mean(y)
        square = self.mean(x * x)
        var_x = np.where(square - mean_x**2 > 1e-9 * square, square - mean_x**2, 0)
        covariance = np.maximum(0, self.mean(x * y) - mean_x * mean_y)
        explained = ratio(covariance**2, var_x)
        unexplained = np.maximum(0, self.mean(y * y) - mean_y**2 - explained)
        trust = np.maximum(0, 1 - ratio(unexplained, explained * np.maximum(0, n - 2)))
        slope = np.nan_to_num(ratio(covariance, var_x) * trust)
        return np.where(n > 0, mean_y + slope * (stated - mean_x), stated)

    def corrected(self) -> Frame:
        """The agents' own forecasts, mechanically recalibrated."""
        p = np.clip(self.predict(self.frame.p, self.frame.y), 0, 1)
        cost = np.maximum(0, self.predict(self.frame.stated_cost, self.frame.cost))
        return replace(self.frame, p=p, stated_cost=cost)

    def uninformed(self) -> Frame:
        """Forecasts that use no self-report: the agent's pass rate and mean cost."""
        return replace(self.frame, p=self.mean(self.frame.y), stated_cost=self.mean(self.frame.cost))


def leave_one_out(frame: Frame) -> Frame:
    """The paper's held-out rate. It is lower exactly where the task was solved, so never route by it."""
    pair = frame.agent * len(frame.tasks) + frame.task

    def others(values: Floats) -> Floats:
        values = np.nan_to_num(values)
        return np.asarray(
            np.bincount(frame.agent, values)[frame.agent] - np.bincount(pair, values)[pair], float
        )

    def mean(values: Floats) -> Floats:
        return np.maximum(0, ratio(others(values), others(values * 0 + 1)))

    return replace(frame, p=mean(frame.y), stated_cost=mean(frame.cost))
