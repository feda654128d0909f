"""The `[tournament]` section: matches on every seed, and each agent alone in the same worlds."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from markethall.results.errors import InputError
from markethall.results.records import Trial, TrialRecord, digest
from markethall.results.settings import parse_settings, suggest
from markethall.results.summary import Summary
from markethall.workloads.arena.play.folder import keep_key, scenario_for
from markethall.workloads.arena.play.recording import world_digest
from markethall.workloads.arena.play.records import EpisodeSpec, SeatPlace
from markethall.workloads.arena.play.trials import Player
from markethall.workloads.arena.settings import ArenaSettings
from markethall.workloads.arena.strategies import registry
from markethall.workloads.arena.tournament import schedule
from markethall.workloads.arena.tournament.briefing import about_rivals
from markethall.workloads.arena.tournament.records import KIND, stored_matches
from markethall.workloads.arena.tournament.schedule import Lineup
from markethall.workloads.arena.tournament.settings import FEWEST_SEATS, MOST_SEATS, TournamentSettings
from markethall.workloads.arena.tournament.summary import summarise
from markethall.workloads.arena.workload import PUBLIC_WORLDS, ArenaWorkload, entrants, game_of, seat
from markethall.workloads.models.spec import Agent
from markethall.workloads.protocol import PlayedSection, Setup, Workload
from markethall.workloads.sizes import check_size

_RUNNERS = "markethall.workloads.arena.tournament.runner"


class TournamentWorkload(Workload):
    """Proposes a group of trials for each match, one for each seat, and rates the agents."""

    borrows = True

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._settings = settings = parse_settings(TournamentSettings, setup.settings, "tournament")
        self._scenario = scenario_for(settings, setup)
        if self._scenario.rules < 2:
            raise InputError("tournament.rules: matches are played under rules 2 or later")
        field = [_field_agent(name, setup) for name in settings.field]
        contestants = _contestants(settings, setup)
        self._field, self._contestants = list(map(_first_name, field)), list(map(_first_name, contestants))
        self._seats = settings.seats or (
            len(field) + 1 if field else min(max(len(contestants), FEWEST_SEATS), MOST_SEATS)
        )
        game = game_of(settings, self._scenario)
        self._players = {_first_name(one.agent): one for one in seat([*contestants, *field], game, setup)}
        self._seated: dict[tuple[str, int], Player] = {}
        check_size("tournament", len(contestants) * len(settings.seeds) * settings.repeats)
        self._lineups = self._schedule()
        self._matches = sum(map(len, self._lineups.values())) * settings.repeats
        check_size("tournament", self._matches * self._seats)
        self._alone = self._solo_workload(contestants) if settings.solo else None
        self._solo: list[TrialRecord] = []
        """The scored solo episodes. `[arena]` may hold them, so they are gathered as they are handed in."""
        self._proposed = False

    def _solo_workload(self, contestants: Sequence[Agent]) -> ArenaWorkload:
        shared = {
            key: value for key, value in self.setup.settings.items() if key in ArenaSettings.model_fields
        }
        names = [agent.name for agent in contestants]
        return ArenaWorkload(replace(self.setup, settings=shared | {"agents": names}))

    @classmethod
    def widen(cls, sections: Sequence[PlayedSection]) -> Mapping[str, Any]:
        kept = "seeds", "repeats"
        return ArenaWorkload.widen(
            [replace(one, settings={k: v for k, v in one.settings.items() if k in kept}) for one in sections]
        )

    def players(self) -> Iterable[str]:
        return [player.agent.name for player in self._players.values()]

    def start(self) -> None:
        keep_key(self._scenario, self.setup)

    def _schedule(self) -> Mapping[int, Sequence[Lineup]]:
        seeds, names, seats = self._settings.seeds, self._contestants, self._seats
        if self._settings.seating == "mirror":
            return dict.fromkeys(seeds, schedule.mirrored(names, seats))
        if self._settings.seating == "field":
            return {seed: schedule.against_field(names, self._field, seats, seed) for seed in seeds}
        return schedule.mixed(names, seats, seeds, self._planned_before())

    def _planned_before(self) -> Mapping[int, Sequence[Lineup]]:
        """Return the lineups that the run folder holds for this scenario, by seed."""
        first_names = {player.agent.name: name for name, player in self._players.items()}
        world, lineups = world_digest(self._scenario), defaultdict(list)
        records = [one for one in self.setup.history.planned(KIND) if one.workload == self.setup.section]
        for match in stored_matches(records):
            if EpisodeSpec.of(match.seats[0]).world == world:
                lineups[match.seed].append(tuple(first_names.get(name, name) for name in match.agents))
        return lineups

    def propose(self, finished: Sequence[TrialRecord]) -> Iterable[Trial]:
        self._solo += [one for one in finished if one.kind != KIND and one.status == "scored"]
        proposed, self._proposed = self._proposed, True
        return () if proposed else self._trials()

    def _trials(self) -> Iterator[Trial]:
        for repeat in range(self._settings.repeats):
            for seed, lineups in self._lineups.items():
                for lineup in lineups:
                    yield from self._match(lineup, seed, repeat)
        if self._alone:
            yield from self._alone.propose([])

    def _match(self, lineup: Lineup, seed: int, repeat: int) -> Iterator[Trial]:
        """A seat's id holds those of all the players, since any of them can change its result."""
        players = [self._player_at(name, number) for number, name in enumerate(lineup, 1)]
        episodes = [player.trial(seed, repeat) for player in players]
        match = digest([self._settings.messages, [episode.id for episode in episodes]])
        among_models = not all(player.agent.scripted for player in players)
        for number, (player, episode) in enumerate(zip(players, episodes, strict=True), 1):
            place = SeatPlace(match=match, number=number, seats=len(lineup), messages=self._settings.messages)
            runner = f"{_RUNNERS}:{'play_strategy_seat' if player.agent.scripted else 'play_model_seat'}"
            yield replace(
                episode,
                kind=KIND,
                runner=runner,
                spec={**episode.spec, "seat": place},
                inputs={**episode.inputs, "among_models": among_models},
                group=match,
            )

    def _player_at(self, name: str, number: int) -> Player:
        if (name, number) not in self._seated:
            player = self._players[name]
            rivals = about_rivals(number, self._seats, messages=self._settings.messages)
            self._seated[name, number] = replace(player, game=replace(player.game, rivals=rivals))
        return self._seated[name, number]

    def plan_notes(self) -> Iterable[str]:
        yield from dict.fromkeys(note for player in self._players.values() for note in player.notes)
        settings, matches = self._settings, f"{self._matches:,} match{'' if self._matches == 1 else 'es'}"
        alone = " Each agent also plays each world alone, unless `solo = false`." if settings.solo else ""
        yield f"The tournament has {matches} of {self._seats} seats.{alone}"
        if settings.seats is None and not settings.field:
            yield "Set `seats` if you may add agents later: with another number of seats, every match is new."
        if len(settings.seeds) == 1:
            yield "The tournament has one seed, so its ratings will have no intervals."

    def summarise(self, records: Sequence[TrialRecord]) -> Summary:
        field = {self._players[name].agent.name for name in self._field}
        summary = summarise(stored_matches(records), self._solo, self._settings.seating, field)
        return (
            summary if self._scenario.world_key else replace(summary, notes=[*summary.notes, PUBLIC_WORLDS])
        )


def _first_name(agent: Agent) -> str:
    """Schedules use the name under which results were bought, so that renaming an agent changes no match."""
    return agent.renamed_from or agent.name


def _contestants(settings: TournamentSettings, setup: Setup) -> list[Agent]:
    if both := set(settings.agents or ()) & set(settings.field):
        raise InputError(f"tournament: {min(both)!r} is in both `agents` and `field`; keep it in one")
    agents = [one for one in entrants(settings.agents, setup) if one.name not in settings.field]
    if not agents:
        raise InputError('[tournament] has nobody to rate; add an agent, such as strategy = "baseline"')
    return agents


def _field_agent(name: str, setup: Setup) -> Agent:
    if name in setup.agents:
        return setup.agents[name]
    if not registry.knows(name, setup.folder):
        hint = suggest(name, [*setup.agents, *registry.names()])
        raise InputError(
            f"tournament.field: {name!r} is neither an agent of the sweep nor a strategy; {hint}"
        )
    return Agent(name=f"{name} (scripted field)", strategy=name)
