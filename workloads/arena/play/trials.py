"""Episodes as trials. Specs are small and inputs are shared, so that planning very many is quick."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, get_args

from markethall.results.errors import InputError
from markethall.results.records import Entry, Needs, Trial, Usage, digest
from markethall.results.settings import suggest
from markethall.workloads.agent.checks import guessed_within, identity_under, price_of
from markethall.workloads.arena.play.briefing import briefing
from markethall.workloads.arena.play.episode import RULES_VERSION, Scenario
from markethall.workloads.arena.play.recording import Recording, world_digest
from markethall.workloads.arena.play.toolbox import tool_specs
from markethall.workloads.arena.settings import EpisodeLimits, WorkspaceSettings
from markethall.workloads.arena.strategies import registry
from markethall.workloads.arena.strategies.protocol import EVERYTHING, Role
from markethall.workloads.arena.strategies.registry import StrategySpec
from markethall.workloads.arena.tools.definition import Mechanism
from markethall.workloads.models.spec import Agent

HARNESS_VERSION = 1
"""Raise it when a change to how episodes are run or described should keep stored ones from being reused."""

GUESSED_REPLIES_PER_DAY = 12
GUESSED_REPLY = Usage(input_tokens=2_500, cache_read_tokens=30_000, output_tokens=500)
"""For the estimate of a bill, until real episodes have been paid for."""

_RUNNERS = "markethall.workloads.arena.play.runner"
_CPU_BOUND = Needs(cpu_bound=True)


@dataclass(frozen=True)
class ForkPoint:
    """Where a fork begins."""

    past: Recording
    journal: Sequence[Entry] = ()
    """The conversation that led there, when the new agent can carry it on."""
    snapshot: tuple[str, bytes] | None = None
    """The workspace, with the name of its attachment."""


@dataclass(frozen=True)
class Game:
    """All that a runner needs but the seed."""

    scenario: Scenario
    choice: StrategySpec | None = None
    decides: tuple[str, ...] = ()
    limits: EpisodeLimits = field(default_factory=EpisodeLimits)
    workspace: WorkspaceSettings | None = None
    start: ForkPoint | None = None

    @property
    def role(self) -> Role:
        """The model's."""
        return Role(only=frozenset(self.decides)) if self.decides else EVERYTHING

    @property
    def briefing(self) -> str:
        return briefing(self.scenario.days, self.limits.calls_per_day, self.decides, self.workspace)


def world_spec(scenario: Scenario) -> dict[str, Any]:
    return {
        "scenario": scenario.name,
        "days": scenario.days,
        "rules": RULES_VERSION,
        "world": world_digest(scenario),
        "harness": HARNESS_VERSION,
    }


def task_name(seed: int) -> str:
    return f"seed-{seed}"


def choice_of(agent: Agent, folder: Path) -> StrategySpec | None:
    if agent.strategy is None:
        return None
    assert not isinstance(agent.params, str), "loading the sweep reads the file"
    return registry.choose(agent.strategy, agent.params, folder, f"agents.{agent.name}.params")


def decisions_of(agent: Agent) -> tuple[str, ...]:
    known = [name for name in get_args(Mechanism) if name != "core"]
    for name in agent.decides:
        if name not in known:
            raise InputError(f"agents.{agent.name}.decides: no mechanism is {name!r}; {suggest(name, known)}")
    return tuple(name for name in known if name in agent.decides)


@dataclass(frozen=True)
class Player:
    """An agent at a game: it makes that agent's trials."""

    agent: Agent
    game: Game
    extra_spec: Mapping[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()
    """For the plan: what this machine lacks for it."""

    def trial(self, seed: int, repeat: int) -> Trial:
        return Trial(
            task=task_name(seed), spec={"seed": seed, **self._spec}, repeat=repeat, **self._common_fields
        )

    @cached_property
    def _spec(self) -> dict[str, Any]:
        game = self.game
        spec = world_spec(game.scenario) | dict(self.extra_spec)
        if game.choice:
            spec["strategy"] = game.choice.digest
        if not self.agent.scripted:
            tools = tool_specs(game.role, workspace=game.workspace is not None)
            spec["prompt"] = digest([game.briefing, [asdict(tool) for tool in tools]])
            spec["limits"] = game.limits.model_dump(exclude_none=True)
            if game.workspace:
                spec["workspace"] = game.workspace.model_dump(exclude={"pull"})
        return spec

    @cached_property
    def _common_fields(self) -> dict[str, Any]:
        game, agent = self.game, self.agent
        identity = agent.identity() if agent.scripted else identity_under(agent, game.limits)
        fields = {"kind": "episode", "agent": agent.name, "agent_identity": identity}
        if agent.scripted:
            return fields | {
                "runner": f"{_RUNNERS}:play_strategy",
                "inputs": {"game": game},
                "needs": _CPU_BOUND,
            }
        days = game.scenario.days + 1 - (len(game.start.past.closes) if game.start else 0)
        calls = days * min(GUESSED_REPLIES_PER_DAY, game.limits.calls_per_day)
        calls = min(calls, game.limits.calls or calls)
        usage = Usage(**{kind: n * calls for kind, n in asdict(GUESSED_REPLY).items()})
        calls, usage = guessed_within(calls, usage, game.limits, price_of(agent))
        box = game.workspace
        return fields | {
            "runner": f"{_RUNNERS}:play_model",
            "inputs": {"game": game},
            "needs": Needs(sandbox=True, image=box.image, memory_mb=box.memory_mb) if box else Needs(),
            "expected_calls": calls,
            "expected_usage": usage,
        }


def score_trial(label: str, game: Game, seed: int, *, auxiliary: bool = False) -> Trial:
    """A strategy's episode of which only the score is kept, for work that plays them by the thousand."""
    assert game.choice is not None
    return Trial(
        kind="reference" if auxiliary else "episode",
        agent=label,
        task=task_name(seed),
        runner=f"{_RUNNERS}:score_strategy",
        spec={"seed": seed, "strategy": game.choice.digest, **world_spec(game.scenario), "score_only": True},
        inputs={"game": game},
        needs=_CPU_BOUND,
        auxiliary=auxiliary,
    )
