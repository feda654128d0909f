"""A run's net worths as one array, and the comparisons between agents that it supports."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from markethall.results import statistics
from markethall.results.statistics import Difference, Floats
from markethall.results.summary import Estimate
from markethall.workloads.arena.analysis.figures import PairDifference

MAX_RESAMPLED_UNITS = 2000
"""Beyond this many seeds, resampling costs too much memory, and intervals are narrow without it."""
_FITTING_ROUNDS = 50


def known_mean(values: Floats, axis: int) -> Floats:
    """The mean of what is not NaN; NaN where there is nothing."""
    counts = np.isfinite(values).sum(axis=axis)
    return np.where(counts > 0, np.nansum(values, axis=axis) / np.maximum(counts, 1), np.nan)


def _pair(first: str, second: str, found: Difference) -> PairDifference:
    _, low, high = found.estimate
    winner = None
    if low is not None and high is not None and not low <= 0 <= high:
        winner = first if low > 0 else second
    return PairDifference(
        first=first, second=second, winner=winner, p_value=found.p_value, difference=found.estimate
    )


@dataclass(frozen=True)
class Rank:
    """An agent's place, and the agents that the data cannot separate it from."""

    place: int
    """One more than the number of agents that are shown to be better; never above one listed before it."""
    tied_with: tuple[str, ...]


@dataclass(frozen=True)
class Scores:
    """The net worths of all episodes of one leaderboard."""

    agents: Sequence[str]
    values: Floats
    """By agent, seed and repeat. NaN where an episode has no score."""

    @cached_property
    def units(self) -> Floats:
        """Each agent's independent observations: its mean on each seed, or its repeats of the only seed."""
        return self.values[:, 0, :] if self.values.shape[1] == 1 else known_mean(self.values, axis=2)

    @cached_property
    def present(self) -> list[str]:
        """The agents that have any score."""
        return [agent for agent, row in zip(self.agents, self.units, strict=True) if np.isfinite(row).any()]

    def of(self, agents: Sequence[str]) -> "Scores":
        return Scores(agents, self.values[[self.agents.index(agent) for agent in agents]])

    def best_first(self) -> "Scores":
        """By mean, less each world's ease, so that an agent gains nothing by having missed the hard ones."""
        cells = known_mean(self.values, axis=2)
        means = known_mean(cells, axis=1)
        for _ in range(_FITTING_ROUNDS if np.isnan(cells).any() else 0):
            means = known_mean(cells - known_mean(cells - means[:, None], axis=0), axis=1)
        ordered = sorted(zip(np.nan_to_num(-means, nan=np.inf), self.agents, strict=True))
        return self.of([agent for _, agent in ordered])

    def mean(self, agent: str) -> Estimate:
        return statistics.mean_interval(self.units[self.agents.index(agent)])

    @cached_property
    def gaps(self) -> list[PairDifference]:
        """Every pair of agents, with intervals that all hold together 95% of the time."""
        pairs = list(itertools.combinations(range(len(self.agents)), 2))
        if not pairs:
            return []
        apart = np.stack([self.units[i] - self.units[j] for i, j in pairs], axis=1)
        if len(apart) > MAX_RESAMPLED_UNITS:
            found = [statistics.difference(column, comparisons=len(pairs)) for column in apart.T]
        else:
            known = np.isfinite(apart).astype(np.float64)
            found = statistics.simultaneous_differences(np.nan_to_num(apart), known)
        return [_pair(self.agents[i], self.agents[j], gap) for (i, j), gap in zip(pairs, found, strict=True)]

    @cached_property
    def ranks(self) -> dict[str, Rank]:
        """For agents that are listed best first."""
        winners: dict[str, dict[str, str | None]] = {agent: {} for agent in self.agents}
        for gap in self.gaps:
            winners[gap.first][gap.second] = winners[gap.second][gap.first] = gap.winner
        ranks, place = {}, 1
        for agent, against in winners.items():
            place = max(place, 1 + sum(winner == rival for rival, winner in against.items()))
            ranks[agent] = Rank(place, tuple(rival for rival, winner in against.items() if winner is None))
        return ranks

    def share_of_profit(self, agent: str, reference: Floats, capital: float) -> Estimate:
        """The agent's profit over that of `reference` (a net worth per seed), on the seeds of both."""
        own = self.units[self.agents.index(agent)] - capital
        other = np.broadcast_to(reference - capital, own.shape)
        shared = np.isfinite(own) & np.isfinite(other)
        own, other = own[shared], other[shared]
        if other.sum() <= 0:
            return statistics.UNKNOWN
        share = float(own.sum() / other.sum())
        # The delta method: a ratio's error is that of the mean residual, in units of the denominator.
        _, low, high = statistics.mean_interval((own - share * other) / other.mean())
        return Estimate(share, None if low is None else share + low, None if high is None else share + high)
