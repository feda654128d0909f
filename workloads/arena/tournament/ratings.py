"""Ratings in dollars, fitted to all matches at once, so that the order of play changes nothing."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from markethall.results.statistics import Floats, mean_interval
from markethall.results.summary import Estimate


@dataclass(frozen=True)
class Result:
    """One seat's net worth."""

    agent: str
    seed: int
    table: Hashable
    """Results are compared only with those of the same table, such as the same match."""
    net_worth: float


@dataclass(frozen=True)
class Ratings:
    """By agent, best first. An agent that cannot be compared with the rest is left out."""

    values: Mapping[str, Estimate]
    """How far the agent is expected to end above the average agent, with an interval over seeds."""
    by_seed: Mapping[str, Mapping[int, float]]
    """What each seed says of the rating: its pseudo-value in the jackknife."""


def fit(results: Sequence[Result]) -> Ratings:
    """Fit net worth = the table's level + the agent's rating, by least squares.

    The table's level takes out the wealth of the world and the strength of the company. The intervals
    come from fitting again without each seed in turn, so there are none unless every such fit is possible.
    """
    tables: defaultdict[Hashable, list[Result]] = defaultdict(list)
    for result in results:
        tables[result.seed, result.table].append(result)
    agents = _largest_connected({result.agent for result in table} for table in tables.values())
    if len(agents) < 2:
        return Ratings({}, {})
    column = {agent: index for index, agent in enumerate(agents)}
    seeds = sorted({result.seed for result in results if result.agent in column})
    row = {seed: index for index, seed in enumerate(seeds)}
    normal, totals = np.zeros((len(seeds), len(agents), len(agents))), np.zeros((len(seeds), len(agents)))
    for table in tables.values():
        if table[0].agent in column:
            seated = np.eye(len(agents))[[column[result.agent] for result in table]]
            centred = seated - seated.mean(0)
            normal[row[table[0].seed]] += centred.T @ centred
            totals[row[table[0].seed]] += centred.T @ [result.net_worth for result in table]
    all_normal, all_totals = normal.sum(0), totals.sum(0)
    overall = _solve(all_normal, all_totals)
    without = np.array([_solve(all_normal - a, all_totals - b) for a, b in zip(normal, totals, strict=True)])
    pseudo = len(seeds) * overall - (len(seeds) - 1) * without
    pseudo += overall - pseudo.mean(0)
    order = sorted(agents, key=lambda agent: -overall[column[agent]])
    if np.isnan(pseudo).any():
        return Ratings({agent: Estimate(float(overall[column[agent]]), None, None) for agent in order}, {})
    return Ratings(
        {agent: mean_interval(pseudo[:, column[agent]]) for agent in order},
        {agent: dict(zip(seeds, pseudo[:, column[agent]].tolist(), strict=True)) for agent in order},
    )


def _solve(normal: Floats, totals: Floats) -> Floats:
    """Return the ratings that add up to zero, or NaN if some agents are not linked to the rest."""
    ratings, _, rank, _ = np.linalg.lstsq(normal, totals, rcond=1e-9)
    if rank < len(totals) - 1:
        return np.full(len(totals), np.nan)
    return np.asarray(ratings, dtype=np.float64)


def _largest_connected(tables: Iterable[set[str]]) -> list[str]:
    """Return the most agents that are linked by having met, directly or through others."""
    groups: list[set[str]] = []
    for table in tables:
        linked = table.union(*(group for group in groups if group & table))
        groups = [*(group for group in groups if not group & table), linked]
    return min((sorted(group) for group in groups), key=lambda group: (-len(group), group), default=[])
