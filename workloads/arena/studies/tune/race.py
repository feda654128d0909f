"""A search that races each candidate against the best so far, on more seeds while they are close."""

import functools
import math
from collections.abc import Sequence
from statistics import stdev

from markethall.workloads.arena.strategies.registry import StrategySpec
from markethall.workloads.arena.studies.tune.noise import NOISE_SEEDS, Noise, nudged
from markethall.workloads.arena.studies.tune.search import Candidate, Search
from markethall.workloads.arena.studies.tune.settings import TuneSettings
from markethall.workloads.arena.studies.tune.study import Study

FIRST_SEEDS = 2
"""A race starts on this many seeds, and doubles them for each further round."""
_ERRORS_TO_DROP = 1.0
"""A candidate is dropped once it is this many standard errors short of a gain worth finding."""
_ERRORS_TO_LEAD = 2.0
"""It takes the lead early once it is this many ahead."""
_BLENDED_SHARE = 0.15
"""The share of the candidates, the best ones, that are averaged into one last finalist."""


def noise_seeds(settings: TuneSettings) -> range:
    return range(settings.first_seed, settings.first_seed + NOISE_SEEDS)


class Race(Search):
    """First measures the noise, which sizes the search. A value is the leader's plus the gain over it."""

    def __init__(self, settings: TuneSettings, defaults: StrategySpec, study: Study) -> None:
        super().__init__(settings, defaults, study)
        self.nudged = nudged(defaults, study.space)
        self._leader: Candidate | None = None

    def _room(self) -> int:
        if not self.candidates or self.candidates[0].state == "running":
            return 1 - len(self.candidates)
        if self.settings.sampler == "cmaes":  # It learns from a whole generation at a time.
            return 0 if self._steps else self._study.generation
        return super()._room()

    def _enter(self, candidate: Candidate) -> None:
        if candidate.number == 0:
            self._play(candidate, noise_seeds(self.settings), self._measured, beside=self.nudged)
        elif self._leader is None or not self.settings.prune:
            self._race(candidate, self.settings.seeds)
        else:
            self._race(candidate, FIRST_SEEDS)

    def _measured(self, defaults: Candidate, scores: Sequence[float] | None) -> None:
        if scores is None:
            self._finish(defaults, "failed")
            return
        self.noise = Noise.between(scores, self._known(self.nudged, noise_seeds(self.settings)) or scores)
        self.settings = self.noise.size(self.settings)
        self._complete(defaults, self.settings.value(scores))

    def _race(self, candidate: Candidate, count: int) -> None:
        seeds, leader = self.settings.training[:count], self._leader
        judge = functools.partial(self._judge, leader, seeds)
        self._play(candidate, seeds, judge, beside=leader.choice if leader else None)

    def _judge(
        self, leader: Candidate | None, seeds: range, candidate: Candidate, scores: Sequence[float] | None
    ) -> None:
        settings, theirs = self.settings, self._known(leader.choice, seeds) if leader else None
        if scores is None:
            self._finish(candidate, "failed")
            return
        if leader is None or leader.value is None or theirs is None:  # The leader raised on one of these.
            self._leader = None
            self._complete(candidate, settings.value(scores))
            return
        noise = self.noise or Noise(0, 0)
        gain = settings.value(scores) - settings.value(theirs)
        differences = [ours - other for ours, other in zip(scores, theirs, strict=True)]
        error = max(noise.spread, stdev(differences) if len(seeds) > 1 else 0) / math.sqrt(len(seeds))
        if len(seeds) == settings.seeds or gain > _ERRORS_TO_LEAD * error:
            self._complete(candidate, leader.value + gain)
        elif gain + _ERRORS_TO_DROP * error <= noise.worth_finding(settings):
            candidate.sample.report(leader.value + gain, len(seeds))
            self._finish(candidate, "pruned", leader.value + gain)
        else:
            self._race(candidate, 2 * len(seeds))

    def _complete(self, candidate: Candidate, value: float) -> None:
        if self._leader is None or self.best_value is None or value > self.best_value:
            self._leader, self.best_value = candidate, value
        self._finish(candidate, "complete", value)

    def _contenders(self) -> list[Candidate]:
        """Put the average of the best candidates first. It often beats them, since their errors cancel."""
        valued = [candidate for candidate in self.candidates[1:] if candidate.value is not None]
        ranked = sorted(valued, key=lambda candidate: -(candidate.value or 0))
        best = ranked[: math.ceil(_BLENDED_SHARE * len(ranked))]
        if len(best) < 2:
            return ranked
        self._study.suggest_average([candidate.sample.params for candidate in best])
        blend = self._draw()
        if blend.state == "failed":
            return ranked
        self._finish(blend, "pruned")
        blend.state = "average"
        return [blend, *ranked]

    def _unplayed(self) -> int:
        unfinished = sum(max(0, self.settings.seeds - len(step.seeds)) for step in self._steps)
        return 0 if self.finalists else unfinished
