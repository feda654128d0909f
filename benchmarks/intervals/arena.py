"""Simulated arena runs. A net worth is the agent's level, times the world's ease, times the episode's luck.

Ease and luck are log-normal, so net worths are skewed. Without an effect, all agents have one level.
"""

import itertools
from collections.abc import Iterator
from functools import cache

import numpy as np

from intervals.claims import Claim, Interval, Study, Verdict, ranks_hold
from markethall.results.ranking import Ranking
from markethall.results.statistics import Floats, paired_interval, tail_interval
from markethall.workloads.arena.analysis.reliability import intraclass
from markethall.workloads.arena.analysis.scores import Scores
from markethall.workloads.arena.play.outcome import CAPITAL
from markethall.workloads.arena.tournament import ratings
from markethall.workloads.arena.tournament.standings import ranks_of

AGENTS = ("a", "b", "c", "d")
LEVEL, EXPERT_LEVEL = 150_000, 250_000
EASE, LUCK, TALENT = 0.25, 0.15, 0.25
"""Deviations on the log scale: of worlds, of episodes, and of agents that are drawn at random."""
TAIL = 0.25


def _factor(luck: np.random.Generator, deviation: float, shape: int | tuple[int, int]) -> Floats:
    """Return log-normal draws whose mean is 1."""
    return luck.lognormal(-(deviation**2) / 2, deviation, shape)


def worths(luck: np.random.Generator, levels: Floats, seeds: int) -> Floats:
    return levels[:, None] * _factor(luck, EASE, seeds) * _factor(luck, LUCK, (len(levels), seeds))


def _levels(effect: bool) -> Floats:
    return LEVEL * (np.linspace(0.7, 1.3, len(AGENTS)) if effect else np.ones(len(AGENTS)))


def leaderboard(luck: np.random.Generator, seeds: int, effect: bool) -> Iterator[Claim]:
    """Ranks are tried again after one agent has lost its worst episodes, up to a tenth of them."""
    truth = dict(zip(AGENTS, _levels(effect).tolist(), strict=True))
    *own, expert = worths(luck, np.append(_levels(effect), EXPERT_LEVEL), seeds)
    scores = Scores(AGENTS, np.array(own)[:, :, None])
    for name, level in truth.items():
        yield Interval("net worth", name, scores.mean(name), level)
        share = (level - CAPITAL) / (EXPERT_LEVEL - CAPITAL)
        yield Interval(
            "share of the expert's profit", name, scores.share_of_profit(name, expert, CAPITAL), share
        )
    ranking = Ranking(scores.results())
    yield Verdict("ranks", ranks_hold(ranking.ranks, truth))
    for pair in ranking.pairs(all_up_to=len(AGENTS)):
        true = truth[pair.first] - truth[pair.second]
        yield Interval("differences", pair.first + pair.second, pair.difference, true, together=True)
    values = scores.values.copy()
    values[0, np.argsort(own[0])[: seeds // 10]] = np.nan
    with_errors = Ranking(Scores(AGENTS, values).results(np.isnan(values)))
    yield Verdict("ranks with errors", ranks_hold(with_errors.ranks, truth))


def reliability(luck: np.random.Generator, seeds: int, effect: bool) -> Iterator[Claim]:
    """An ICC speaks of all agents that might have entered, so each simulation draws its own."""
    talent = TALENT if effect else 0.0
    ratings = worths(luck, LEVEL * _factor(luck, talent, len(AGENTS)), seeds)
    between, ease, own = np.expm1(np.square([talent, EASE, LUCK]))
    residual = between * ease + (1 + between) * (1 + ease) * own
    single, mean = intraclass(ratings, same_raters=True)
    yield Interval("ICC of one episode", "", single, between / (between + residual))
    yield Interval("ICC of the mean", "", mean, between / (between + residual / seeds))


@cache
def _true_tail() -> float:
    """Return the mean of the worst episodes of an agent whose level is 1."""
    ordered = np.sort(worths(np.random.default_rng(0), np.ones(1), 10**6)[0])
    return float(ordered[: int(TAIL * len(ordered))].mean())


def ablation_and_search(luck: np.random.Generator, seeds: int, effect: bool) -> Iterator[Claim]:
    """Tags and varied settings use the same interval for a paired gain."""
    low, *_, high = _levels(effect)
    before, after = worths(luck, np.array([low, high]), seeds)
    yield Interval("paired gain", "", paired_interval(after, before), high - low)
    yield Interval("worst tail", "", tail_interval(after, TAIL), high * _true_tail())
    yield Interval(
        "gain in the worst tail", "", tail_interval(after, TAIL, before), (high - low) * _true_tail()
    )


def tournament(luck: np.random.Generator, seeds: int, effect: bool) -> Iterator[Claim]:
    """On each seed, every pair of agents plays one match."""
    levels = dict(zip(AGENTS, _levels(effect).tolist(), strict=True))
    rated = ratings.fit(
        [
            ratings.Result(name, seed, pair, levels[name] * ease * fortune)
            for seed, ease in enumerate(_factor(luck, EASE, seeds))
            for pair in itertools.combinations(AGENTS, 2)
            for name, fortune in zip(pair, _factor(luck, LUCK, 2), strict=True)
        ]
    )
    for name, level in levels.items():
        yield Interval("rating", name, rated.values[name], level - LEVEL)
    yield Verdict("ranks", ranks_hold(ranks_of(rated, AGENTS), levels))


STUDIES = {
    "leaderboard": Study("Net worths, ranks and differences", "seed", 1000, leaderboard),
    "reliability": Study("ICC", "seed", 2000, reliability),
    "search": Study("Ablations and searches", "seed", 2000, ablation_and_search),
    "tournament": Study("Ratings in matches", "seed", 1000, tournament),
}
