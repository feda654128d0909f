"""Worlds of the arena as tasks: the agent forecasts whether its shop will reach a target net worth."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from pydantic import Field, PositiveFloat

from markethall.results.errors import InputError
from markethall.results.records import Trial, TrialRecord
from markethall.results.settings import Settings, parse_settings
from markethall.workloads.agent.programs.program import describe
from markethall.workloads.arena.play.autopilot import glance
from markethall.workloads.arena.play.briefing import recap
from markethall.workloads.arena.play.episode import Episode, render
from markethall.workloads.arena.play.folder import scenario_for
from markethall.workloads.arena.play.outcome import CAPITAL
from markethall.workloads.arena.play.records import EpisodeSpec
from markethall.workloads.arena.play.trials import Game, Player, task_name
from markethall.workloads.arena.settings import ArenaSettings
from markethall.workloads.arena.workload import seat
from markethall.workloads.market.tasks.protocol import Order, SourceSetup, Task, TaskSource
from markethall.workloads.models.spec import Agent, Caps

SECTION = "arena"
"""As `tasks`, it stands for the worlds and limits of the sweep's own [arena] section."""
MOST_WORLDS = 2000
"""Each is built when the run is planned, to show its opening day."""
_OPENING_DAY = (
    "get_products",
    "get_market_size",
    "get_trends",
    "get_competition",
    "get_calendar",
    "get_news",
)
_SET_ELSEWHERE = {
    "scenario": "tasks names the scenario",
    "agents": "set it in the section itself",
    "repeats": "set it in the section itself",
    "world_key": f'put it in an [{SECTION}] section, and set tasks = "{SECTION}"',
}


class _Goal(Settings):
    """The options that are this source's own. The others are keys of [arena]."""

    targets: tuple[PositiveFloat, ...] = Field(default=(CAPITAL,), min_length=1)
    """Net worths to reach, in dollars, dealt out among the seeds. By default, the starting cash."""


class Worlds(TaskSource):
    """The task source for the shop.

    A world has one target, so that no two tasks share an episode: its bill is then counted once, and no
    card's history gives away its outcome. An attempt is the very trial that [arena] would make.
    """

    repo_label: ClassVar[str] = "Scenario"

    def __init__(self, setup: SourceSetup) -> None:
        super().__init__(setup)
        options = dict(setup.options)
        goal = {"targets": options.pop("targets")} if "targets" in options else {}
        if isinstance(goal.get("targets"), int | float):
            goal["targets"] = [goal["targets"]]
        self._targets = parse_settings(_Goal, goal, "options").targets
        settings = parse_settings(ArenaSettings, self._arena_settings(options), "options")
        if len(settings.seeds) > MOST_WORLDS:
            raise InputError(f"a market takes at most {MOST_WORLDS:,} worlds; give fewer seeds")
        section = replace(setup.section, section=SECTION) if setup.tasks == SECTION else setup.section
        scenario = scenario_for(settings, section)
        self._game = Game(
            scenario, limits=settings.limits, workspace=settings.workspace_settings, sandbox=settings.sandbox
        )
        self._seeds = {task_name(seed): seed for seed in settings.seeds}
        self._players: dict[str, Player] = {}

    def _arena_settings(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """The market's own `limits` count only where the sweep writes them, as the arena's do."""
        setup = self.setup
        if "token_budgets" in setup.section.settings:
            raise InputError("token_budgets cannot be used in the arena; set limits.tokens")
        if setup.tasks == SECTION:
            if SECTION not in setup.section.sections:
                raise InputError(
                    f'tasks = "{SECTION}" takes the worlds of [{SECTION}], and the sweep has none; '
                    'add one, or name a scenario such as "standard"'
                )
            if options or "limits" in setup.section.settings:
                raise InputError(f"{min(options, default='limits')} is taken from [{SECTION}]; set it there")
            return {key: value for key, value in setup.section.sections[SECTION].items() if key != "workload"}
        for key in sorted(options.keys() & _SET_ELSEWHERE):
            raise InputError(f"options.{key}: {_SET_ELSEWHERE[key]}")
        own_limits = options.get("limits", {})
        if isinstance(own_limits, Mapping):
            own_limits = {**own_limits, **setup.section.settings.get("limits", {})}
        return {**options, "scenario": setup.tasks, "limits": own_limits}

    def _target(self, seed: int) -> float:
        """It depends on the seed alone, so that adding seeds changes no task."""
        return self._targets[seed % len(self._targets)]

    def tasks(self) -> Sequence[Task]:
        return [
            Task(name, self._statement(seed), self._game.scenario.name) for name, seed in self._seeds.items()
        ]

    def _statement(self, seed: int) -> str:
        episode = Episode(self._game.scenario, seed)
        goal = f"End day {episode.scenario.days} with a net worth of ${self._target(seed):,.0f} or more."
        seen = [f"{tool}:\n{render(glance(episode, tool))}" for tool in _OPENING_DAY]
        return "\n\n".join([goal, recap(episode), "What some of the shop's tools show today:", *seen])

    def scaffold(self) -> str:
        return (
            "You run a simulated shop through tools, under the briefing below. While you play you are told "
            "only to make it worth as much as you can. The attempt succeeds if its final net worth reaches "
            f"the task's target.\n\n<briefing>\n{self._game.briefing}\n</briefing>"
        )

    def program_scaffold(self, agent: Agent) -> str:
        return f"You work as the model behind {describe(agent)}. {self.scaffold()}"

    def binding(self, caps: Caps) -> Caps:
        return Caps(**self._game.limits.model_dump(include=set(Caps.model_fields)))

    def prepare(self, tasks: Sequence[Task], agents: Sequence[Agent]) -> None:
        for agent in agents:
            if agent.scripted:
                raise InputError(
                    f"agents.{agent.name} is a bidder, and cannot run a shop; leave it out of agents"
                )
        self._players = {player.agent.name: player for player in seat(agents, self._game, self.setup.section)}

    def plan_notes(self) -> Sequence[str]:
        return list(dict.fromkeys(note for player in self._players.values() for note in player.notes))

    def attempt(self, order: Order) -> Trial:
        return self._players[order.agent.name].trial(self._seeds[order.task.id], order.repeat)

    def solved(self, attempt: TrialRecord) -> bool:
        return attempt.score is not None and attempt.score >= self._target(EpisodeSpec.of(attempt).seed)
