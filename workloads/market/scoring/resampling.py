"""Statistics over rows, worked out at once for the data and for each resample of its tasks.

A resample gives every task a random weight (the Bayesian bootstrap). A function that returns draws returns
one value for each resample, after the value of the data itself, which is draw 0.
"""

import math
from functools import lru_cache

import numpy as np

from markethall.results.statistics import (
    CONFIDENCE,
    MIN_TASKS,
    RESAMPLES,
    UNKNOWN,
    Floats,
    Indices,
    percentile_interval,
    student_reach,
    weighted_sums,
)
from markethall.results.summary import Estimate

MAX_BLOCKS = 1000
"""More tasks than this are dealt at random into this many blocks, and the blocks are resampled."""
MIN_OF_EACH_OUTCOME = 10
"""AUC has an interval only with this many tasks that have a pass, and as many that have a failure."""
_TAIL = (1 - CONFIDENCE) / 2


def ratio(top: Floats, bottom: Floats) -> Floats:
    """Divide, and give NaN where the divisor is zero."""
    with np.errstate(over="ignore"):
        return top / np.where(bottom == 0, np.nan, bottom)


@lru_cache(maxsize=4)
def _weights(blocks: int) -> Floats:
    return np.vstack([np.ones(blocks), np.random.default_rng(0).exponential(size=(RESAMPLES, blocks))])


_UNSEEN_WEIGHT = np.random.default_rng(1).exponential(size=RESAMPLES)


def count_tasks(task: Indices) -> int:
    """Return the number of different tasks among some rows."""
    return int(np.count_nonzero(np.bincount(task)))


