"""Business Arena as a Gymnasium environment. It needs the extra `markethall[gym]`.

Example:
    env = gymnasium.make("markethall.gym:markethall/Arena-v0", days=5)
    observation, info = env.reset(seed=7)
    observation, reward, terminated, truncated, info = env.step('{"name": "end_round", "arguments": {}}')
"""

import json
from typing import Any

import gymnasium

from markethall.results.errors import InputError
from markethall.workloads.arena.interfaces.text_shop import TextShop

__all__ = ["ArenaGym"]

SEEDS = 2**31
SAMPLE_LENGTH = 100
ACTION_FORMAT = 'Send JSON: one call, {"name": "get_state", "arguments": {}}, or a list of calls.'


class AnyText(gymnasium.spaces.Text):
    """Text of any length, in any script. Gymnasium's own space would need every character listed."""

    def contains(self, x: Any) -> bool:
        return isinstance(x, str)


class ArenaGym(gymnasium.Env[str, str]):
    """One shop. An action is one reply of a model: a tool call as JSON text, or a list of them.

    The observation is what the tools answered, and the reward is the change in net worth as a share of the
    starting capital. The first observation has the rules. The arguments are those of `ArenaEnv`.
    """

    def __init__(self, **world: Any) -> None:
        self._shop = TextShop(**world)
        self._first_seed: int | None = world.get("seed")
        self.observation_space = AnyText(SAMPLE_LENGTH)
        self.action_space = AnyText(SAMPLE_LENGTH)
        self.tools = [{"type": "function", "function": dict(vars(tool))} for tool in self._shop.env.tools]
        """The tools, in the layout that chat templates take."""

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        """Open the world that a sweep gives this seed. With no seed, one is drawn."""
        seed, self._first_seed = self._first_seed if seed is None else seed, None
        super().reset(seed=seed)
        world_seed = int(self.np_random.integers(SEEDS)) if seed is None else seed
        return self._shop.reset(world_seed), self._info() | {"seed": world_seed}

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        """Make the action's calls in order. `end_round` closes a day, and the last day ends the episode."""
        shop = self._shop
        if shop.env.done:
            raise InputError("the episode is over; call reset to play another")
        before = shop.profit
        answers = [shop.call(*call) for call in calls_in(action)] or [shop.refuse(ACTION_FORMAT)]
        return "\n\n".join(answers), shop.profit - before, shop.env.done, False, self._info()

    def _info(self) -> dict[str, Any]:
        return {"day": self._shop.env.day, "net_worth": self._shop.env.net_worth}


def calls_in(action: str) -> list[tuple[str, dict[str, Any]]]:
    """Return the name and arguments of each call, or nothing unless the whole action can be read."""
    try:
        given = json.loads(action)
    except (ValueError, RecursionError):
        return []
    calls = []
    for call in given if isinstance(given, list) else [given]:
        if not isinstance(call, dict) or not isinstance(call.get("name"), str):
            return []
        if not isinstance(arguments := call.get("arguments", {}), dict):
            return []
        calls.append((call["name"], arguments))
    return calls


gymnasium.register("markethall/Arena-v0", entry_point=f"{__name__}:ArenaGym")
