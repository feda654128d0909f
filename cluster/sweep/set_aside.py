"""The paid results that a changed sweep no longer counts, and the settings that changed."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from markethall.cluster.sweep.file import Sweep
from markethall.cluster.sweep.plan import Plan, Proposals
from markethall.results.records import Trial, TrialRecord
from markethall.results.store.run import Run
from markethall.workloads.models.spec import Agent

_MOST_LINES = 10
_LONGEST_VALUE = 60


@dataclass(frozen=True)
class SetAside:
    """An agent's paid trials that a new plan leaves out for one cause. They stay in the store."""

    agent: str
    trials: int
    cost_usd: float | None
    """None when the agent's model has no price."""
    cause: str
    certain: bool
    """False if the plan may yet keep some of them, once the trials that they wait for have run."""


def set_aside(run: Run, sweep: Sweep, plan: Plan, proposals: Proposals) -> list[SetAside]:
    """Find the run's paid trials that a sweep leaves out. A script's trials do not count as paid."""
    scripts = {name for name, agent in run.agents.items() if not agent.get("model")}
    paid = [one for one in run.sweep_trials() if one.calls and not one.auxiliary and one.agent not in scripts]
    return explain(paid, run.sweep, sweep, plan, proposals)


def explain(
    records: Sequence[TrialRecord], stored: Mapping[str, Any], sweep: Sweep, plan: Plan, proposals: Proposals
) -> list[SetAside]:
    """Say which of these trials of the `stored` sweep are not among another sweep's proposals, and why."""
    proposed = {trial.id: trial for trials in proposals.by_workload.values() for trial in trials}
    left_out = [record for record in records if record.trial_id not in proposed]
    if not left_out:
        return []
    changes = _Changes(stored, sweep, list(proposed.values()))
    waiting = {(batch.like.agent, batch.like.kind) for batch in plan.upcoming()}
    groups: defaultdict[tuple[str, str, bool], list[TrialRecord]] = defaultdict(list)
    for record in left_out:
        may_return = (changes.name_now(record.agent), record.kind) in waiting
        if causes := changes.of_agent(record):
            groups[record.agent, causes, True].append(record)
        elif causes := changes.of_section(record, may_return):
            groups[record.agent, causes, not may_return].append(record)
    return [
        SetAside(agent, len(records), _total_cost(records), cause, certain)
        for (agent, cause, certain), records in groups.items()
    ]


def describe_set_aside(found: Sequence[SetAside]) -> list[str]:
    """Return a warning's lines: the total, and then each cause with the agents that it touches."""
    if not found:
        return []
    lines = [
        f"This sweep sets aside {_amount(found)}. They stay in the run folder, "
        "and count again if the change is undone."
    ]
    by_cause: defaultdict[str, list[SetAside]] = defaultdict(list)
    for one in found:
        by_cause[one.cause].append(one)
    for cause, alike in list(by_cause.items())[:_MOST_LINES]:
        names = list(dict.fromkeys(one.agent for one in alike))
        who = ", ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1} other agents"
        lines.append(f"  {who} ({_amount(alike)}): {cause}.")
    if len(by_cause) > _MOST_LINES:
        lines.append(
            f"  There are {len(by_cause) - _MOST_LINES} more causes; --dry-run --json lists them all."
        )
    return lines


