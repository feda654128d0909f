"""Intervals and corrections, all seeded: the same data always gives the same figures.

The unit of resampling is the cluster (a task, a seed), never the row. NaN marks a missing value.
"""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markethall.results.summary import Estimate

CONFIDENCE = 0.95
POWER = 0.8
RESAMPLES = 1000
MIN_USABLE_RESAMPLES = 0.9
"""A bootstrap interval is given only if the statistic exists in this share of the resamples."""
MIN_TASKS = 30
"""With fewer tasks, only a mean that has known limits is given an interval. A rare large loss is too easily
missed, and simulation shows that other intervals then cover too seldom."""
MIN_IN_TAIL = 5
WIDEST = 4.0
"""Student's interval is withheld if it would reach further than this many deviations of one cluster."""
_NEGLIGIBLE = 1e-12

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
UNKNOWN = Estimate(None, None, None)


class Difference(NamedTuple):
    """A mean paired difference, whose interval and p-value allow for its whole family of comparisons."""

    estimate: Estimate
    p_value: float | None
    detectable: float | None
    """The smallest true difference that this many clusters would show four times in five."""
    alone: Estimate
    """The interval that it would have as the only comparison."""


def finite(value: Any) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def cluster_index(labels: Iterable[Hashable]) -> Indices:
    """Number the clusters from 0 in sorted order, so that the order of rows changes no result."""
    listed = list(labels)
    number = {label: i for i, label in enumerate(sorted(set(listed), key=str))}
    return np.array([number[label] for label in listed], dtype=np.intp)


def resample_counts(clusters: int, *, resamples: int = RESAMPLES) -> Floats:
    """How often each cluster is drawn: one row per resample. See `weighted_sums`."""
    draws = np.random.default_rng(0).integers(clusters, size=(resamples, clusters))
    draws += np.arange(resamples)[:, None] * clusters
    counts = np.bincount(draws.ravel(), minlength=resamples * clusters)
    return counts.reshape(resamples, clusters).astype(np.float64)


def weighted_sums(weights: Floats, values: NDArray[Any]) -> Floats:
    """`weights @ values` on one thread: BLAS's threads cost more than they save here, on a busy machine."""
    columns = np.ascontiguousarray(values.T, dtype=np.float64)
    return np.asarray(np.einsum("ij,...j->i...", weights, columns))


def percentile_interval(value: float | None, resampled: Floats) -> Estimate:
    usable = resampled[np.isfinite(resampled)]
    if finite(value) is None or not len(usable) or len(usable) < MIN_USABLE_RESAMPLES * len(resampled):
        return Estimate(finite(value), None, None)
    low, high = np.quantile(usable, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return Estimate(finite(value), float(low), float(high))


def cluster_bootstrap(statistic: Callable[[Indices], float], clusters: Iterable[Hashable]) -> Estimate:
    """`statistic` gets the indices of the rows drawn; `clusters` has one label per row."""
    index = cluster_index(clusters)
    if not len(index):
        return UNKNOWN
    rows = np.arange(len(index))
    if index.max() + 1 < MIN_TASKS:
        return Estimate(finite(statistic(rows)), None, None)
    counts = resample_counts(int(index.max()) + 1).astype(np.intp)
    resampled = np.array([statistic(np.repeat(rows, drawn[index])) for drawn in counts], dtype=np.float64)
    return percentile_interval(statistic(rows), resampled)


@lru_cache(maxsize=1024)
def _t_quantile(degrees: int, share: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees, share))


def student_reach(clusters: int, comparisons: int = 1) -> float:
    """Return how many standard errors an interval reaches, if so many `comparisons` are to hold together."""
    return _t_quantile(clusters - 1, 1 - (1 - CONFIDENCE) / 2 / max(1, comparisons))


@cache
def units_for_interval(comparisons: int = 1) -> int:
    """Return the fewest clusters for which Student's interval is given."""
    return next(n for n in itertools.count(2) if student_reach(n, comparisons) <= WIDEST * math.sqrt(n))


def too_few(unit: str, needed: int) -> str:
    """Return the words that stand where an interval or a verdict is withheld."""
    step = 10 ** max(0, len(str(needed)) - 2)  # Two digits, rounded up.
    return f"too few {unit}s; about {math.ceil(needed / step) * step:,} needed"


def mean_interval(values: ArrayLike, *, min_units: int = 2) -> Estimate:
    """Student's interval for a mean."""
    return difference(values, min_units=min_units).estimate


def paired_interval(first: ArrayLike, second: ArrayLike) -> Estimate:
    """The mean of first minus second, over the pairs in which both are known."""
    return mean_interval(np.asarray(first, dtype=np.float64) - np.asarray(second, dtype=np.float64))


def tail_interval(values: Floats, share: float, rival: Floats | None = None) -> Estimate:
    """Return the mean of the lowest `share` of the values, less that of a paired rival if there is one.

    The interval is Student's over each value's influence on that mean, with the degrees of freedom of the
    tail alone. It is withheld if the tail holds fewer than MIN_IN_TAIL values.
    """
    count = math.ceil(len(values) * share)

    def influence(own: Floats) -> Floats:
        ordered = np.sort(own)
        edge = ordered[min(count, len(own) - 1)]
        return np.asarray(edge + np.minimum(0, own - edge) * len(own) / count)

    pseudo = influence(values) if rival is None else influence(values) - influence(rival)
    mean = float(pseudo.mean())
    if count < MIN_IN_TAIL:
        return Estimate(mean, None, None)
    reach = student_reach(count) * float(pseudo.std(ddof=1)) / math.sqrt(len(values))
    return Estimate(mean, mean - reach, mean + reach)


