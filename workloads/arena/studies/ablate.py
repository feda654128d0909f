"""Does each mechanism reward judgement? On matched seeds, and on one recorded episode."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np
from pydantic import Field

from markethall.results.errors import InputError
from markethall.results.records import Trial, TrialRecord
from markethall.results.settings import parse_settings
from markethall.results.statistics import mean_interval, paired_interval, too_few, units_for_interval
from markethall.results.summary import Cell, Column, Estimate, Summary, Table
from markethall.workloads.arena.analysis.columns import DOLLARS, DOLLARS_AND_CENTS, SKILL_COLUMNS
from markethall.workloads.arena.analysis.figures import ArenaFigures
from markethall.workloads.arena.mechanisms import EVIDENCE_ONLY, FILED_UNDER, MECHANISMS
from markethall.workloads.arena.play.autopilot import Autopilot
from markethall.workloads.arena.play.episode import TOOLS, Episode, ShopCall
from markethall.workloads.arena.play.folder import keep_key, scenario_for
from markethall.workloads.arena.play.outcome import describe
from markethall.workloads.arena.play.recording import Recording
from markethall.workloads.arena.play.records import EpisodeSpec
from markethall.workloads.arena.play.trials import Game, score_trial
from markethall.workloads.arena.settings import Seed, WorldSettings
from markethall.workloads.arena.strategies import registry
from markethall.workloads.arena.strategies.protocol import Role
from markethall.workloads.arena.strategies.registry import VARIANTS, StrategySpec
from markethall.workloads.protocol import Setup, Workload

ACTING = tuple(name for name in MECHANISMS if name not in EVIDENCE_ONLY)
"""The mechanisms whose calls can be usefully replaced in a recorded episode."""


class AblationSettings(WorldSettings):
    """The keys of the `[ablate]` section."""

    seeds: int = Field(default=30, ge=1, le=10_000)
    first_seed: Seed = 1
    mechanisms: tuple[str, ...] | None = Field(default=None, min_length=1)
    """By default, all that the rules have policies for."""


class MechanismWorth(ArenaFigures):
    """The mean net worth of one mechanism's three policies, on the seeds that all three have played."""

    intended: Estimate
    neglect: Estimate
    misuse: Estimate
    over_neglect: Estimate
    over_misuse: Estimate
    seeds: int
    holds: bool
    """The intended policy is clearly ahead of both others."""


class Ablations(ArenaFigures):
    """The data of a summary of kind "ablation"."""

    seeds: list[int]
    mechanisms: dict[str, MechanismWorth]


class AblationWorkload(Workload):
    """The `[ablate]` section. Policies that come to the same parameters are played once."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._settings = settings = parse_settings(AblationSettings, setup.settings, "ablate")
        self._scenario = scenario_for(settings, setup)
        self._seeds = range(settings.first_seed, settings.first_seed + settings.seeds)
        rules = self._scenario.rules
        self._policies = {
            mechanism: {variant: registry.policy(mechanism, variant, rules) for variant in VARIANTS}
            for mechanism in settings.mechanisms or registry.ablations(rules)
        }

    def players(self) -> Iterable[str]:
        return ()

    def start(self) -> None:
        keep_key(self._scenario, self.setup)

    def propose(self, finished: Sequence[TrialRecord]) -> Iterable[Trial]:
        if finished:
            return ()
        games: dict[str, tuple[str, Game]] = {}
        for mechanism, variants in self._policies.items():
            for variant, choice in variants.items():
                games.setdefault(choice.digest, (f"{mechanism}/{variant}", Game(self._scenario, choice)))
        return [score_trial(label, game, seed) for seed in self._seeds for label, game in games.values()]

    def summarise(self, records: Sequence[TrialRecord]) -> Summary:
        played = [(EpisodeSpec.of(record), record.score) for record in records]
        scores = {(spec.strategy or "", spec.seed): score for spec, score in played if score is not None}
        rows = {name: self._compare(variants, scores) for name, variants in self._policies.items()}
        titles = ("Intended", "Neglect", "Misuse", "Over neglect", "Over misuse")
        table = Table(
            f"Ablations on seeds {self._seeds[0]} to {self._seeds[-1]}",
            [Column("Mechanism"), *(Column(title, DOLLARS) for title in titles), Column("Holds")],
            [_line(name, row) for name, row in rows.items()],
            "Mean net worth. It holds when both paired 95% intervals are above zero.",
            key="ablations",
        )
        return Summary(
            [table], Ablations(seeds=list(self._seeds), mechanisms=rows).to_data(), kind="ablation"
        )

    def _compare(
        self, variants: Mapping[str, StrategySpec], scores: Mapping[tuple[str, int], float]
    ) -> MechanismWorth:
        table = np.array(
            [[scores.get((variants[v].digest, s), np.nan) for s in self._seeds] for v in VARIANTS]
        )
        intended, neglect, misuse = table[:, np.isfinite(table).all(axis=0)]
        gaps = paired_interval(intended, neglect), paired_interval(intended, misuse)
        return MechanismWorth(
            intended=mean_interval(intended),
            neglect=mean_interval(neglect),
            misuse=mean_interval(misuse),
            over_neglect=gaps[0],
            over_misuse=gaps[1],
            seeds=len(intended),
            holds=all(gap.low is not None and gap.low > 0 for gap in gaps),
        )


def _line(mechanism: str, row: MechanismWorth) -> list[Cell]:
    holds = "yes" if row.holds else "no"
    if row.seeds < units_for_interval():
        holds = too_few("seed", units_for_interval())
    means = [row.intended.value, row.neglect.value, row.misuse.value]
    return [mechanism, *means, row.over_neglect, row.over_misuse, holds]


@dataclass(frozen=True)
class Replacement:
    """A recorded episode, with one mechanism's calls made by a policy."""

    net_worth: float
    change: float
    replaced_calls: int
    replayed_calls: int
    invalid_calls: int
    """Replayed calls that worked when they were recorded, and are now refused."""
    sell_through: float | None
    """Goods that no replayed call lists stay unsold, though no call is refused."""


