"""How much luck is in one episode, and how many seeds it takes to see a gain through it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self

from markethall.results.errors import InputError
from markethall.results.statistics import minimum_detectable_effect
from markethall.workloads.arena.strategies.protocol import Options, Range
from markethall.workloads.arena.strategies.registry import StrategySpec
from markethall.workloads.arena.studies.tune.settings import TuneSettings

NOISE_SEEDS = 6
_NUDGE = 0.005
"""The share of its range by which each parameter is moved: too little to matter, but it changes luck."""
_TEST_SEEDS = (10, 200)
"""The fewest and the most that are chosen. Training and validation get half as many."""


def nudged(choice: StrategySpec, space: Mapping[str, Range | Options]) -> StrategySpec:
    """Return the strategy with each fractional parameter moved a very little towards the middle."""
    changes = {}
    for name, span in space.items():
        if isinstance(span, Range) and not span.whole:
            middle, step = (span.low + span.high) / 2, _NUDGE * (span.high - span.low)
            changes[name] = choice.params[name] + math.copysign(step, middle - choice.params[name])
    try:
        return choice.with_params(changes)
    except InputError:  # The strategy's own validator forbids it.
        return choice


@dataclass(frozen=True)
class Noise:
    """What the defaults and a nudged copy of them showed on the same seeds, in dollars."""

    net_worth: float
    spread: float
    """The standard deviation of the difference on one seed between two strategies that are equally good."""

    @classmethod
    def between(cls, defaults: Sequence[float], nudged: Sequence[float]) -> Self:
        squares = [(one - other) ** 2 for one, other in zip(defaults, nudged, strict=True)]
        return cls(fmean(defaults), math.sqrt(fmean(squares)))

    def detectable(self, seeds: int) -> float:
        """Return the gain whose 95% interval on so many seeds is above zero four times in five."""
        return minimum_detectable_effect(self.spread, max(2, seeds)) or 0.0

    def worth_finding(self, settings: TuneSettings) -> float:
        return settings.detect * abs(self.net_worth)

    def size(self, settings: TuneSettings) -> TuneSettings:
        """Choose the counts of seeds that the settings leave out, so as to detect a gain worth finding."""
        fewest, most = _TEST_SEEDS
        enough = (n for n in range(fewest, most) if self.detectable(n) <= self.worth_finding(settings))
        test = next(enough, most)
        counts = {"seeds": test // 2, "validation_seeds": test // 2, "test_seeds": test}
        return settings.model_copy(
            update={k: n for k, n in counts.items() if k not in settings.model_fields_set}
        )

    def describe(self, settings: TuneSettings) -> str:
        """`settings` are those that `size` gave."""
        return (
            f"Luck moves the difference between two episodes on one seed by about ${self.spread:,.0f}. "
            f"Candidates race on up to {settings.seeds} seeds, finalists play {settings.validation_seeds}, "
            f"and the {settings.test_seeds} test seeds can detect a gain of about "
            f"${self.detectable(settings.test_seeds):,.0f} on ${self.net_worth:,.0f}."
        )
