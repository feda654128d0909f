"""What other tasks say about an agent. Nothing here lets a task's own result reach its own figure."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle

import numpy as np

from markethall.results.statistics import Floats, Indices, resample_counts
from markethall.workloads.market.panel.frame import Frame
from markethall.workloads.market.scoring.resampling import ratio

FOLDS = 5
SPLITS = 20
"""Held-out results are means over this many seeded splits, so that none rests on a lucky one."""
_OTHER_FOLDS = ~np.eye(FOLDS, dtype=bool)[:, :, None]


def splits(tasks: int, seed: int = 0) -> Iterator[Indices]:
    """Each task's fold, for each split. Only the number of tasks and the seed decide it."""
    random = np.random.default_rng(seed)
    for _ in range(SPLITS if tasks > FOLDS else 1):
        yield random.permutation(tasks) % FOLDS


def histories(
    frame: Frame, seed: int = 0, group_of_task: Indices | None = None
) -> tuple[list["History"], list["History"]]:
    """Return a history for each split, and SPLITS more whose tasks are resampled.

    The first give a learned rule's figures, and the second show how much those owe to the luck of its
    training tasks. A group, such as a repository, is never split between folds. By default each task is one.
    """
    tasks = len(frame.tasks)
    group = np.arange(tasks) if group_of_task is None else group_of_task
    if not tasks or not group.max():
        return [], []
    folds = [fold_of_group[group] for fold_of_group in splits(int(group.max()) + 1, seed)]
    counts = resample_counts(tasks, resamples=SPLITS).astype(np.intp)
    resampled = [History(frame, fold, drawn) for fold, drawn in zip(cycle(folds), counts)]
    return [History(frame, fold) for fold in folds], resampled


@dataclass(frozen=True)
class History:
    """The history of a row is the same agent's rows in the other folds."""

    frame: Frame
    fold_of_task: Indices
    count_of_task: Indices | None = None
    """How many times each task counts as history. By default, once."""

    def folds(self, task: Indices) -> Iterator[tuple[Indices, Indices]]:
        """Given the task of each lot, yield for each fold the lots to learn from and the lots to act on.

        A lot to learn from is listed as many times as its task counts. There may be none.
        """
        fold, lots = self.fold_of_task[task], np.arange(len(task))
        counted = lots if self.count_of_task is None else np.repeat(lots, self.count_of_task[task])
        for held_out in np.unique(fold):
            yield counted[fold[counted] != held_out], lots[fold == held_out]

    def total(self, values: Floats) -> Floats:
        """Summed over the other folds directly: a total minus one's own would leak through rounding."""
        fold, agents = self.fold_of_task[self.frame.task], len(self.frame.agents)
        values = np.where(np.isnan(values), 0, values)
        if self.count_of_task is not None:
            values = values * self.count_of_task[self.frame.task]
        by_fold = np.bincount(fold * agents + self.frame.agent, values, FOLDS * agents).reshape(FOLDS, agents)
        others = np.where(_OTHER_FOLDS, by_fold, 0).sum(axis=1)
        return np.asarray(others[fold, self.frame.agent], dtype=np.float64)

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

    @cached_property
    def corrected(self) -> Frame:
        """The agents' own forecasts, mechanically recalibrated."""
        p = np.clip(self.predict(self.frame.p, self.frame.y), 0, 1)
        cost = np.maximum(0, self.predict(self.frame.stated_cost, self.frame.cost))
        return replace(self.frame, p=p, stated_cost=cost)

    @cached_property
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
