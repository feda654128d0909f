"""The `[arena]` section: every agent on every seed, so many times each."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from markethall.results.errors import InputError
from markethall.results.records import Trial, TrialRecord
from markethall.results.settings import as_ranges, parse_settings, suggest
from markethall.results.store.run import Run
from markethall.results.summary import Summary
from markethall.sandbox.require import require_allowed, require_engine
from markethall.sandbox.settings import SandboxSettings
from markethall.workloads.agent.checks import check_caps
from markethall.workloads.agent.programs.program import program_of
from markethall.workloads.arena.analysis import leaderboard
from markethall.workloads.arena.mechanisms import EVIDENCE_ONLY
from markethall.workloads.arena.play.episode import Scenario
from markethall.workloads.arena.play.folder import digest_on_a_cluster, keep_key, scenario_for
from markethall.workloads.arena.play.recording import world_digest
from markethall.workloads.arena.play.records import EpisodeSpec, ForkOrigin
from markethall.workloads.arena.play.trials import Game, Player, choice_of, decisions_of, score_trial
from markethall.workloads.arena.settings import ArenaSettings
from markethall.workloads.arena.strategies import registry
from markethall.workloads.models.spec import Agent
from markethall.workloads.protocol import PlayedSection, Setup, Workload
from markethall.workloads.sizes import check_size

PUBLIC_WORLDS = (
    "These worlds are public: with no world_key, an agent that can run markethall can work out its seed and "
    "rehearse each day. For a ranking that you will publish, set world_key in a new folder."
)
_OTHER_WORLDS = (
    "these runs have no world_key in common, so their shops played different worlds and cannot be ranked "
    "together. Each `markethall init` writes a new key. Copy one sweep's world_key line into the other, and "
    "run that sweep into a new folder, which pays for its trials again. Or give both folders to "
    "`markethall report`, which shows them one after the other"
)


class ArenaWorkload(Workload):
    """Proposes an episode for each agent, seed and repeat, and ranks the agents."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._settings = settings = parse_settings(ArenaSettings, setup.settings, "arena")
        self._scenario = scenario_for(settings, setup)
        game = game_of(settings, self._scenario)
        self._players = seat(entrants(settings.agents, setup), game, setup)
        check_size("arena", len(self._players) * len(settings.seeds) * settings.repeats)
        self._proposed = False
        if not setup.agents and not Run.exists(setup.out):
            raise InputError('[arena] has nobody to play; add an agent, such as strategy = "baseline"')

    @classmethod
    def widen(cls, sections: Sequence[PlayedSection]) -> Mapping[str, Any]:
        scored = [one for section in sections for one in section.records if one.status == "scored"]
        if len({one.spec.get("key_digest") for one in scored if not one.auxiliary}) > 1:
            raise InputError(_OTHER_WORLDS)
        parsed = [parse_settings(ArenaSettings, section.settings, "arena") for section in sections]
        seeds = dict.fromkeys(seed for settings in parsed for seed in settings.seeds)
        return {"seeds": as_ranges(seeds), "repeats": max(settings.repeats for settings in parsed)}

    def players(self) -> Iterable[str]:
        return [player.agent.name for player in self._players]

    def start(self) -> None:
        keep_key(self._scenario, self.setup)

    def propose(self, finished: Sequence[TrialRecord]) -> Iterable[Trial]:
        proposed, self._proposed = self._proposed, True
        return () if proposed else self._trials()

    def _trials(self) -> Iterator[Trial]:
        """Seed by seed within a repeat, so that a run which is cut short still has pairs to compare."""
        settings = self._settings
        for repeat in range(settings.repeats):
            for seed in settings.seeds:
                for player in self._players:
                    yield player.trial(seed, repeat)
        has_expert = any(leaderboard.is_expert(player.agent) for player in self._players)
        if settings.reference and self._players and not has_expert and registry.knows(leaderboard.EXPERT):
            expert = registry.choose(leaderboard.EXPERT, rules=self._scenario.rules)
            game = Game(self._scenario, expert.within(settings.limits.calls_per_day))
            for seed in settings.seeds:
                yield score_trial("expert (reference)", game, seed, auxiliary=True)

    def plan_notes(self) -> Iterable[str]:
        yield from dict.fromkeys(note for player in self._players for note in player.notes)
        if len(self._settings.seeds) == 1 and len(self._players) > 1:
            yield "The arena has one seed, so its ranking says nothing of other worlds."
        for player in self._players:
            decides = player.game.decides
            unused = [name for name in decides if name in EVIDENCE_ONLY]
            if unused and not {"sourcing", "pricing"} & set(decides):
                yield (
                    f"{player.agent.name} decides {', '.join(unused)}, whose tools only gather evidence; "
                    "add sourcing or pricing for it to act on what it learns."
                )

    def summarise(self, records: Sequence[TrialRecord]) -> Summary:
        """Episodes that `arena serve` recorded in the run's folder are among the records."""
        world = world_digest(self._scenario)
        alike = [record for record in records if EpisodeSpec.of(record).world == world]
        summary = leaderboard.summarise(alike, self.setup.agents)
        notes = list(summary.notes)
        if others := len(records) - len(alike):
            notes.append(f"{others} episodes of another scenario or other rules are left out.")
        if alike and not self._scenario.world_key:
            notes.append(PUBLIC_WORLDS)
        return replace(summary, notes=notes)


