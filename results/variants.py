"""What a run's agents are, for grouping results: each one's model, and the settings that `vary` gave it."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

AgentTables = Mapping[str, Mapping[str, Any]]
"""The settings of each agent by its name, as `Run.agents` gives them."""


@dataclass(frozen=True)
class Contrast:
    """Two values of a varied setting, and the agents that tell whether the second beats the first."""

    setting: str
    first: str
    second: str
    pairs: tuple[tuple[str, str], ...]
    """The names of agents that differ in this setting alone: the one with `first`, then with `second`."""


def agent_columns(agents: AgentTables) -> dict[str, dict[str, str | None]]:
    """Return the columns that describe agents, each as its value for every agent's name.

    They are `model`, `variant_of`, and one for each setting that any agent varies.
    """
    settings = dict.fromkeys(key for agent in agents.values() for key in agent.get("varied") or {})
    return {
        column: {name: _shown(agent, column) for name, agent in agents.items()}
        for column in dict.fromkeys(["model", "variant_of", *settings])
    }


def _shown(agent: Mapping[str, Any], setting: str) -> str | None:
    """An agent that does not vary a setting shows its fixed value, if that is a single value."""
    label: str | None = (agent.get("varied") or {}).get(setting)
    if label is not None and setting != "model":
        return label
    value = agent.get(setting)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str | int | float) and not setting.endswith("_prompt"):
        return str(value)
    return None


def contrasts(agents: AgentTables) -> list[Contrast]:
    """Return every comparison that the varied settings allow, with values in the order of the sweep."""
    values: dict[str, list[str]] = {}
    alike: dict[tuple[str, str, frozenset[tuple[str, str]]], dict[str, str]] = {}
    for name, agent in agents.items():
        varied = agent.get("varied") or {}
        for setting, value in varied.items():
            if value not in values.setdefault(setting, []):
                values[setting].append(value)
            others = frozenset(item for item in varied.items() if item[0] != setting)
            alike.setdefault((setting, agent.get("variant_of") or "", others), {})[value] = name

    pairs: dict[tuple[str, str, str], list[tuple[str, str]]] = {}
    for (setting, _, _), names in alike.items():
        for first, second in itertools.combinations(sorted(names, key=values[setting].index), 2):
            pairs.setdefault((setting, first, second), []).append((names[first], names[second]))
    return [Contrast(*key, tuple(found)) for key, found in pairs.items()]
