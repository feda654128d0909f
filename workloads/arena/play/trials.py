"""Episodes as trials. Specs are small and inputs are shared, so that planning very many is quick."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from markethall.results.errors import InputError
from markethall.results.records import Entry, Needs, Trial, Usage, digest
from markethall.results.settings import suggest
from markethall.sandbox.settings import SandboxSettings
from markethall.workloads.agent.checks import guessed_within, identity_under, price_of
from markethall.workloads.agent.programs.program import Program
from markethall.workloads.agent.toolbox import Opening
from markethall.workloads.arena.mechanisms import DECIDABLE
from markethall.workloads.arena.play.briefing import briefing
from markethall.workloads.arena.play.episode import Scenario
from markethall.workloads.arena.play.recording import Recording, world_digest
from markethall.workloads.arena.play.records import EpisodeSpec, ForkOrigin
from markethall.workloads.arena.play.toolbox import tool_specs
from markethall.workloads.arena.settings import EpisodeLimits, WorkspaceSettings
from markethall.workloads.arena.strategies import registry
from markethall.workloads.arena.strategies.protocol import EVERYTHING, Role
from markethall.workloads.arena.strategies.registry import StrategySpec
from markethall.workloads.models.spec import Agent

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
    rivals: str = ""
    """What the briefing says of the other agents' shops, in a match."""
    program: Program | None = None
    """The agent program that plays in place of our loop."""
    sandbox: SandboxSettings | None = None
    """Where that program runs."""

    @property
    def role(self) -> Role:
        """The mechanisms that the model decides."""
        return Role(only=frozenset(self.decides)) if self.decides else EVERYTHING

    @property
    def container(self) -> SandboxSettings | None:
        """The sandbox that a model's episode opens: its program's, or its workspace."""
        if self.program:
            return self.sandbox
        return self.workspace.sandbox if self.workspace else None

    @property
    def needs(self) -> Needs:
        """What a model's episode needs of a node."""
        box = self.container
        if box is None or box.backend == "local":
            return Needs(sandbox=box is not None)
        return Needs(sandbox=True, image=box.image, memory_mb=box.memory_mb)

    @property
    def briefing(self) -> str:
        return briefing(
            self.scenario,
            self.limits.calls_per_day,
            self.decides,
            self.workspace,
            self.rivals,
            in_program=self.program is not None,
        )


def episode_spec(scenario: Scenario, seed: int) -> EpisodeSpec:
    """Return the part of a spec that says which world is played."""
    return EpisodeSpec(
        seed=seed,
        scenario=scenario.name,
        days=scenario.days,
        rules=scenario.rules,
        key_digest=scenario.key_digest,
        world=world_digest(scenario),
    )


def task_name(seed: int) -> str:
    return f"seed-{seed}"


def choice_of(agent: Agent, game: Game, folder: Path) -> StrategySpec | None:
    """Return the strategy of an agent that has one."""
    if agent.strategy is None:
        return None
    assert not isinstance(agent.params, str), "loading the sweep reads the file"
    where, params = f"agents.{agent.name}.params", agent.params or {}
    choice = registry.choose(agent.strategy, params, folder, where, rules=game.scenario.rules)
    return choice.within(game.limits.calls_per_day)


def decisions_of(agent: Agent) -> tuple[str, ...]:
    for name in agent.decides:
        if name not in DECIDABLE:
            hint = suggest(name, DECIDABLE)
            raise InputError(f"agents.{agent.name}.decides: no mechanism is {name!r}; {hint}")
    return tuple(name for name in DECIDABLE if name in agent.decides)


@dataclass(frozen=True)
class Player:
    """An agent at a game: it makes that agent's trials."""

    agent: Agent
    game: Game
    fork: ForkOrigin | None = None
    image_digest: str | None = None
    notes: Sequence[str] = ()
    """For the plan: what this machine lacks for it."""

    def trial(self, seed: int, repeat: int) -> Trial:
        first = self._first_trial
        return replace(first, task=task_name(seed), spec={**first.spec, "seed": seed}, repeat=repeat)

    @cached_property
    def _first_trial(self) -> Trial:
        """The trial on seed 0. The others are copies of it, since its digests are slow to compute."""
        game, agent = self.game, self.agent
        trial = Trial(
            kind="episode",
            agent=agent.name,
            task=task_name(0),
            runner=f"{_RUNNERS}:play_strategy",
            spec=self._spec().to_json(),
            agent_identity=agent.identity(),
            renamed_from=agent.renamed_from,
            inputs={"game": game},
            needs=_CPU_BOUND,
        )
        if agent.scripted:
            return trial
        calls, usage = self._guess_usage()
        return replace(
            trial,
            runner=f"{_RUNNERS}:play_model",
            agent_identity=identity_under(agent, game.limits, "episode"),
            needs=game.needs,
            expected_calls=calls,
            expected_usage=usage,
            opening="" if agent.runs_program else f"{__name__}:opening",
            most_usd=game.limits.usd,
        )

    def _spec(self) -> EpisodeSpec:
        game = self.game
        strategy = game.choice.digest if game.choice else None
        spec = replace(episode_spec(game.scenario, 0), fork=self.fork, strategy=strategy)
        if self.agent.scripted:
            return spec
        tools = tool_specs(game.role, game.scenario.rules, workspace=game.workspace is not None)
        return replace(
            spec,
            image_digest=self.image_digest,
            prompt=digest([game.briefing, [asdict(tool) for tool in tools]]),
            limits=game.limits.model_dump(exclude_none=True),
            workspace=game.workspace.model_dump(exclude={"pull"}) if game.workspace else None,
            program=game.program.digest if game.program else None,
            sandbox=_program_sandbox(game),
        )

    def _guess_usage(self) -> tuple[int, Usage]:
        game = self.game
        days = game.scenario.days + 1 - (len(game.start.past.closes) if game.start else 0)
        calls = days * min(GUESSED_REPLIES_PER_DAY, game.limits.calls_per_day)
        calls = min(calls, game.limits.calls or calls)
        usage = Usage(**{kind: n * calls for kind, n in asdict(GUESSED_REPLY).items()})
        return guessed_within(calls, usage, game.limits, price_of(self.agent))


def _program_sandbox(game: Game) -> dict[str, Any] | None:
    """Return the settings of a program's sandbox that can change its result."""
    if game.program is None or game.sandbox is None:
        return None
    return game.sandbox.limits() | ({"image": game.sandbox.image} if game.needs.image else {})


def opening(trial: Trial) -> Opening:
    """Return the briefing and the tools that a model's episode starts with."""
    game: Game = trial.inputs["game"]
    tools = tool_specs(game.role, game.scenario.rules, workspace=game.workspace is not None)
    return Opening(game.briefing, tools, game.limits.context_tokens)


def score_trial(label: str, game: Game, seed: int, *, auxiliary: bool = False) -> Trial:
    """A strategy's episode of which only the score is kept, for work that plays them by the thousand."""
    assert game.choice is not None
    return Trial(
        kind="reference" if auxiliary else "episode",
        agent=label,
        task=task_name(seed),
        runner=f"{_RUNNERS}:score_strategy",
        spec=replace(
            episode_spec(game.scenario, seed), strategy=game.choice.digest, score_only=True
        ).to_json(),
        inputs={"game": game},
        needs=_CPU_BOUND,
        auxiliary=auxiliary,
    )
