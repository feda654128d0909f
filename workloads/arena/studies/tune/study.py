"""All that the search asks of Optuna.

The study lives in memory, and a resumed run rebuilds it from stored episodes. The file that
optuna-dashboard opens is only ever a copy, so a kill can neither tear nor lock anything that matters.
"""

import math
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean, geometric_mean, mode
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from markethall.workloads.arena.strategies.protocol import Options, Range
from markethall.workloads.arena.studies.tune.settings import TuneSettings

CMAES_STEP = 0.2
"""CMA-ES starts at the defaults, with steps of this share of each parameter's range."""
UNPRUNED_AT_FIRST = 5
"""Nothing is pruned until this many candidates have played every training seed."""


def _distribution(values: Range | Options) -> BaseDistribution:
    if isinstance(values, Options):
        return CategoricalDistribution(values.values)
    if values.whole:
        return IntDistribution(int(values.low), int(values.high), log=values.log)
    return FloatDistribution(values.low, values.high, log=values.log)


def _sampler(
    settings: TuneSettings, start: Mapping[str, Any], generation: int
) -> optuna.samplers.BaseSampler:
    seed = settings.sampler_seed
    if settings.sampler == "random":
        return optuna.samplers.RandomSampler(seed)
    tpe = optuna.samplers.TPESampler(seed=seed)
    if settings.sampler == "tpe":
        return tpe
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Optuna marks some of these arguments as experimental.
        return optuna.samplers.CmaEsSampler(
            x0=dict(start),
            sigma0=CMAES_STEP,
            seed=seed,
            popsize=generation if settings.race else None,
            n_startup_trials=1,
            consider_pruned_trials=True,
            independent_sampler=tpe,
            warn_independent_sampling=False,
        )


class Study:
    """The first candidate asked for is `start`."""

    def __init__(
        self, settings: TuneSettings, space: Mapping[str, Range | Options], start: Mapping[str, Any]
    ) -> None:
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        start = {name: start[name] for name in space}
        self.space = space
        self.generation = max(settings.parallel, 4 + int(3 * math.log(len(space))))
        """How many candidates CMA-ES draws at a time in a race: its default, or more to fill a cluster."""
        self._name = settings.strategy
        self._space = {name: _distribution(values) for name, values in space.items()}
        self._study = optuna.create_study(
            direction="maximize",
            sampler=_sampler(settings, start, self.generation),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=UNPRUNED_AT_FIRST),
        )
        self._study.enqueue_trial(start)
        self._copy: optuna.Study | None = None
        self._uncopied: dict[int, FrozenTrial] = {}
        self._copied = 0

    def copy_to(self, path: Path) -> None:
        for stale in (path, path.with_name(f"{path.name}.lock")):
            stale.unlink(missing_ok=True)
        storage = JournalStorage(JournalFileBackend(str(path)))
        self._copy = optuna.create_study(storage=storage, study_name=self._name, direction="maximize")
        self._update_copy()

    def ask(self) -> optuna.Trial:
        return self._study.ask(self._space)

    def suggest_average(self, samples: Sequence[Mapping[str, Any]]) -> None:
        """Make the next candidate the average of these, with the commonest value of each choice."""
        average = {}
        for name, span in self.space.items():
            values = [sample[name] for sample in samples]
            if isinstance(span, Options):
                average[name] = mode(values)
            else:
                middle = min(span.high, max(span.low, geometric_mean(values) if span.log else fmean(values)))
                average[name] = round(middle) if span.whole else middle
        self._study.enqueue_trial(average)

    def tell(self, candidate: optuna.Trial, state: TrialState, value: float | None = None) -> None:
        self._uncopied[candidate.number] = self._study.tell(candidate, value, state)
        self._update_copy()

    def _update_copy(self) -> None:
        """In the order of their numbers, so that a candidate has the same one in the file."""
        while self._copy and (finished := self._uncopied.pop(self._copied, None)):
            finished.system_attrs = {}  # The sampler's state is large, and of no use to a reader.
            self._copy.add_trial(finished)
            self._copied += 1
