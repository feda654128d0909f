"""The `[tune]` section of a sweep file."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from markethall.workloads.arena.settings import Seed, WorldSettings

SEED_BLOCK = 100_000
"""Training, validation and test seeds start this far apart, so no change of counts makes them overlap."""
SCREENING_SHARE = 1 / 3
"""A candidate plays this share of the training seeds before it may be pruned."""

SeedCount = Annotated[int, Field(ge=1, le=SEED_BLOCK)]


class TuneSettings(WorldSettings):
    """Which strategy to search, on how many seeds, and with which sampler."""

    strategy: str
    params: dict[str, Any] = Field(default_factory=dict)
    """Values to start from, in place of the strategy's defaults."""
    only: tuple[str, ...] = ()
    """Search these parameters and hold the rest. Empty means all."""
    candidates: PositiveInt = 100
    """How many sets of parameters are tried."""
    race: bool | None = None
    """Race candidates, and size the search from measured noise. By default it does, except under rules 1."""
    detect: float = Field(0.02, gt=0, le=1)
    """The smallest gain that a race is sized to find, as a share of net worth."""
    seeds: SeedCount = 12
    """The most training seeds that a candidate plays. A race chooses each count of seeds that is left out."""
    validation_seeds: SeedCount = 20
    """The seeds on which the winner is chosen."""
    test_seeds: SeedCount = 30
    """The seeds on which its gain is reported."""
    first_seed: Seed = 1000
    finalists: PositiveInt = 5
    """The best in training, which play the validation seeds beside the defaults."""
    sampler: Literal["tpe", "cmaes", "random"] = "tpe"
    """How Optuna draws candidates. A race uses `cmaes` if this is left out."""
    sampler_seed: NonNegativeInt = Field(0, lt=2**32)
    objective: Literal["mean", "worst-tail"] = "mean"
    tail: float = Field(0.25, gt=0, le=1)
    """`worst-tail` is the mean over this share of the seeds, the worst ones."""
    prune: bool = True
    parallel: PositiveInt = 6
    """Candidates in play at once. It changes what is sampled, so it is not taken from the cluster's size."""

    def under(self, rules: int) -> "TuneSettings":
        """Settle the defaults that depend on the rules, so that a search of rules 1 goes on as it began."""
        race = rules > 1 if self.race is None else self.race
        sampler = "cmaes" if race and "sampler" not in self.model_fields_set else self.sampler
        return self.model_copy(update={"race": race, "sampler": sampler})

    @property
    def training(self) -> range:
        return self._block(0, self.seeds)

    @property
    def screening(self) -> range:
        return self.training[: math.ceil(self.seeds * SCREENING_SHARE)]

    @property
    def validation(self) -> range:
        return self._block(1, self.validation_seeds)

    @property
    def test(self) -> range:
        return self._block(2, self.test_seeds)

    def _block(self, index: int, count: int) -> range:
        start = self.first_seed + index * SEED_BLOCK
        return range(start, start + count)

    def value(self, scores: Sequence[float]) -> float:
        if self.objective == "mean":
            return fmean(scores)
        return fmean(sorted(scores)[: math.ceil(len(scores) * self.tail)])