def replace_mechanism(recording: Recording, mechanism: str, choice: StrategySpec) -> Replacement:
    kept: defaultdict[int, list[ShopCall]] = defaultdict(list)
    replaced = invalid = 0
    for call in recording.calls:
        if call.ok and call.tool != "end_round" and not TOOLS[call.tool].read_only:
            if TOOLS[call.tool].mechanism == mechanism:
                replaced += 1
            else:
                kept[call.day].append(call)
    episode = Episode(recording.scenario, recording.seed)
    policy = Autopilot(episode, choice, Role(only=frozenset({mechanism})))
    while not episode.done:
        policy.open_day()
        invalid += sum("error" in episode.call(call.tool, call.arguments) for call in kept[episode.day])
        policy.play_day()
        episode.call("end_round")
    change = episode.net_worth_cents - recording.closes[-1]
    counts = replaced, sum(map(len, kept.values())), invalid
    return Replacement(episode.net_worth_cents / 100, change / 100, *counts, _sell_through(episode))


def _sell_through(episode: Episode) -> float | None:
    return describe(episode)["skills"]["sell_through"]


def ablate_recording(recording: Recording, mechanisms: Sequence[str], title: str) -> Summary:
    original = recording.replay()
    if not original.done:
        raise InputError("this game is unfinished; play it to its last day first")
    policies = {
        name: {v: registry.policy(name, v, recording.scenario.rules) for v in VARIANTS} for name in mechanisms
    }
    found = {
        name: {
            variant: replace_mechanism(recording, FILED_UNDER.get(name, name), choice)
            for variant, choice in variants.items()
        }
        for name, variants in policies.items()
    }
    recorded = recording.closes[-1] / 100
    columns = [Column("Mechanism"), Column("Policy"), Column("Net worth", DOLLARS), Column("Change", DOLLARS)]
    sold, recorded_sold = SKILL_COLUMNS["sell_through"], _sell_through(original)
    table = Table(
        title,
        [*columns, Column("Calls replaced"), Column("Replayed"), Column("Now invalid"), sold],
        [[name, v, *asdict(one).values()] for name, variants in found.items() for v, one in variants.items()],
        f"As recorded: {Column('', DOLLARS_AND_CENTS).text(recorded)}, with a sell-through of "
        f"{sold.text(recorded_sold)}. Replayed calls do not adapt: where many are invalid, or goods go "
        "unsold that they never list, a change says little about the mechanism.",
    )
    data = {
        "recorded_net_worth": recorded,
        "recorded_sell_through": recorded_sold,
        "mechanisms": {
            name: {variant: one.net_worth for variant, one in variants.items()}
            | {"details": {variant: asdict(one) for variant, one in variants.items()}}
            for name, variants in found.items()
        },
    }
    notes = [
        f"The tools of {name} only gather evidence, which replayed calls cannot use: its change is in fees."
        for name in mechanisms
        if name in EVIDENCE_ONLY
    ]
    return Summary([table], data, notes)
