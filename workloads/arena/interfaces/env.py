"""An episode to step through from Python, with the daily change in net worth as the reward."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from markethall.results.errors import InputError
from markethall.results.settings import parse_settings
from markethall.workloads.agent.toolbox import ToolSpec
from markethall.workloads.arena.play.briefing import briefing, recap
from markethall.workloads.arena.play.episode import Episode
from markethall.workloads.arena.play.outcome import describe
from markethall.workloads.arena.play.toolbox import tool_specs
from markethall.workloads.arena.settings import OneWorld
from markethall.workloads.arena.strategies.protocol import EVERYTHING


@dataclass(frozen=True)
class DayResult:
    """What one step of an `ArenaEnv` came to."""

    report: dict[str, Any]
    """What `end_round` said."""
    reward: float
    """The change in net worth since the last step, in dollars. An episode's rewards add up to its profit."""
    done: bool
    results: Sequence[dict[str, Any]] = ()
    """Of the calls that were given to `step`."""


class ArenaEnv:
    """One shop, played day by day. It is also a `Shop`, so a strategy's `play_day` can be given it.

    shop = ArenaEnv(seed=7)
    while not shop.done:
        state = shop.call("get_state")
        reward = shop.step().reward
    """

    def __init__(
        self,
        seed: int = 1,
        scenario: str = "standard",
        *,
        days: int | None = None,
        learning_rivals: bool | None = None,
        rules: int | None = None,
        world_key: str | None = None,
    ) -> None:
        given = {"seed": seed, "scenario": scenario, "days": days, "learning_rivals": learning_rivals}
        world = parse_settings(OneWorld, given | {"rules": rules, "world_key": world_key}, "ArenaEnv")
        self._scenario, self._seed = world.load(), world.seed
        self._open()

    def _open(self) -> None:
        self._episode = Episode(self._scenario, self._seed)
        self._rewarded_cents = self._episode.net_worth_cents

    def reset(self, seed: int | None = None) -> str:
        """Start again in the world of `seed`, or else in the same one. Return a model's first message."""
        if seed is not None:
            self._seed = parse_settings(OneWorld, {"seed": seed}, "ArenaEnv").seed
        self._open()
        return recap(self._episode)

    @property
    def briefing(self) -> str:
        """The rules, as a model is told them."""
        return briefing(self._episode.scenario)

    @property
    def tools(self) -> Sequence[ToolSpec]:
        return tool_specs(EVERYTHING, self._episode.scenario.rules, workspace=False)

    @property
    def day(self) -> int:
        """Day 0 is setup."""
        return self._episode.day

    @property
    def done(self) -> bool:
        return self._episode.done

    @property
    def net_worth(self) -> float:
        return self._episode.net_worth_cents / 100

    def call(self, tool: str, /, **arguments: Any) -> dict[str, Any]:
        """A refused call changes nothing, and its result has the key `error`."""
        return self._episode.call(tool, arguments)

    def step(self, calls: Iterable[tuple[str, Mapping[str, Any]]] = ()) -> DayResult:
        """Make these calls, then close the day, unless one of them did."""
        if self.done:
            raise InputError("the episode is over; call reset, or make a new ArenaEnv, to play another")
        results, report = [], None
        for tool, arguments in calls:
            results.append(self._episode.call(tool, arguments))
            if tool == "end_round" and "error" not in results[-1]:
                report = results[-1]
        report = report or self._episode.call("end_round")
        before, self._rewarded_cents = self._rewarded_cents, self._episode.net_worth_cents
        return DayResult(report, (self._rewarded_cents - before) / 100, self.done, results)

    def diagnostics(self) -> dict[str, Any]:
        """Skills, style and attribution, as a run stores them. Only at the end: they show hidden facts."""
        if not self.done:
            raise InputError("diagnostics are for a finished episode; step until `done`")
        return dict(describe(self._episode))
