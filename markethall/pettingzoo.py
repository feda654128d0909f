"""A match as a parallel PettingZoo environment. It needs the extra `markethall[pettingzoo]`.

Example:
    env = MarketParallelEnv(seats=3, days=5)
    observations, infos = env.reset(seed=7)
    end = '{"name": "end_round", "arguments": {}}'
    observations, rewards, terminations, truncations, infos = env.step(dict.fromkeys(env.agents, end))
"""

from collections import Counter
from typing import Any

import numpy as np
from pettingzoo import ParallelEnv

from markethall.gym import ACTION_FORMAT, SAMPLE_LENGTH, SEEDS, AnyText, calls_in
from markethall.results.errors import InputError
from markethall.workloads.arena.interfaces.text_shop import CALLS_PER_DAY
from markethall.workloads.arena.play.autopilot import closes_day
from markethall.workloads.arena.play.outcome import CAPITAL
from markethall.workloads.arena.play.toolbox import shown
from markethall.workloads.arena.tournament.env import MarketEnv

__all__ = ["MarketParallelEnv"]

_WAITING = "Your round is over. The day closes when the other shops have ended theirs."


class MarketParallelEnv(ParallelEnv):  # type: ignore[misc]
    """Several shops, with the actions and observations of `ArenaGym` and the arguments of `MarketEnv`.

    A shop that has called `end_round`, or used up its calls, waits, and its actions are ignored. When all
    wait, the day closes, and each is rewarded with its change in net worth as a share of its capital.
    """

    def __init__(self, **world: Any) -> None:
        self.metadata = {"name": "markethall_market_v0", "render_modes": []}
        self.market = MarketEnv(**world)
        self.possible_agents = list(self.market.shops)
        self.agents: list[str] = []
        self._spaces = {name: (AnyText(SAMPLE_LENGTH), AnyText(SAMPLE_LENGTH)) for name in self.market.shops}
        self._first_seed: int | None = world.get("seed")
        self._random = np.random.default_rng()
        self._calls: Counter[str] = Counter()

    def observation_space(self, agent: str) -> AnyText:
        return self._spaces[agent][0]

    def action_space(self, agent: str) -> AnyText:
        return self._spaces[agent][1]

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, str], dict[str, Any]]:
        """Open the world of this seed, or of one that is drawn. The first observation has the rules."""
        seed, self._first_seed = self._first_seed if seed is None else seed, None
        if seed is not None:
            self._random = np.random.default_rng(seed)
        self.market.reset(int(self._random.integers(SEEDS)) if seed is None else seed)
        self.agents, self._calls = list(self.possible_agents), Counter()
        openings = {
            name: f"{shop.briefing}\n\nA day allows {CALLS_PER_DAY} calls.\n\n{shown(shop.call('get_state'))}"
            for name, shop in self.market.shops.items()
        }
        return openings, self._infos()

    def step(self, actions: dict[str, str]) -> tuple[dict[str, Any], ...]:
        """Make each shop's calls, up to its `end_round`. A shop with no action uses up one call."""
        if not self.agents:
            raise InputError("no match is open; call reset to play one")
        names = self.agents
        answers = {name: self._act(name, actions.get(name, "")) for name in names}
        rewards = dict.fromkeys(names, 0.0)
        if all(map(self._is_waiting, names)):
            self._calls.clear()
            for name, day in self.market.step().items():
                answers[name].append(shown(day.report))
                rewards[name] = day.reward / CAPITAL
        observations = {
            name: "\n\n".join([*own, _WAITING] if self._is_waiting(name) else own)
            for name, own in answers.items()
        }
        self.agents = [] if self.market.done else names
        ended = dict.fromkeys(names, self.market.done)
        return observations, rewards, ended, dict.fromkeys(names, False), self._infos()

    def _is_waiting(self, name: str) -> bool:
        return self._calls[name] >= CALLS_PER_DAY

    def _act(self, name: str, action: str) -> list[str]:
        calls, answers = calls_in(action), []
        if not calls and not self._is_waiting(name):
            self._calls[name] += 1
            return [f"error: {ACTION_FORMAT}"]
        for tool, arguments in calls:
            if self._is_waiting(name) or closes_day(tool, arguments):
                self._calls[name] = CALLS_PER_DAY
                break
            self._calls[name] += 1
            answers.append(shown(self.market.shops[name].call(tool, **arguments)))
        return answers

    def _infos(self) -> dict[str, Any]:
        day = self.market.day
        return {name: {"day": day, "net_worth": shop.net_worth} for name, shop in self.market.shops.items()}
