"""Train, validate, test: which episodes to play next, given those that have been played.

Results are acted on in the order in which they were asked for, never that in which they arrive. So
the samples depend on the settings alone, and a resumed search repeats none and loses none.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import optuna
from optuna.trial import TrialState

from markethall.results.errors import InputError
from markethall.workloads.arena.strategies.registry import StrategySpec
from markethall.workloads.arena.studies.tune.noise import Noise
from markethall.workloads.arena.studies.tune.settings import TuneSettings
from markethall.workloads.arena.studies.tune.study import Study

CandidateState = Literal["running", "complete", "pruned", "failed", "average"]
_TOLD = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}


@dataclass
class Candidate:
    """One set of parameters, and how it has done so far."""

    sample: optuna.Trial
    choice: StrategySpec
    state: CandidateState = "running"
    value: float | None = None
    """On the training seeds. For a pruned candidate, an estimate from the seeds that it played."""
    validation: float | None = None

    @property
    def number(self) -> int:
        return self.sample.number


@dataclass(frozen=True)
class _Step:
    """Episodes that were asked for, and what to do with their scores."""

    candidate: Candidate
    seeds: range
    then: Callable[[Candidate, Sequence[float] | None], None]
    """Given the scores, or None if the strategy failed on any seed."""
    beside: StrategySpec | None
    """Another strategy that must have played the same seeds."""

    def episodes(self) -> list[tuple[StrategySpec, int]]:
        choices = [self.candidate.choice, *([self.beside] if self.beside else [])]
        return [(choice, seed) for choice in choices for seed in self.seeds]


class Search:
    """A search of a fixed size, which prunes by the median. Candidate 0 is the defaults."""

    def __init__(self, settings: TuneSettings, defaults: StrategySpec, study: Study) -> None:
        self.settings = settings
        self.candidates: list[Candidate] = []
        self.best_value: float | None = None
        self.finalists: list[Candidate] = []
        self.winner: Candidate | None = None
        self.test_scores: dict[int, Sequence[float] | None] = {}
        self.noise: Noise | None = None
        self._defaults = defaults
        self._study = study
        self._scores: dict[tuple[str, int], float | None] = {}
        self._steps: deque[_Step] = deque()
        self._wanted: list[tuple[StrategySpec, int]] = []
        self._unscreened_gain = 0.0

    def record(self, strategy_digest: str, seed: int, score: float | None) -> None:
        self._scores[strategy_digest, seed] = score

    def advance(self) -> Iterator[tuple[StrategySpec, int]]:
        """Act on all that can be acted on, and give the episodes that are newly wanted."""
        self._refill()
        while self._steps:
            step = self._steps[0]
            if any((choice.digest, seed) not in self._scores for choice, seed in step.episodes()):
                break
            self._steps.popleft()
            step.then(step.candidate, self._known(step.candidate.choice, step.seeds))
            self._refill()
        wanted, self._wanted = self._wanted, []
        return iter(wanted)

    def episodes_to_come(self) -> int:
        """An upper bound on those not yet wanted: pruning lowers it."""
        settings = self.settings
        count = max(0, settings.candidates - len(self.candidates)) * settings.seeds + self._unplayed()
        if not self.finalists:
            count += min(settings.finalists + 1, settings.candidates) * settings.validation_seeds
        return count + (0 if self.winner else 2 * settings.test_seeds)

    def _unplayed(self) -> int:
        """Count the training episodes that the candidates in play may yet want."""
        return sum(
            self.settings.seeds - len(step.seeds) for step in self._steps if step.then == self._screened
        )

    def _known(self, choice: StrategySpec, seeds: range) -> list[float] | None:
        """Return the scores on seeds that have been played, or None if the strategy failed on any."""
        scores = [score for seed in seeds if (score := self._scores[choice.digest, seed]) is not None]
        return scores if len(scores) == len(seeds) else None

    def _play(
        self,
        candidate: Candidate,
        seeds: range,
        then: Callable[[Candidate, Sequence[float] | None], None],
        beside: StrategySpec | None = None,
    ) -> None:
        self._steps.append(_Step(candidate, seeds, then, beside))
        self._wanted += self._steps[-1].episodes()

    def _room(self) -> int:
        """Return how many more candidates may be put in play now."""
        settings = self.settings
        # CMA-ES learns nothing from samples drawn before its first result, so the defaults go alone.
        alone = settings.sampler == "cmaes" and (not self.candidates or self.candidates[0].state == "running")
        return (1 if alone else settings.parallel) - len(self._steps)

    def _refill(self) -> None:
        while (count := min(self._room(), self.settings.candidates - len(self.candidates))) > 0:
            for _ in range(count):
                candidate = self._draw()
                if candidate.state == "running":
                    self._enter(candidate)
        if not self._steps and not self.finalists:
            self._validate()
        elif not self._steps and not self.winner:
            self._test()

    def _draw(self) -> Candidate:
        sample = self._study.ask()
        candidate = Candidate(sample, self._defaults)
        self.candidates.append(candidate)
        try:
            candidate.choice = self._defaults.with_params(sample.params)
        except InputError:  # The strategy's own validator forbids this combination.
            self._finish(candidate, "failed")
        return candidate

    def _enter(self, candidate: Candidate) -> None:
        settings = self.settings
        if candidate.number > 0 and settings.prune and settings.screening != settings.training:
            self._play(candidate, settings.screening, self._screened)
        else:
            self._play(candidate, settings.training, self._trained)

    def _screened(self, candidate: Candidate, scores: Sequence[float] | None) -> None:
        if scores is None:
            self._finish(candidate, "failed")
            return
        # Shifted by how much easier the other seeds were for the defaults, it compares with full values.
        estimate = self.settings.value(scores) + self._unscreened_gain
        candidate.sample.report(estimate, len(scores))
        if candidate.sample.should_prune():
            self._finish(candidate, "pruned", estimate)
        else:
            self._play(candidate, self.settings.training, self._trained)

    def _trained(self, candidate: Candidate, scores: Sequence[float] | None) -> None:
        if scores is None:
            self._finish(candidate, "failed")
            return
        value, screened = self.settings.value(scores), len(self.settings.screening)
        if candidate.number == 0:
            self._unscreened_gain = value - self.settings.value(scores[:screened])
            candidate.sample.report(value, screened)
        self.best_value = value if self.best_value is None else max(self.best_value, value)
        self._finish(candidate, "complete", value)

    def _finish(self, candidate: Candidate, state: CandidateState, value: float | None = None) -> None:
        candidate.state, candidate.value = state, value
        self._study.tell(candidate.sample, _TOLD[state], value if state == "complete" else None)

    def _contenders(self) -> list[Candidate]:
        """Return the candidates from which the finalists are taken, best first."""
        return sorted(
            (c for c in self.candidates[1:] if c.state == "complete"), key=lambda c: -(c.value or 0)
        )

    def _validate(self) -> None:
        distinct = {self.candidates[0].choice.digest: self.candidates[0]}
        for candidate in self._contenders():
            distinct.setdefault(candidate.choice.digest, candidate)
        self.finalists = list(distinct.values())[: self.settings.finalists + 1]
        for candidate in self.finalists:
            self._play(candidate, self.settings.validation, self._validated)

    def _validated(self, candidate: Candidate, scores: Sequence[float] | None) -> None:
        candidate.validation = None if scores is None else self.settings.value(scores)

    def _test(self) -> None:
        sound = [candidate for candidate in self.finalists if candidate.validation is not None]
        self.winner = max(sound, key=lambda c: c.validation or 0, default=self.candidates[0])
        for candidate in (self.candidates[0], self.winner):
            self._play(candidate, self.settings.test, self._tested)

    def _tested(self, candidate: Candidate, scores: Sequence[float] | None) -> None:
        self.test_scores[candidate.number] = scores
