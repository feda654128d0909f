"""Intervals and corrections, all seeded: the same data always gives the same figures.

The unit of resampling is the cluster (a task, a seed), never the row. NaN marks a missing value.
"""

import math
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from markethall.results.summary import Estimate

CONFIDENCE = 0.95
POWER = 0.8
RESAMPLES = 1000
MIN_USABLE_RESAMPLES = 0.9
"""A bootstrap interval is given only if the statistic exists in this share of the resamples."""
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
    if index.max() == 0:
        return Estimate(finite(statistic(rows)), None, None)
    counts = resample_counts(int(index.max()) + 1).astype(np.intp)
    resampled = np.array([statistic(np.repeat(rows, drawn[index])) for drawn in counts], dtype=np.float64)
    return percentile_interval(statistic(rows), resampled)


def _t_quantile(degrees: int, share: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees, share))


def mean_interval(values: ArrayLike) -> Estimate:
    """Student's interval for a mean."""
    return difference(values).estimate


def paired_interval(first: ArrayLike, second: ArrayLike) -> Estimate:
    """The mean of first minus second, over the pairs in which both are known."""
    return mean_interval(np.asarray(first, dtype=np.float64) - np.asarray(second, dtype=np.float64))


def difference(differences: ArrayLike, *, comparisons: int = 1) -> Difference:
    """Test paired differences against zero. With several `comparisons`, by Bonferroni's rule."""
    data = np.asarray(differences, dtype=np.float64)
    data = data[np.isfinite(data)]
    error = float(data.std(ddof=1)) / math.sqrt(len(data)) if len(data) > 1 else math.nan
    return _tested(float(data.mean()) if len(data) else math.nan, error, len(data), comparisons)


def _tested(mean: float, error: float, count: int, family: int, largest: Floats | None = None) -> Difference:
    """By max-T where its `largest` ratios are given, and else by Bonferroni's rule.

    Few clusters have few sign patterns, so max-T is kept between Student's result and Bonferroni's.
    """
    from scipy.special import stdtr

    if count < 2:
        lone = Estimate(finite(mean) if count else None, None, None)
        return Difference(lone, None, None, lone)
    if error <= _NEGLIGIBLE:
        exact = Estimate(mean, mean, mean)
        return Difference(exact, 1.0 if abs(mean) < _NEGLIGIBLE else None, None, exact)
    tail, p_alone = (1 - CONFIDENCE) / 2, 2 * float(stdtr(count - 1, -abs(mean) / error))
    single, critical = _t_quantile(count - 1, 1 - tail), _t_quantile(count - 1, 1 - tail / family)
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
    The reference distribution flips the sign of whole clusters.
    """
    counts, rows = ((sizes > 0) | (totals != 0)).sum(axis=0), np.maximum(sizes.sum(axis=0), _NEGLIGIBLE)
    means = totals.sum(axis=0) / rows
    residuals = totals - sizes * means
    squares = (residuals**2).sum(axis=0)
    factor = counts / np.maximum(counts - 1, 1)
    errors = np.sqrt(factor * squares) / rows
    varies = (counts > 1) & (errors > _NEGLIGIBLE)
    signs = 2.0 * np.random.default_rng(0).integers(2, size=(2 * RESAMPLES, len(totals)), dtype=bool) - 1
    flipped = weighted_sums(signs, residuals[:, varies])
    spread = squares[varies] - flipped**2 / counts[varies]
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.abs(flipped) / np.sqrt(np.maximum(factor[varies] * spread, 0))
    largest, family = np.sort(ratios.max(axis=1, initial=0)), int(varies.sum())
    columns = zip(means.tolist(), errors.tolist(), counts.tolist(), strict=True)
    return [_tested(mean, error, count, family, largest) for mean, error, count in columns]


def minimum_detectable_effect(spread: float, clusters: int, *, comparisons: int = 1) -> float | None:
    """The smallest mean difference found four times in five. `spread` is its deviation per cluster."""
    if clusters < 2:
        return None
    critical = _t_quantile(clusters - 1, 1 - (1 - CONFIDENCE) / 2 / max(1, comparisons))
    return (critical + _t_quantile(clusters - 1, POWER)) * spread / math.sqrt(clusters)


def proportion_interval(successes: float, trials: float) -> Estimate:
    """Wilson's interval, which stays honest at none and at all."""
    if trials <= 0:
        return UNKNOWN
    from statistics import NormalDist

    z, rate = NormalDist().inv_cdf((1 + CONFIDENCE) / 2), successes / trials
    centre = (successes + z * z / 2) / (trials + z * z)
    reach = z * math.sqrt(trials * rate * (1 - rate) + z * z / 4) / (trials + z * z)
    return Estimate(rate, max(0.0, min(rate, centre - reach)), min(1.0, max(rate, centre + reach)))
