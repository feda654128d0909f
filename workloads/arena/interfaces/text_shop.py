"""An `ArenaEnv` as a model meets it: tool calls in, text out, and so many calls in a day."""

from collections.abc import Mapping
from typing import Any

from markethall.workloads.arena.interfaces.env import ArenaEnv
from markethall.workloads.arena.play.autopilot import closes_day
from markethall.workloads.arena.play.outcome import CAPITAL
from markethall.workloads.arena.play.toolbox import shown
from markethall.workloads.arena.settings import EpisodeLimits

CALLS_PER_DAY = EpisodeLimits().calls_per_day


class TextShop:
    """The shop behind the training adapters. A day closes by itself once its calls are used up."""

    def __init__(self, **world: Any) -> None:
        """`world` is what `ArenaEnv` takes."""
        self.env = ArenaEnv(**world)
        self._calls_today = 0

    def reset(self, seed: int | None) -> str:
        """Start again, and return the rules with the first message."""
        self._calls_today = 0
        opening = self.env.reset(seed)
        return f"{self.env.briefing}\n\nA day allows {CALLS_PER_DAY} calls.\n\n{opening}"

    def call(self, tool: str, arguments: Mapping[str, Any]) -> str:
        """Run one call, and return its result as a model is shown it."""
        result = self.env.call(tool, **arguments)
        if closes_day(tool, arguments):
            self._calls_today = 0
            return shown(result)
        return self._counted(shown(result))

    def refuse(self, problem: str) -> str:
        """Answer what was not a call. It uses up a call all the same, so every episode comes to an end."""
        return self._counted(f"error: {problem}")

    def finish(self) -> None:
        """Let the remaining days pass with no calls."""
        while not self.env.done:
            self.env.step()

    @property
    def profit(self) -> float:
        """The gain in net worth so far, as a share of the starting capital."""
        return self.env.net_worth / CAPITAL - 1

    def _counted(self, text: str) -> str:
        self._calls_today += 1
        if self._calls_today < CALLS_PER_DAY or self.env.done:
            return text
        return f"{text}\nToday's calls are used up, so the day was closed.\n{self.call('end_round', {})}"