class TaskDraws:
    """A fixed set of resamples of the tasks, over which any statistic can be worked out.

    In each method, `task` gives every row's task, and rows whose value is NaN are left out.
    """

    def __init__(self, tasks: int) -> None:
        self._blocks = min(tasks, MAX_BLOCKS)
        self._block = np.random.default_rng(0).permutation(tasks) % self._blocks
        self._weights = _weights(self._blocks)
        self._sizes: dict[bytes, Floats] = {}

    def _by_block(self, task: Indices, values: Floats) -> Floats:
        known = np.isfinite(values)
        return np.asarray(np.bincount(self._block[task[known]], values[known], self._blocks), np.float64)

    def total(self, task: Indices, values: Floats) -> Floats:
        return weighted_sums(self._weights, self._by_block(task, values))

    def totals_by(self, task: Indices, group: Indices, groups: int, values: Floats) -> Floats:
        """Return the draws of each group's total, with one column for each group."""
        by_block = np.bincount(self._block[task] * groups + group, values, self._blocks * groups)
        return weighted_sums(self._weights, by_block.reshape(self._blocks, groups))

    def _size(self, task: Indices) -> Floats:
        rows = np.bincount(self._block[task], minlength=self._blocks)
        if (key := rows.tobytes()) not in self._sizes:
            self._sizes[key] = weighted_sums(self._weights, rows)
        return self._sizes[key]

    def mean(self, task: Indices, values: Floats) -> Floats:
        """Return the draws of a mean. Under MIN_TASKS tasks all but draw 0 are NaN, and give no interval."""
        seen = task[np.isfinite(values)]
        draws = ratio(self.total(task, values), self._size(seen))
        if count_tasks(seen) < MIN_TASKS:
            draws[1:] = np.nan
        return draws

    def mean_within(
        self, task: Indices, values: Floats, least: float, most: float, refits: Floats | None = None
    ) -> Estimate:
        """Return the mean of a figure that lies between two limits, with an interval that few tasks keep.

        A few tasks may by luck hold no failure, and no resample of them would then show one. So each end of
        the interval adds one unseen task at that end's limit. For a pass rate, this is Clopper and Pearson's
        interval.

        Values that rest on a fit come with `refits`: one line of values for each fit to resampled tasks.
        The resamples take them in turn, so that the interval also allows for the luck of the fit.
        """
        known = np.isfinite(values)
        tasks = count_tasks(task[known])
        if not tasks:
            return UNKNOWN
        value = float(values[known].mean())
        if tasks == 1:
            return Estimate(value, None, None)
        sizes = self._size(task[known])[1:]
        if refits is None:
            totals = self.total(task, values)[1:]
        else:
            totals = np.empty(RESAMPLES)
            for i, line in enumerate(refits - refits.mean() + value):
                turns = slice(i, None, len(refits))
                totals[turns] = weighted_sums(self._weights[1:][turns], self._by_block(task, line))
        unseen = _UNSEEN_WEIGHT * known.sum() / tasks
        low = np.quantile((totals + unseen * least) / (sizes + unseen), _TAIL)
        high = np.quantile((totals + unseen * most) / (sizes + unseen), 1 - _TAIL)
        return Estimate(value, max(least, min(value, float(low))), min(most, max(value, float(high))))

    def amount(self, task: Indices, values: Floats) -> Estimate:
        """Return the mean of dollars or seconds. They have no upper limit, so the largest seen stands in."""
        known = np.isfinite(values)
        found = self.mean_within(task, values, 0.0, float(values[known].max(initial=0)))
        return found if count_tasks(task[known]) >= MIN_TASKS else Estimate(found.value, None, None)

    def median(self, task: Indices, values: Floats) -> Estimate:
        """Return the median. Its interval is that of the share of rows below it, read off the data."""
        known = np.isfinite(values)
        if not known.any():
            return UNKNOWN
        task, values = task[known], values[known]
        middle = float(np.median(values))
        if count_tasks(task) < MIN_TASKS:
            return Estimate(middle, None, None)
        below = np.zeros(len(values))
        below[np.argpartition(values, len(values) // 2)[: len(values) // 2]] = 1
        reach = min(0.5, _reach(task, below))
        low, high = (
            np.quantile(values, 0.5 - reach, method="lower"),
            np.quantile(values, 0.5 + reach, method="higher"),
        )
        return Estimate(middle, float(low), float(high))


def _reach(task: Indices, values: Floats) -> float:
    """Return half the width of Student's interval for a mean over rows that are clustered by task."""
    tasks = count_tasks(task)
    residuals = np.bincount(task, values - values.mean())
    error = math.sqrt(float((residuals**2).sum()) * tasks / (tasks - 1)) / len(values)
    return student_reach(tasks) * error


def auc(task: Indices, p: Floats, y: Floats) -> Estimate:
    """Return the chance that a solved row was given a higher p than an unsolved one. Ties count half.

    The interval is DeLong's, clustered by task and taken on the scale of log-odds.
    """
    from scipy.special import expit, logit

    solved, failed = np.isfinite(p) & (y == 1), np.isfinite(p) & (y == 0)
    if not solved.any() or not failed.any():
        return UNKNOWN
    beats, beaten = _share_below(p[solved], p[failed]), 1 - _share_below(p[failed], p[solved])
    value = float(beats.mean())
    rarer = min(count_tasks(task[solved]), count_tasks(task[failed]))
    if count_tasks(task) < MIN_TASKS or rarer < MIN_OF_EACH_OUTCOME or value in (0, 1):
        return Estimate(value, None, None)
    influence = np.zeros(len(p))
    influence[solved], influence[failed] = (beats - value) / solved.mean(), (beaten - value) / failed.mean()
    reach = _reach(task, influence) / (value * (1 - value))
    return Estimate(value, float(expit(logit(value) - reach)), float(expit(logit(value) + reach)))


def rank_correlation(task: Indices, first: Floats, second: Floats) -> Estimate:
    """Return Spearman's correlation.

    The interval is taken on Fisher's scale. It is never narrower than that of one normal pair for each row.
    """
    known = np.isfinite(first) & np.isfinite(second)
    if not known.any():
        return UNKNOWN
    task, a, b = task[known], *(_share_below(one[known], one[known]) for one in (first, second))
    if a.min() == a.max() or b.min() == b.max():
        return UNKNOWN
    a, b = (a - a.mean()) / a.std(), (b - b.mean()) / b.std()
    value = float(np.clip((a * b).mean(), -1, 1))
    if count_tasks(task) < MIN_TASKS or abs(value) > 1 - 1e-12:
        return Estimate(value, None, None)
    clustered = _reach(task, a * b - value * (a * a + b * b) / 2) / (1 - value**2)
    reach = max(clustered, student_reach(len(a)) * math.sqrt((1 + value**2 / 2) / (len(a) - 3)))
    return Estimate(value, math.tanh(math.atanh(value) - reach), math.tanh(math.atanh(value) + reach))


def _share_below(values: Floats, others: Floats) -> Floats:
    """Return, for each value, the share of the others that are below it. Ties count half."""
    ordered = np.sort(others)
    places = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
    return np.asarray(places / (2 * len(others)), dtype=np.float64)


def estimate(draws: Floats) -> Estimate:
    """Return draw 0 with the middle 95% of the other draws, stretched if need be to hold it."""
    value, low, high = percentile_interval(float(draws[0]), draws[1:])
    if value is None or low is None or high is None:
        return Estimate(value, None, None)
    return Estimate(value, min(low, value), max(high, value))


def scaled(figure: Estimate, factor: float) -> Estimate:
    """Return a figure and its interval times a positive factor, such as a mean as a total."""
    return Estimate(*(None if part is None else part * factor for part in figure))
