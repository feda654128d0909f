"""A run's net worths as one array, and the comparisons between agents that it supports."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from markethall.results import statistics
from markethall.results.ranking import Mask, Results
from markethall.results.statistics import Floats
from markethall.results.summary import Estimate


def known_mean(values: Floats, axis: int) -> Floats:
    """The mean of what is not NaN; NaN where there is nothing."""
    counts = np.isfinite(values).sum(axis=axis)
    return np.where(counts > 0, np.nansum(values, axis=axis) / np.maximum(counts, 1), np.nan)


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

    def results(self, errored: Mask | None = None) -> Results:
        """Return the episodes that have ended, for ranking. `errored` has the shape of `values`.

        A missing episode is taken to lie between $0 and the agent's best, or from lower if any shop ended so.
        """
        scored = np.isfinite(self.values)
        ended = scored if errored is None else scored | errored
        agent, seed, repeat = np.nonzero(ended)
        floor = float(self.values[scored].min(initial=0))
        ceiling = np.where(scored, self.values, floor).max(axis=(1, 2))
        return Results(
            agents=self.agents,
            agent=agent,
            unit=repeat if self.values.shape[1] == 1 else seed,
            score=self.values[ended],
            scored=scored[ended],
            worst=np.where(scored[ended], np.nan, floor),
            best=np.where(scored[ended], np.nan, ceiling[agent]),
            floor=floor,
            ceiling=ceiling,
        )

    def mean(self, agent: str) -> Estimate:
        return statistics.mean_interval(self.units[self.agents.index(agent)])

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
