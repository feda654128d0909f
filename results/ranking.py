"""Ranks as ranges, which allow for noise and for missing results.

An agent's best place is one more than the number of agents shown to be better, and its worst place is the
number of agents less those shown to be worse. All these claims hold together 95% of the time. A claim must
hold with the winner's missing results at their worst and the loser's at their best, so losing a result never
improves an agent's worst place.
"""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from markethall.results.statistics import (
    UNKNOWN,
    Floats,
    Indices,
    difference,
    student_reach,
    too_few,
    units_for_interval,
    units_needed,
)
from markethall.results.summary import Caution, Estimate, Rank

Mask = NDArray[np.bool_]

MIN_COVERAGE = 0.9
"""An agent is ranked only if it has this share of its results."""
_MOST_WORTH_NAMING = 10_000
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Results:
    """The trials that have ended, as columns. A unit is what agents are paired on: a task or a seed.

    A higher score is better.
    """

    agents: Sequence[str]
    agent: Indices
    unit: Indices
    score: Floats
    """NaN where the trial has none."""
    scored: Mask
    """The trials that count toward their agent's coverage."""
    worst: Floats
    best: Floats
    """What each trial could have scored, had nothing been missing. Both are NaN where nothing is."""
    floor: float
    ceiling: Floats
    """The least and, for each agent, the most that it could have scored on a unit where it has no trial."""


class Pair(NamedTuple):
    """The score of `first` minus that of `second`, on the units that both have."""

    first: str
    second: str
    winner: str | None
    p_value: float | None
    difference: Estimate
    needed: int | None
    """With no winner: about how many units would show a difference of this size, if more would help."""


def has_enough_results(coverage: float) -> bool:
    """Say whether this share of its results is enough for an agent to be ranked, or an arm to be judged."""
    return coverage >= MIN_COVERAGE - _ROUNDING


def separation(winner: str | None, needed: int | None, unit: str, lead: Estimate = UNKNOWN) -> str:
    """Say whether the data separate a pair of agents. `lead` is their difference where both have results."""
    if winner is not None:
        return "yes"
    if lead.low is not None and lead.high is not None and (lead.low > _ROUNDING or lead.high < -_ROUNDING):
        return "no: results are missing"
    return "no" if needed is None else too_few(unit, needed)


def coverage_warnings(coverage: Mapping[str, float], unit: str, by: str = "") -> list[Caution]:
    """Return a warning for each agent that has too few results to be ranked, `by` one of several measures."""
    unranked = f"It is not ranked by {by}" if by else "It is not ranked"
    return [
        Caution(
            f"{unranked}: it has results for {math.floor(100 * share + 1e-9)}% of the {unit}s, and a "
            f"rank needs {MIN_COVERAGE:.0%}.",
            agent,
            label="low coverage",
        )
        for agent, share in coverage.items()
        if not has_enough_results(share) and len(coverage) > 1
    ]


