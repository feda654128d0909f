"""The `[arena]` section of a sweep file."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from markethall.results.settings import Settings, numbers_and_ranges
from markethall.sandbox.settings import SandboxSettings
from markethall.workloads.arena.play.episode import Scenario, load_scenario
from markethall.workloads.arena.world.scenario import RulesVersion
from markethall.workloads.models.spec import Caps

MAX_SEED = 2**53 - 1
"""The largest whole number that every JSON reader keeps exactly."""

Seed = Annotated[int, Field(ge=0, le=MAX_SEED)]


class WorldSettings(Settings):
    """All but the seed that decides which world is built."""

    scenario: str = "standard"
    """A built-in scenario's name, or a TOML file."""
    days: int | None = Field(default=None, ge=1, le=365)
    """The episode's length, in place of the scenario's."""
    learning_rivals: bool | None = None
    """Whether rivals undercut a shop that sells well."""
    catalogue: str | None = None
    """A table of suppliers' offers, in place of the synthetic ones."""
    rules: RulesVersion | None = None
    """The version of the rules. By default, the one that the run folder began with, or else the latest."""
    world_key: str | None = Field(default=None, min_length=1, max_length=200, repr=False)
    """A secret that is mixed into every draw. Without one, anybody can build the same worlds."""

    def load(self, folder: Path = Path()) -> Scenario:
        return load_scenario(
            self.scenario,
            days=self.days,
            learning_rivals=self.learning_rivals,
            catalogue=self.catalogue,
            rules=self.rules,
            world_key=self.world_key,
            folder=folder,
        )


class OneWorld(WorldSettings):
    """One world: a scenario and a seed."""

    seed: Seed


class EpisodeLimits(Caps):
    """On one episode of a model. The caps that it inherits stop the episode; these two never do."""

    calls_per_day: PositiveInt = 80
    """Tool calls in a day, after which the day is closed."""
    context_tokens: PositiveInt = 48_000
    """The size of prompt at which old turns give way to a recap. It leaves a 64k window room to reply."""


class WorkspaceSettings(Settings):
    """Always Docker, and never a network: a script must not reach the world's hidden state."""

    image: str = Field(default=SandboxSettings.model_fields["image"].default, min_length=1)
    """Any image with bash, tar and python3."""
    pull: bool = True
    """Whether to download a missing image."""
    memory_mb: int = Field(default=1024, ge=64)
    """The container's memory."""
    command_seconds: PositiveFloat = 60
    """The longest that one command may run."""
    script_calls_per_day: PositiveInt = 2000
    """Shop calls that scripts may make in a day."""

    @property
    def sandbox(self) -> SandboxSettings:
        return SandboxSettings(image=self.image, pull=self.pull, memory_mb=self.memory_mb)


class ProgramSandbox(SandboxSettings):
    """Where agent programs run while they play. Its image needs bash, tar and a Python."""

    @field_validator("network")
    @classmethod
    def _no_network(cls, network: bool) -> bool:
        if network:
            raise ValueError("an agent program never has a network; remove this key")
        return network


class ArenaSettings(WorldSettings):
    """The `[arena]` section: the worlds, who plays them, and under which limits."""

    seeds: tuple[Seed, ...] = Field(default=(1,), min_length=1)
    """A list such as [1, 2, 3], or ranges such as "1-20" or "1-5, 9"."""
    agents: tuple[str, ...] | None = Field(default=None, min_length=1)
    """Who plays. By default every model, and every strategy that the arena knows."""
    repeats: int = Field(default=1, ge=1, le=100_000)
    """Episodes for each agent and seed."""
    limits: EpisodeLimits = EpisodeLimits()
    workspace: WorkspaceSettings | bool = False
    """Whether models may write and run scripts."""
    sandbox: ProgramSandbox | None = None
    """Where agent programs run. By default it is a container like the workspace's."""
    reference: bool = True
    """If no agent is the expert, play it once on each seed all the same, as a yardstick."""

    @property
    def workspace_settings(self) -> WorkspaceSettings | None:
        """`workspace = true` stands for the defaults."""
        return WorkspaceSettings() if self.workspace is True else self.workspace or None

    @field_validator("workspace", mode="plain")
    @classmethod
    def _flag_or_table(cls, given: Any) -> WorkspaceSettings | bool:
        return given if isinstance(given, bool) else WorkspaceSettings.model_validate(given)

    @field_validator("seeds", mode="before")
    @classmethod
    def _a_list(cls, seeds: Any) -> Any:
        return numbers_and_ranges(seeds)

    @field_validator("seeds")
    @classmethod
    def _each_once(cls, seeds: tuple[int, ...]) -> tuple[int, ...]:
        if twice := [seed for seed, count in Counter(seeds).items() if count > 1]:
            raise ValueError(f"seed {twice[0]} is listed twice; to play a seed again, raise `repeats`")
        return seeds
