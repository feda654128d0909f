"""Let a strategy run a shop, alone or beside another player."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any

from markethall.results.errors import InputError
from markethall.workloads.arena.play.episode import TOOLS, Episode, Scenario, load_scenario
from markethall.workloads.arena.strategies.protocol import EVERYTHING, Role
from markethall.workloads.arena.strategies.registry import StrategySpec

MAX_CALLS_PER_DAY = 50_000
"""A strategy that makes more is taken to be stuck in a loop."""
MAX_SECONDS_PER_DAY = 600
"""So is one that takes longer in a thread, where its worker's silence cannot give it away."""


async def in_thread(turn: Callable[[], None]) -> None:
    """Play a strategy's turn. On the event loop, it would use up the time of models that await replies."""
    try:
        async with asyncio.timeout(MAX_SECONDS_PER_DAY) as limit:
            await asyncio.to_thread(turn)
    except TimeoutError:
        if not limit.expired():
            raise
        message = f"the strategy took over {MAX_SECONDS_PER_DAY} seconds for a day; look for a loop"
        raise InputError(message) from None


def permits(role: Role, name: object) -> bool:
    """Anyone may read, and use the core tools. An unknown name is left for the shop to refuse."""
    tool = TOOLS.get(name) if isinstance(name, str) else None
    return tool is None or tool.read_only or tool.mechanism == "core" or tool.mechanism in role


def closes_day(name: object, arguments: object) -> bool:
    """As the shop reads it, where a null argument counts as left out."""
    given = {} if arguments is None else arguments
    return name == "end_round" and isinstance(given, Mapping) and all(v is None for v in given.values())


def glance(episode: Episode, tool: str) -> dict[str, Any]:
    """Read without leaving a call in the log: it is the harness that looks, not the player."""
    result = episode.call(tool)
    episode.calls.pop()
    return result


class _StrategyShop:
    """The shop as a strategy sees it, for one day."""

    def __init__(self, episode: Episode, role: Role) -> None:
        self._call = episode.call
        self._role = role
        self._calls = 0

    def call(self, tool: str, /, **arguments: Any) -> dict[str, Any]:
        self._calls += 1
        if self._calls > MAX_CALLS_PER_DAY:
            raise InputError(f"the strategy made over {MAX_CALLS_PER_DAY:,} calls in a day; look for a loop")
        if tool == "end_round":
            return {"error": "A strategy ends its day by returning from play_day."}
        if not permits(self._role, tool):
            return {"error": f"Another player decides {TOOLS[tool].mechanism} in this shop."}
        return self._call(tool, arguments)


class Autopilot:
    """A strategy at work on an episode."""

    def __init__(
        self, episode: Episode, choice: StrategySpec, role: Role = EVERYTHING, repeat: int = 0
    ) -> None:
        self.turns: list[range] = []
        """The indices of its calls."""
        self._episode = episode
        self._role = role
        self._strategy = choice.build(role, repeat)
        self._played: int | None = None

    def open_day(self) -> None:
        """Whoever buys goes first, so that the other player can list and price what was bought."""
        if "sourcing" in self._role:
            self.play_day()

    def play_day(self) -> None:
        """Does nothing on a day that it has already played."""
        episode = self._episode
        if self._played != episode.day and not episode.done:
            self._played, start = episode.day, len(episode.calls)
            self._strategy.play_day(_StrategyShop(episode, self._role))
            self.turns.append(range(start, len(episode.calls)))

    def finish(self) -> None:
        while not self._episode.done:
            self.play_day()
            self._episode.call("end_round")


def play(choice: StrategySpec, seed: int, scenario: Scenario | None = None, repeat: int = 0) -> Episode:
    episode = Episode(scenario or load_scenario(), seed)
    Autopilot(episode, choice, repeat=repeat).finish()
    return episode