class Ranking:
    """Ranks agents on the units that at least half of them have tried.

    With fewer than `min_units` of those, no agent is shown to be better than another.
    """

    def __init__(self, results: Results, *, min_units: int = 2) -> None:
        self.agents = agents = list(results.agents)
        self.comparisons = max(1, len(agents) * (len(agents) - 1) // 2)
        self.least_units = max(min_units, units_for_interval(self.comparisons))
        """The fewest units on which a pair is compared."""
        self._results, self._shape = results, (len(agents), int(results.unit.max(initial=0)) + 1)
        self._scores = self._by_unit(results.score)
        scored = self._by_unit(results.scored.astype(np.float64))
        in_play = 2 * np.isfinite(scored).sum(axis=0) >= len(agents)
        self.units = int(in_play.sum())

        doubtful = np.isfinite(results.worst)
        low = self._by_unit(np.where(doubtful, results.worst, results.score))[:, in_play]
        high = self._by_unit(np.where(doubtful, results.best, results.score))[:, in_play]
        self._low = np.where(np.isnan(low), results.floor, low)
        self._high = np.where(np.isnan(high), results.ceiling[:, None], high)
        self._whole = (self._by_unit(doubtful.astype(np.float64))[:, in_play] == 0).all(axis=1)

        shares = np.nansum(scored[:, in_play], axis=1) / max(1, self.units)
        self.coverage = dict(zip(agents, shares.tolist(), strict=True))
        """Each agent's share of its results."""
        self._ranked = shares >= MIN_COVERAGE - _ROUNDING
        cautious = self._by_unit(np.where(results.scored, results.score, results.worst))[:, in_play]
        totals = np.where(np.isnan(cautious), results.floor, cautious).sum(axis=1)
        listed = sorted(zip(~self._ranked, shares == 0, -totals.round(9), agents, strict=True))
        self.order = [name for *_, name in listed]
        """Best first, with missing results at their worst. Agents that are not ranked come last."""

    def _by_unit(self, values: Floats) -> Floats:
        """Average over repeats, into one line for each agent and one column for each unit."""
        known, size = np.isfinite(values), self._shape[0] * self._shape[1]
        cell = (self._results.agent * self._shape[1] + self._results.unit)[known]
        counts = np.bincount(cell, minlength=size)
        means = np.bincount(cell, values[known], size) / np.maximum(counts, 1)
        return np.where(counts > 0, means, np.nan).reshape(self._shape)

    @cached_property
    def _beats(self) -> Mask:
        """Whether the agent of each line is shown to be better than the agent of each column."""
        beats = np.zeros((len(self.agents), len(self.agents)), dtype=bool)
        if self.units < self.least_units:
            return beats
        reach = student_reach(self.units, self.comparisons)
        for i in np.flatnonzero(self._ranked):
            leads = self._low[i] - self._high
            errors = leads.std(axis=1, ddof=1) / np.sqrt(self.units)
            by_student = self._whole[i] & self._whole & (leads.mean(axis=1) > reach * errors + _ROUNDING)
            beats[i] = by_student
            beats[i, ~by_student] = _clearly_positive(leads[~by_student], reach)
        return np.asarray(beats & self._ranked)

    @cached_property
    def ranks(self) -> dict[str, Rank]:
        """The ranges of the agents that are ranked, in order."""
        best, worst = 1 + self._beats.sum(axis=0), self._ranked.sum() - self._beats.sum(axis=1)
        found = {self.agents[i]: Rank(int(best[i]), int(worst[i])) for i in np.flatnonzero(self._ranked)}
        return {name: found[name] for name in self.order if name in found}

    def pairs(self, *, all_up_to: int) -> list[Pair]:
        """Return every pair or, with more agents than `all_up_to`, each agent with the next in order."""
        place = {name: i for i, name in enumerate(self.agents)}
        order = [place[name] for name in self.order]
        chosen = itertools.combinations(order, 2) if len(order) <= all_up_to else itertools.pairwise(order)
        return [self._pair(first, second) for first, second in chosen]

    def _pair(self, first: int, second: int) -> Pair:
        leads = self._scores[first] - self._scores[second]
        leads = leads[np.isfinite(leads)]
        found = difference(leads, comparisons=self.comparisons, min_units=self.least_units)
        winner = needed = None
        if self._beats[first, second] or self._beats[second, first]:
            winner = self.agents[first if self._beats[first, second] else second]
        else:
            needed = self.least_units
            if len(leads) > 1 and abs(leads.mean()) > _ROUNDING:
                to_show = units_needed(abs(leads.mean()), leads.std(ddof=1), self.comparisons)
                needed = max(needed, to_show)
            if not len(leads) < needed <= _MOST_WORTH_NAMING:
                needed = None
        return Pair(self.agents[first], self.agents[second], winner, found.p_value, found.estimate, needed)


def _clearly_positive(leads: Floats, reach: float) -> Mask:
    """Test whether each line's mean is above zero, in a way that lowering a value can never help to pass.

    Student's test lacks that property: taking away a large win can shrink the error more than the mean. This
    statistic is the line's sum over the root of its sum of squares, at the most favourable cap on its values.
    """
    losses = np.sqrt((np.minimum(leads, 0) ** 2).sum(axis=1))
    passed = leads.sum(axis=1) > reach * losses + _ROUNDING  # Without this, no cap can pass.
    ordered = np.sort(leads[passed], axis=1)
    sums, squares = ordered.cumsum(axis=1), (ordered**2).cumsum(axis=1)
    capped = np.arange(leads.shape[1])[::-1]
    following = np.column_stack([ordered[:, 1:], ordered[:, -1]])
    # Between two neighbouring values, the best cap is the ratio of the squares to the sum of those below.
    cap = np.divide(squares, sums, out=following.copy(), where=sums > 0).clip(ordered, following)
    passed[passed] = (sums + capped * cap > reach * np.sqrt(squares + capped * cap**2) + _ROUNDING).any(
        axis=1
    )
    return np.asarray(passed)