def game_of(settings: ArenaSettings, scenario: Scenario) -> Game:
    """Return the game that a section describes, before any agent is seated at it."""
    workspace = settings.workspace_settings
    return Game(scenario, limits=settings.limits, workspace=workspace, sandbox=settings.sandbox)


def entrants(named: Sequence[str] | None, setup: Setup) -> list[Agent]:
    """Return the agents that a section names or, if it names none, all that can run a shop."""
    for name in named or ():
        if name not in setup.agents:
            hint = suggest(name, setup.agents)
            raise InputError(f"{setup.section or 'arena'}.agents: the sweep has no agent {name!r}; {hint}")
    if named:
        return [agent for name, agent in setup.agents.items() if name in named]
    return [
        agent
        for agent in setup.agents.values()
        if not agent.scripted or registry.knows(agent.strategy or "", setup.folder)
    ]


def seat(agents: Sequence[Agent], game: Game, setup: Setup, fork: ForkOrigin | None = None) -> list[Player]:
    """Make a player of each agent, checking all that can be checked before a cent is spent."""
    check_image = functools.cache(lambda sandbox: _check_image(sandbox, setup))
    players = []
    for agent in agents:
        check_caps(agent, game.limits)
        own = replace(game, choice=choice_of(agent, game, setup.folder), decides=decisions_of(agent))
        if program := program_of(agent, setup.folder, with_tools=True):
            # A program has a shell of its own, so it is not offered the workspace's tools.
            sandbox = game.sandbox or (game.workspace.sandbox if game.workspace else SandboxSettings())
            require_allowed(sandbox, [agent.name])
            own = replace(own, program=program, sandbox=sandbox, workspace=None)
        image, notes = check_image(own.container) if own.needs.image and not agent.scripted else (None, [])
        players.append(Player(agent, own, fork, image, notes))
    return players


def _check_image(sandbox: SandboxSettings, setup: Setup) -> tuple[str | None, list[str]]:
    """Return the image's digest, and notes. In a dry run, what this machine lacks is a note."""
    if setup.remote:
        return digest_on_a_cluster(sandbox.image, setup), []
    from markethall.sandbox.images import own_image_digest

    try:
        notes = require_engine(sandbox, [sandbox.image], offline=setup.offline)
    except InputError as error:
        if not setup.dry_run:
            raise
        return None, [f"This machine could not run it yet: {error}"]
    return own_image_digest(sandbox.image) or None, notes
