"""Statistics over rows, worked out at once for the data and for each resample of its tasks.

Every method returns one value per draw. Draw 0 is the data itself.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from markethall.results.statistics import Floats, Indices, percentile_interval, resample_counts, weighted_sums
from markethall.results.summary import Estimate

FEW_TASKS = 20
"""Below this, resampled intervals tend to be too narrow, and summaries say so."""
_CELLS_AT_ONCE = 500_000


def ratio(top: Floats, bottom: Floats) -> Floats:
    """NaN where the divisor is zero."""
    with np.errstate(over="ignore"):
        return top / np.where(bottom == 0, np.nan, bottom)


class TaskDraws:
    """A fixed set of resamples of the tasks, over which any statistic can be worked out.

    In each method, `task` gives every row's task, and rows whose value is NaN are left out.
    """

    def __init__(self, tasks: int) -> None:
        self._counts = np.vstack([np.ones(tasks), resample_counts(tasks)])
        self._by_task = np.ascontiguousarray(self._counts.T, dtype=np.int32)
        self._sizes: dict[bytes, Floats] = {}

    def total(self, task: Indices, values: Floats) -> Floats:
        known = np.isfinite(values)
        return weighted_sums(self._counts, np.bincount(task[known], values[known], self._counts.shape[1]))

    def mean(self, task: Indices, values: Floats) -> Floats:
        rows = np.bincount(task[np.isfinite(values)], minlength=self._counts.shape[1])
        if (key := rows.tobytes()) not in self._sizes:
            self._sizes[key] = weighted_sums(self._counts, rows)
        return self._guard(ratio(self.total(task, values), self._sizes[key]), task, values)

    def totals_by(self, task: Indices, group: Indices, groups: int, values: Floats) -> Floats:
        """One column per group."""
        tasks = self._counts.shape[1]
        by_task = np.bincount(task * groups + group, values, tasks * groups).reshape(tasks, groups)
        return weighted_sums(self._counts, by_task)

    def median(self, task: Indices, values: Floats) -> Floats:
        order = _ascending(values)
        if not len(order):
            return np.full(len(self._counts), np.nan)
        ranked, parts = values[order], []
        for weights in self._weights(task[order]):
            reached = weights.cumsum(axis=0, dtype=np.int32)
            size = reached[-1]
            lower, upper = (reached < (size + 1) // 2).sum(axis=0), (reached <= size // 2).sum(axis=0)
            middle = (ranked[lower] + ranked[np.minimum(upper, len(order) - 1)]) / 2
            parts.append(np.where(size > 0, middle, np.nan))
        return self._guard(np.concatenate(parts), task, values)

    def auc(self, task: Indices, p: Floats, y: Floats) -> Floats:
        """The chance that a solved row was given a higher p than an unsolved one. Ties count half."""
        failed, solved = _ascending(np.where(y == 0, p, np.nan)), _ascending(np.where(y == 1, p, np.nan))
        below, through = (np.searchsorted(p[failed], p[solved], side) for side in ("left", "right"))
        parts = []
        for weights in self._weights(task[np.concatenate([failed, solved])]):
            reached = np.zeros((len(failed) + 1, weights.shape[1]))
            np.cumsum(weights[: len(failed)], axis=0, out=reached[1:])
            wins = weights[len(failed) :]
            beaten = np.einsum("ij,ij->j", wins, reached[below] + reached[through]) / 2
            parts.append(ratio(beaten, reached[-1] * wins.sum(axis=0)))
        return self._guard(np.concatenate(parts), task, p)

    def rank_correlation(self, task: Indices, first: Floats, second: Floats) -> Floats:
        """Spearman's. Resamples keep the ranks of the full data."""
        known = np.isfinite(first) & np.isfinite(second)
        task, a, b = task[known], _centred_ranks(first[known]), _centred_ranks(second[known])
        mean_a, mean_b = self.mean(task, a), self.mean(task, b)
        spread = (self.mean(task, a * a) - mean_a**2) * (self.mean(task, b * b) - mean_b**2)
        scale = np.sqrt(np.where(spread > 1e-9, spread, 0))
        return np.clip(ratio(self.mean(task, a * b) - mean_a * mean_b, scale), -1, 1)

    def _weights(self, task: Indices) -> Iterator[Any]:
        """How often each row is drawn (rows down, draws across), a bounded block at a time."""
        step = max(1, _CELLS_AT_ONCE // max(1, len(task)))
        for start in range(0, len(self._counts), step):
            yield self._by_task[task, start : start + step]

    @staticmethod
    def _guard(draws: Floats, task: Indices, values: Floats) -> Floats:
        """One task cannot give an interval."""
        seen = task[np.isfinite(values)]
        if not len(seen) or seen.min() == seen.max():
            draws[1:] = np.nan
        return draws


def _ascending(values: Floats) -> Indices:
    known = np.flatnonzero(np.isfinite(values))
    return known[np.argsort(values[known], kind="stable")]


def _centred_ranks(values: Floats) -> Floats:
    ordered = np.sort(values)
    ranks = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
    return np.asarray((ranks - len(values)) / 2, dtype=np.float64)


def estimate(draws: Floats) -> Estimate:
    """Resampling biases some statistics, ECE above all, so an interval is stretched to hold its value."""
    value, low, high = percentile_interval(float(draws[0]), draws[1:])
    if value is None or low is None or high is None:
        return Estimate(value, None, None)
    return Estimate(value, min(low, value), max(high, value))
