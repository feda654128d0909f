"""What a simulated study prints, and how often that turns out to be true."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from markethall.results.summary import Estimate

Means = Mapping[tuple[str, str], float]
"""The mean of each printed value over all simulations, by figure and subject."""
_ROUNDING = 1e-9


class Interval(NamedTuple):
    """One printed interval of a figure, for one subject, such as an agent."""

    figure: str
    subject: str
    estimate: Estimate
    truth: float | Callable[[Means], float] | None = None
    """By default, the mean of the value over all simulations. That suits any mean or total over tasks."""
    together: bool = False
    """The figure's intervals are said to hold together, so one miss counts against them all."""


class Verdict(NamedTuple):
    """A printed judgement, such as a column of ranks. `right` is None where it was withheld."""

    figure: str
    right: bool | None


Claim = Interval | Verdict


class Study(NamedTuple):
    """`simulate` takes a generator, a size and whether there is a true effect."""

    title: str
    unit: str
    simulations: int
    simulate: Callable[[np.random.Generator, int, bool], Iterable[Claim]]


def tally(simulations: Sequence[Sequence[Claim]]) -> dict[str, list[bool]]:
    """Return, for each figure, whether it held each time that it was printed."""
    values = defaultdict(list)
    for claims in simulations:
        for one in claims:
            if isinstance(one, Interval) and one.estimate.value is not None:
                values[one.figure, one.subject].append(one.estimate.value)
    means = {key: fmean(own) for key, own in values.items()}
    held: dict[str, list[bool]] = {}
    for claims in simulations:
        families: dict[str, bool] = {}
        for one in claims:
            outcomes = held.setdefault(one.figure, [])
            right = one.right if isinstance(one, Verdict) else _covers(one, means)
            if right is None:
                continue
            if isinstance(one, Interval) and one.together:
                families[one.figure] = families.get(one.figure, True) and right
            else:
                outcomes.append(right)
        for figure, right in families.items():
            held[figure].append(right)
    return held


def _covers(interval: Interval, means: Means) -> bool | None:
    _, low, high = interval.estimate
    if low is None or high is None:
        return None
    truth = means[interval.figure, interval.subject] if interval.truth is None else interval.truth
    if callable(truth):
        truth = truth(means)
    return low - _ROUNDING <= truth <= high + _ROUNDING


def ranks_hold(ranks: Mapping[str, Sequence[int]], truth: Mapping[str, float]) -> bool:
    """Say whether each range holds every place that its agent shares. A higher truth is better."""
    scores = np.array([truth[name] for name in ranks])
    return all(
        best <= 1 + (scores > truth[name]).sum() and worst >= (scores >= truth[name]).sum()
        for name, (best, worst) in ranks.items()
    )
