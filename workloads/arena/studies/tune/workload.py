"""The `[tune]` section: the search as a workload, so that its episodes run like any others."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from markethall.results.errors import InputError
from markethall.results.records import Trial, TrialRecord
from markethall.results.settings import parse_settings, suggest
from markethall.results.summary import Summary
from markethall.workloads.arena.play.autopilot import play
from markethall.workloads.arena.play.folder import keep_key, scenario_for
from markethall.workloads.arena.play.records import EpisodeSpec
from markethall.workloads.arena.play.trials import Game, score_trial
from markethall.workloads.arena.strategies import registry
from markethall.workloads.arena.strategies.registry import StrategySpec
from markethall.workloads.arena.studies.tune.findings import findings, write_params
from markethall.workloads.arena.studies.tune.noise import Noise
from markethall.workloads.arena.studies.tune.race import Race, noise_seeds
from markethall.workloads.arena.studies.tune.search import Search
from markethall.workloads.arena.studies.tune.settings import TuneSettings
from markethall.workloads.arena.studies.tune.study import Study
from markethall.workloads.protocol import Setup, Upcoming, Workload

STUDY_FILE = "study.journal"
PARAMS_FILE = "params.toml"


class TuneWorkload(Workload):
    """Proposes the episodes that the search asks for, and writes the parameters that win."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        asked = parse_settings(TuneSettings, setup.settings, "tune")
        self._scenario = scenario_for(asked, setup)
        self._settings = settings = asked.under(self._scenario.rules)
        self._defaults = registry.choose(
            settings.strategy, settings.params, setup.folder, "tune.params", rules=self._scenario.rules
        )
        space = self._defaults.kind.parameters.space()
        if not space:
            raise InputError(f"the strategy {settings.strategy!r} has no parameter declared with `tunable`")
        for name in settings.only:
            if name not in space:
                raise InputError(f"tune.only: {name!r} is not a tunable parameter; {suggest(name, space)}")
        searched = {name: values for name, values in space.items() if name in (settings.only or space)}
        self._study = Study(settings, searched, self._defaults.params)
        self._search = (Race if settings.race else Search)(settings, self._defaults, self._study)
        self._started = self._written = False

    def players(self) -> Iterable[str]:
        return ()

    def start(self) -> None:
        self._started = True
        keep_key(self._scenario, self.setup)
        self._study.copy_to(self.setup.out / STUDY_FILE)
        (self.setup.out / PARAMS_FILE).unlink(missing_ok=True)
        self._write_winner()

    def propose(self, finished: Sequence[TrialRecord]) -> Iterable[Trial]:
        """An errored episode holds the search where it is: a resumed run tries it again and goes on."""
        for record in finished:
            if record.status == "scored":
                spec = EpisodeSpec.of(record)
                self._search.record(spec.strategy or "", spec.seed, record.score)
        trials = [self._trial(choice, seed) for choice, seed in self._search.advance()]
        self._write_winner()
        return trials

    def _trial(self, choice: StrategySpec, seed: int) -> Trial:
        trial = score_trial(self._settings.strategy, Game(self._scenario, choice), seed)
        return replace(trial, runner="markethall.workloads.arena.play.runner:score_candidate")

    def _write_winner(self) -> None:
        winner = self._search.winner
        if self._started and not self._written and winner and winner.validation is not None:
            write_params(self.setup.out / PARAMS_FILE, self._search.settings, winner)
            self._written = True

    def upcoming(self) -> Iterable[Upcoming]:
        return [Upcoming(self._trial(self._defaults, 0), self._search.episodes_to_come())]

    def plan_notes(self) -> Iterable[str]:
        """A dry run plays the few episodes that measure the noise here, unless the folder has them."""
        search = self._search
        if search.noise:
            yield search.noise.describe(search.settings)
        elif isinstance(search, Race) and self.setup.dry_run:
            scores = [
                [
                    play(choice, seed, self._scenario).net_worth_cents / 100
                    for seed in noise_seeds(self._settings)
                ]
                for choice in (self._defaults, search.nudged)
            ]
            noise = Noise.between(*scores)
            yield noise.describe(noise.size(self._settings))

    def gauges(self) -> Mapping[str, float]:
        best = self._search.best_value
        return {} if best is None else {"search_best_value": best}

    def summarise(self, records: Sequence[TrialRecord]) -> Summary:
        return findings(self._search, self._study.space, records)
