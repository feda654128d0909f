"""From the sweeps of several runs to one sweep that has all of their trials."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from markethall.cluster.sweep.set_aside import differences
from markethall.results.errors import InputError
from markethall.results.records import TrialRecord
from markethall.results.settings import parse_settings
from markethall.results.store.run import Run
from markethall.workloads.models.spec import PROMPT_KINDS, Agent
from markethall.workloads.protocol import PlayedSection
from markethall.workloads.sections import find_workload

_NOT_WORKLOADS = ("agents", "cluster", "limits")


@dataclass
class Part:
    """One of the runs to be merged."""

    run: Run
    trials: Sequence[TrialRecord]
    """Those that its sweep planned."""
    new_names: dict[str, str] = field(default_factory=dict)
    """The merged run's name for each of its agents that has another there."""

    def agents(self) -> list[Agent]:
        tables = self.run.agents.items()
        return [parse_settings(Agent, {**table, "name": name}, f"agents.{name}") for name, table in tables]


def join_agents(parts: Sequence[Part], *, rename: bool) -> dict[str, Agent]:
    """Return every agent once, and fill in each part's `new_names`.

    Two agents are one if they have the same trials. Two others that share a name are refused with an
    InputError, unless `rename` is set: the later one then gets its folder's name as a suffix.
    """
    joined: dict[str, Agent] = {}
    names: dict[tuple[str, ...], str] = {}
    for number, part in enumerate(parts, 1):
        for agent in part.agents():
            identity = _identity(agent)
            if identity not in names:
                kept = agent
                if agent.name in joined:
                    if not rename:
                        raise _clash(joined[agent.name], agent, part)
                    kept = _renamed(agent, _free_suffix(agent, part, number, joined))
                joined[kept.name], names[identity] = kept, kept.name
            if names[identity] != agent.name:
                part.new_names[agent.name] = names[identity]
    return joined


def match_agents(parts: Sequence[Part], agents: Iterable[Agent]) -> None:
    """Fill in each part's `new_names` from the agents of a sweep that the user wrote."""
    names = {_identity(agent): agent.name for agent in agents}
    for part in parts:
        for agent in part.agents():
            if names.get(_identity(agent), agent.name) != agent.name:
                part.new_names[agent.name] = names[_identity(agent)]


def widenings(parts: Sequence[Part]) -> dict[str, dict[str, Any]]:
    """For each section, return the settings that make it cover every part. None takes a setting away."""
    widened = {}
    for name in dict.fromkeys(
        name for part in parts for name in part.run.sweep if name not in _NOT_WORKLOADS
    ):
        having = [part for part in parts if name in part.run.sweep]
        played = [
            PlayedSection(
                {key: value for key, value in part.run.sweep[name].items() if key != "workload"},
                [record for record in part.trials if record.workload == name],
            )
            for part in having
        ]
        workload = find_workload(name, having[0].run.sweep[name].get("workload"))
        widened[name] = dict(workload.widen([one for one in played if one.records] or played))
        if any("agents" in one.settings for one in played):
            widened[name]["agents"] = _players(having, played)
    return widened


def with_widenings(sweep: Mapping[str, Any], widened: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Return a stored sweep with these settings put into its sections."""
    return {
        name: {key: value for key, value in {**section, **widened.get(name, {})}.items() if value is not None}
        for name, section in sweep.items()
    }


def joined_sweep(
    parts: Sequence[Part], agents: Mapping[str, Agent], widened: Mapping[str, Mapping[str, Any]]
) -> dict[str, Any]:
    """Return the merged sweep's data. Where the parts disagree on a section, the earliest decides."""
    sections: dict[str, Any] = {}
    for part in parts:
        sections |= {name: section for name, section in part.run.sweep.items() if name not in sections}
    sections["limits"] = {"usd": _joint_cap(parts)}
    sections["agents"] = {
        name: agent.model_dump(mode="json", exclude={"name"}, exclude_defaults=True)
        for name, agent in agents.items()
    }
    return with_widenings(sections, widened)


def _identity(agent: Agent) -> tuple[str, ...]:
    return tuple(agent.identity(kind) for kind in PROMPT_KINDS)


def _clash(first: Agent, second: Agent, part: Part) -> InputError:
    changes = dict.fromkeys(
        change
        for kind in PROMPT_KINDS
        for change in differences(first.deciding_settings(kind), second.deciding_settings(kind))
    )
    return InputError(
        f"two different agents are named {first.name!r}: in {part.run.folder}, {'; '.join(changes)}. "
        "Give --rename to keep both"
    )


def _free_suffix(agent: Agent, part: Part, number: int, taken: Mapping[str, Agent]) -> str:
    suffix = f"@{part.run.folder.resolve().name}"
    while agent.name + suffix in taken:
        suffix += f"-{number}"
    return suffix


def _renamed(agent: Agent, suffix: str) -> Agent:
    names = {
        "name": agent.name + suffix,
        "renamed_from": agent.renamed_from or agent.name,
        "variant_of": agent.variant_of and agent.variant_of + suffix,
    }
    return agent.model_copy(update=names)


def _players(parts: Sequence[Part], played: Sequence[PlayedSection]) -> list[str]:
    """The agents that played a section in any part. One that lists none was played by all who could."""
    players: list[str] = []
    for part, section in zip(parts, played, strict=True):
        named = section.settings.get("agents") or [record.agent for record in section.records]
        named = [named] if isinstance(named, str) else named
        players += [part.new_names.get(name, name) for name in named if name in part.run.agents]
    return list(dict.fromkeys(players))


def _joint_cap(parts: Sequence[Part]) -> float | None:
    """The sum of the caps. A run with none adds what it has spent, and copies of one run count once."""
    if not any(part.run.sweep.get("limits", {}).get("usd") for part in parts):
        return None
    caps: dict[str, float] = {}
    for part in parts:
        cap = part.run.sweep.get("limits", {}).get("usd") or part.run.status().cost_usd
        caps[part.run.facts.run_id] = max(cap, caps.get(part.run.facts.run_id, 0))
    return sum(caps.values())