def difference(differences: ArrayLike, *, comparisons: int = 1, min_units: int = 2) -> Difference:
    """Test paired differences against zero. With several `comparisons`, by Bonferroni's rule.

    There is no interval with fewer differences than `min_units` or `units_for_interval`. Pass MIN_TASKS for
    differences by task.
    """
    data = np.asarray(differences, dtype=np.float64)
    data = data[np.isfinite(data)]
    if len(data) < max(min_units, units_for_interval(comparisons)):
        return _untested(float(data.mean()) if len(data) else None)
    return _tested(float(data.mean()), float(data.std(ddof=1)) / math.sqrt(len(data)), len(data), comparisons)


def _untested(mean: float | None) -> Difference:
    lone = Estimate(finite(mean), None, None)
    return Difference(lone, None, None, lone)


def _tested(mean: float, error: float, count: int, family: int, largest: Floats | None = None) -> Difference:
    """By max-T where its `largest` ratios are given, and else by Bonferroni's rule.

    Few clusters have few sign patterns, so max-T is kept between Student's result and Bonferroni's.
    """
    from scipy.special import stdtr

    if error <= _NEGLIGIBLE:
        exact = Estimate(mean, mean, mean)
        return Difference(exact, 1.0 if abs(mean) < _NEGLIGIBLE else None, None, exact)
    p_alone = 2 * float(stdtr(count - 1, -abs(mean) / error))
    single, critical = student_reach(count), student_reach(count, family)
    p_value = min(1.0, p_alone * family)
    if largest is not None:
        critical = min(critical, max(single, float(largest[int(CONFIDENCE * len(largest))])))
        p_value = min(p_value, max(p_alone, float((largest >= abs(mean) / error).mean())))
    together, alone = (
        Estimate(mean, mean - reach * error, mean + reach * error) for reach in (critical, single)
    )
    return Difference(together, p_value, (critical + _t_quantile(count - 1, POWER)) * error, alone)


def simultaneous_differences(totals: Floats, sizes: Floats) -> list[Difference]:
    """Max-T: intervals that all hold together 95% of the time, using the comparisons' correlation.

    Both arrays have one row per cluster and one column per comparison: the sum of the paired
    differences in that cluster, and how many there are (0 where the cluster takes no part).
    The reference distribution flips the sign of whole clusters. A column needs MIN_TASKS clusters.
    """
    counts, rows = ((sizes > 0) | (totals != 0)).sum(axis=0), np.maximum(sizes.sum(axis=0), _NEGLIGIBLE)
    means = totals.sum(axis=0) / rows
    residuals = totals - sizes * means
    squares = (residuals**2).sum(axis=0)
    factor = counts / np.maximum(counts - 1, 1)
    errors = np.sqrt(factor * squares) / rows
    varies = (counts >= MIN_TASKS) & (errors > _NEGLIGIBLE)
    signs = 2.0 * np.random.default_rng(0).integers(2, size=(2 * RESAMPLES, len(totals)), dtype=bool) - 1
    flipped = weighted_sums(signs, residuals[:, varies])
    spread = squares[varies] - flipped**2 / counts[varies]
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.abs(flipped) / np.sqrt(np.maximum(factor[varies] * spread, 0))
    largest, family = np.sort(ratios.max(axis=1, initial=0)), int(varies.sum())
    columns = zip(means.tolist(), errors.tolist(), counts.tolist(), strict=True)
    return [
        _tested(mean, error, count, family, largest)
        if count >= MIN_TASKS
        else _untested(mean if count else None)
        for mean, error, count in columns
    ]


def minimum_detectable_effect(spread: float, clusters: int, *, comparisons: int = 1) -> float | None:
    """The smallest mean difference found four times in five. `spread` is its deviation per cluster."""
    if clusters < 2:
        return None
    reach = student_reach(clusters, comparisons) + _t_quantile(clusters - 1, POWER)
    return reach * spread / math.sqrt(clusters)


def units_needed(effect: float, spread: float, comparisons: int = 1, power: float = POWER) -> int:
    """Return the fewest clusters that show a mean difference of `effect` with the chance `power`."""
    from scipy.special import ndtri

    normal = float(ndtri(1 - (1 - CONFIDENCE) / 2 / comparisons) + ndtri(power))
    # The normal distribution asks for slightly fewer than Student's does, so the search starts there.
    count = max(units_for_interval(comparisons), math.floor((normal * spread / effect) ** 2))
    for clusters in range(count, count + 100):
        reach = student_reach(clusters, comparisons) + _t_quantile(clusters - 1, power)
        if reach * spread <= effect * math.sqrt(clusters):
            break
    return clusters


def proportion_interval(successes: float, trials: float) -> Estimate:
    """Wilson's interval, which stays honest at none and at all."""
    if trials <= 0:
        return UNKNOWN
    from statistics import NormalDist

    z, rate = NormalDist().inv_cdf((1 + CONFIDENCE) / 2), successes / trials
    centre = (successes + z * z / 2) / (trials + z * z)
    reach = z * math.sqrt(trials * rate * (1 - rate) + z * z / 4) / (trials + z * z)
    return Estimate(rate, max(0.0, min(rate, centre - reach)), min(1.0, max(rate, centre + reach)))
