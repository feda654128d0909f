"""Would the same leaderboard come out again?"""

import numpy as np

from markethall.results.statistics import CONFIDENCE, UNKNOWN, Floats, units_for_interval
from markethall.results.summary import Estimate
from markethall.workloads.arena.analysis.figures import Reliability, VarianceSplit
from markethall.workloads.arena.analysis.scores import Scores, known_mean

SPLITS = 200
"""How many random halvings the split-half correlation is averaged over."""


def reliability(scores: Scores) -> Reliability:
    """Repeats of one seed are alike, so among several seeds they count as one rating: their mean."""
    shared = np.isfinite(scores.units).all(axis=0)
    ratings, episodes = scores.units[:, shared], scores.values.reshape(*scores.units.shape, -1)[:, shared]
    spread = known_mean((episodes - ratings[:, :, None]) ** 2, axis=2)
    averaged_out = float(spread.mean()) if spread.size else 0.0
    single, mean = intraclass(ratings, averaged_out)
    consistent: tuple[Estimate | None, Estimate | None] = (None, None)
    if scores.values.shape[1] > 1:
        consistent = intraclass(ratings, averaged_out, same_raters=True)
        # The one-way intervals assume that each agent met worlds of its own.
        single, mean = Estimate(single.value, None, None), Estimate(mean.value, None, None)
    count = int(np.isfinite(episodes).sum(axis=2).min(axis=0).sum())
    halves, variance = split_half(ratings), variance_split(scores.values)
    return Reliability(
        agents=list(scores.agents),
        k=count,
        icc_3_1=consistent[0],
        icc_3_k=consistent[1],
        icc_1_1=single,
        icc_1_k=mean,
        split_half=halves,
        variance=variance,
    )


def intraclass(
    ratings: Floats, averaged_out: float = 0.0, *, same_raters: bool = False
) -> tuple[Estimate, Estimate]:
    """ICC(1,1) and ICC(1,k) of Shrout and Fleiss (1979), with their F intervals. One row per target.

    With `same_raters`, each column's own level is set aside, which gives ICC(3,1) and ICC(3,k).
    Where a rating is a mean of episodes, `averaged_out` is their variance about it.
    """
    from scipy.special import fdtri

    targets, k = ratings.shape
    if targets < 2 or k < 2:
        return UNKNOWN, UNKNOWN
    between = k * float(ratings.mean(axis=1).var(ddof=1))
    if same_raters:
        ratings = ratings - ratings.mean(axis=0)
    above, below = targets - 1, (targets - 1 if same_raters else targets) * (k - 1)
    within = k * float(ratings.var(axis=1).sum()) / below
    if between == 0:
        return UNKNOWN, UNKNOWN
    if within == 0:
        return Estimate(between / (between + k * averaged_out), None, None), Estimate(1.0, None, None)
    ratio, share = between / within, (1 + CONFIDENCE) / 2
    ratios = (ratio, ratio / float(fdtri(above, below, share)), ratio * float(fdtri(below, above, share)))
    noise = k * (1 + averaged_out / within)
    single, mean = (
        Estimate(*((f - 1) / (f - 1 + noise) for f in ratios)),
        Estimate(*(1 - 1 / f for f in ratios)),
    )
    if k < units_for_interval():
        return Estimate(single.value, None, None), Estimate(mean.value, None, None)
    return single, mean


def split_half(units: Floats) -> float | None:
    """The mean Spearman correlation between the rankings that two random halves of the columns give."""
    from scipy.stats import rankdata

    agents, count = units.shape
    if agents < 3 or count < 2:
        return None
    generator, found = np.random.default_rng(0), []
    for _ in range(SPLITS):
        halves = np.array_split(generator.permutation(count), 2)
        first, second = (rankdata(units[:, half].mean(axis=1)) for half in halves)
        if first.std() > 0 and second.std() > 0:
            found.append(np.corrcoef(first, second)[0, 1])
    return float(np.mean(found)) if found else None


def variance_split(values: Floats) -> VarianceSplit:
    """A two-way random-effects analysis of variance on cell means. A negative estimate counts as zero."""
    values = values[:, np.isfinite(values).any(axis=2).all(axis=0)]
    agents, worlds, _ = values.shape
    if agents < 2 or worlds == 0:
        return VarianceSplit()
    cells, counts = known_mean(values, axis=2), np.isfinite(values).sum(axis=2)
    spare = int((counts - 1).sum())
    repeat = float(np.nansum((values - cells[:, :, None]) ** 2)) / spare if spare else None
    cell_noise = (repeat or 0.0) * float((1 / counts).mean())
    by_agent, by_world = cells.mean(axis=1), cells.mean(axis=0)
    parts: tuple[float | None, ...]
    if worlds > 1:
        left = cells - by_agent[:, None] - by_world + cells.mean()
        residual = float((left**2).sum()) / ((agents - 1) * (worlds - 1))
        agent = float(by_agent.var(ddof=1)) - residual / worlds
        parts = (agent, float(by_world.var(ddof=1)) - residual / agents, residual - cell_noise, repeat)
    elif spare:
        parts = (float(by_agent.var(ddof=1)) - cell_noise, None, None, repeat)
    else:
        return VarianceSplit()
    total = sum(max(part, 0.0) for part in parts if part is not None)
    if total == 0:
        return VarianceSplit()
    return VarianceSplit(*(None if part is None else max(part, 0.0) / total for part in parts))
