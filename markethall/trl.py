"""Business Arena for TRL's `GRPOTrainer`, which takes an environment's methods as the model's tools.

Example:
    worlds = Dataset.from_list([{"prompt": [{"role": "user", "content": ""}], "seed": n} for n in range(100)])
    trainer = GRPOTrainer(model, train_dataset=worlds, environment_factory=arena_environment(days=5))
"""

import inspect
import json
from collections.abc import Callable, Mapping
from types import GenericAlias
from typing import Any, Literal

from markethall.workloads.arena.interfaces.env import ArenaEnv
from markethall.workloads.arena.interfaces.text_shop import TextShop
from markethall.workloads.models.messages import ToolSpec

__all__ = ["arena_environment"]

_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool, "object": dict}


def arena_environment(**world: Any) -> type:
    """Return a class to give as `environment_factory`. The arguments are those of `ArenaEnv`.

    Each row of the data set names its world in a `seed` column. The reward is the episode's profit as a
    share of the starting capital, after any days that the model left unplayed have passed.
    """
    methods = {tool.name: _as_method(tool) for tool in ArenaEnv(**world).tools}
    return type("Arena", (_Rollout,), {**methods, "_world": world})


class _Rollout:
    """One rollout's shop. TRL makes a tool of every other public method, so the rest is private."""

    _world: Mapping[str, Any]

    def __init__(self) -> None:
        self._shop = TextShop(**self._world)

    def reset(self, seed: int | None = None, **row: Any) -> str:
        return self._shop.reset(seed)

    def get_reward(self) -> float:
        self._shop.finish()
        return self._shop.profit


def _as_method(tool: ToolSpec) -> Callable[..., str]:
    """TRL rebuilds a tool's schema from a method's signature and docstring, so both are made from ours."""

    def method(self: _Rollout, /, **arguments: Any) -> str:
        return self._shop.call(tool.name, arguments)

    properties, required = tool.parameters.get("properties", {}), tool.parameters.get("required", ())
    empty, keyword = inspect.Parameter.empty, inspect.Parameter.KEYWORD_ONLY
    hints = {name: _type_of(schema) for name, schema in properties.items()}
    parameters = [
        inspect.Parameter(name, keyword, default=empty if name in required else None, annotation=hint)
        for name, hint in hints.items()
    ]
    receiver = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    described = "".join(f"\n    {name}: {_in_words(name, schema)}" for name, schema in properties.items())
    method.__name__ = method.__qualname__ = tool.name
    method.__doc__ = f"{tool.description}\n\nArgs:{described}" if described else tool.description
    method.__annotations__ = hints
    vars(method)["__signature__"] = inspect.Signature([receiver, *parameters])
    return method


def _type_of(schema: Mapping[str, Any]) -> Any:
    if "enum" in schema:
        return Literal[tuple(schema["enum"])]
    if schema["type"] == "array":
        return GenericAlias(list, _type_of(schema["items"]))
    return _TYPES[schema["type"]]


def _in_words(name: str, schema: Mapping[str, Any]) -> str:
    """A signature cannot give the keys of an object, so their schema goes into the description."""
    inner = schema.get("items", schema)
    return json.dumps(inner, separators=(",", ":")) if "properties" in inner else name.replace("_", " ")