def differences(before: Mapping[str, Any], after: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """Name each setting that differs between two tables, with both of its values."""
    for key in dict.fromkeys([*before, *after]):
        old, new = before.get(key), after.get(key)
        if isinstance(old or {}, Mapping) and isinstance(new or {}, Mapping) and (old or new):
            yield from differences(old or {}, new or {}, f"{prefix}{key}.")
        elif _shown(old) != _shown(new):
            is_secret = key.endswith("key")
            if is_secret or max(len(_shown(old)), len(_shown(new))) > _LONGEST_VALUE:
                yield f"{prefix}{key} changed"
            else:
                yield f"{prefix}{key} changed from {_shown(old)} to {_shown(new)}"


class _Changes:
    """How a sweep differs from the one that a run folder last ran."""

    def __init__(self, stored: Mapping[str, Any], sweep: Sweep, proposed: Sequence[Trial]) -> None:
        self._before, self._after = stored, sweep.to_data()
        self._old = {
            name: Agent.model_validate({**table, "name": name})
            for name, table in stored.get("agents", {}).items()
        }
        self._new = sweep.agents
        by_identity = {agent.identity(): name for name, agent in sweep.agents.items()}
        by_first_name = {agent.renamed_from or name: name for name, agent in sweep.agents.items()}
        self._names_now = {
            name: by_identity.get(agent.identity())
            or (name if name in self._new else by_first_name.get(agent.renamed_from or name, name))
            for name, agent in self._old.items()
        }
        self._successors = {(one.kind, one.agent, one.task, one.repeat): one for one in proposed}
        self._of_agent: dict[tuple[str, str], str] = {}

    def name_now(self, name: str) -> str:
        """Return the name that an agent of the stored sweep has in the new one."""
        return self._names_now.get(name, name)

    def of_agent(self, record: TrialRecord) -> str:
        """Say what changed in the agent's own settings, or return "" if nothing did that matters."""
        key = record.agent, record.kind
        if key not in self._of_agent:
            self._of_agent[key] = self._compare_agent(*key)
        return self._of_agent[key]

    def _compare_agent(self, name: str, kind: str) -> str:
        if name not in self._old:
            return ""
        before = self._old[name].deciding_settings(kind)
        if (agent := self._new.get(self.name_now(name))) is None:
            for other in self._new.values():
                is_alike = other.deciding_settings(kind) | {"name": before["name"]} == before
                if is_alike and other.name not in self._old:
                    return f"it is gone. If it is now {other.name}, give it {_rename(other, before['name'])}"
            return "it is no longer in the sweep"
        after = agent.deciding_settings(kind)
        causes = "; ".join(differences(before, after))
        if causes and {**after, "base_url": ""} == {**before, "base_url": ""}:
            earlier = _shown(before.get("base_url", "provider"))
            return f"{causes}. If the endpoint has only moved, add moved_from = {earlier}"
        return causes

    def of_section(self, record: TrialRecord, may_return: bool) -> str:
        """Say what else changed, or return "" for a trial that is only waiting for its turn."""
        section, name = record.workload, self.name_now(record.agent)
        if section not in self._after:
            return f"[{section}] is no longer in the sweep"
        causes = list(differences(self._before.get(section, {}), self._after[section], f"{section}."))
        if record.agent in self._old and name in self._new:
            prices = {"price", "prompt_cache"}
            old, new = self._old[record.agent], self._new[name]
            causes += differences(old.model_dump(include=prices), new.model_dump(include=prices))
        if causes or may_return:
            return "; ".join(causes)
        successor = self._successors.get((record.kind, name, record.task, record.repeat))
        if successor is None:
            return "the sweep no longer has these trials, though its settings are the same"
        keys = {*record.spec, *successor.spec}
        parts = sorted(key for key in keys if _shown(record.spec.get(key)) != _shown(successor.spec.get(key)))
        what = ", ".join(parts) or "price"
        return f"no setting changed, but a file or markethall itself gives these trials another {what}"


def _rename(agent: Agent, earlier: str) -> str:
    if agent.variant_of:
        return f"renamed_from = {{ {_shown(agent.name)} = {_shown(earlier)} }}"
    return f"renamed_from = {_shown(earlier)}"


def _shown(value: Any) -> str:
    return "unset" if value is None else json.dumps(value, sort_keys=True, ensure_ascii=False, default=str)


def _total_cost(parts: Sequence[TrialRecord] | Sequence[SetAside]) -> float | None:
    known = [part.cost_usd for part in parts if part.cost_usd is not None]
    return sum(known) if known else None


def _amount(found: Sequence[SetAside]) -> str:
    count, cost = sum(one.trials for one in found), _total_cost(found)
    trials = "1 paid trial" if count == 1 else f"{count:,} paid trials"
    if not all(one.certain for one in found):
        trials = f"up to {trials}"
    if cost is None:
        return f"{trials} of unknown cost"
    at_least = "at least " if any(one.cost_usd is None for one in found) else ""
    return f"{trials} that cost {at_least}${cost:,.{2 if cost >= 0.1 else 4}f}"
