"""What the rest of a plan is likely to cost, and on what grounds."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace

from markethall.results.records import Trial, TrialRecord, Usage
from markethall.results.summary import Column, Summary, Table
from markethall.workloads.agent.checks import price_of
from markethall.workloads.models.formats import format_for
from markethall.workloads.models.spec import Agent
from markethall.workloads.protocol import Upcoming


@dataclass
class _Group:
    """One agent's trials of one kind: an example, what the scored ones cost, and how many are left."""

    like: Trial
    costs: list[float | None] = field(default_factory=list)
    to_run: int = 0


@dataclass(frozen=True)
class _Line:
    """One row of the estimate."""

    agent: str
    kind: str
    auxiliary: bool
    planned: int
    scored: int
    to_run: int
    usd_each: float | None
    usd: float | None
    basis: str
    usd_if_cached: float | None
    """Less than `usd` while it is not known whether the endpoint caches prompts."""


def expected_usd(trial: Trial, agent: Agent | None) -> float | None:
    """The most that a trial's expected tokens are likely to cost, or None if the model has no price."""
    bounds = _guessed_usd(trial, agent, None)
    return bounds and bounds[1]


def _guessed_usd(trial: Trial, agent: Agent | None, cache_seen: bool | None) -> tuple[float, float] | None:
    """Price a trial's expected tokens at the least and at the most, which differ while a cache is in doubt.

    `cache_seen` says whether a cache has served the agent's calls so far, or is None if they cannot say.
    """
    if agent is None or agent.scripted:
        return 0.0, 0.0
    price, usage = price_of(agent), trial.expected_usage
    if price is None:
        return None
    api_format = format_for(agent)
    uncached = price.cost(Usage(usage.prompt_tokens, 0, 0, usage.output_tokens))
    if not usage.cache_read_tokens or (api_format.caches_only_when_asked and not api_format.asks_for_cache):
        low = high = uncached
    else:
        if api_format.caches_only_when_asked:  # All that is read was first written, which costs more.
            usage = replace(
                usage, input_tokens=0, cache_write_tokens=usage.input_tokens + usage.cache_write_tokens
            )
        low = price.cost(usage)
        asks = api_format.asks_for_cache and not agent.runs_program  # A program writes its own requests.
        caches = asks if cache_seen is None else cache_seen
        high = low if caches else max(low, uncached)
    most = trial.most_usd or math.inf
    return min(low, most), min(high, most)


def caches_seen(stored: Iterable[TrialRecord]) -> dict[str, bool]:
    """Say whether a cache has served each agent, where a preflight or a pilot has shown either way."""
    seen: dict[str, bool] = {}
    for record in stored:
        if record.usage.cache_read_tokens:
            seen[record.agent] = True
        elif "no_cache_hit" in record.details.get("flags", ()):
            seen.setdefault(record.agent, False)
    return seen


def estimate(
    scored: Iterable[tuple[Trial, TrialRecord]],
    to_run: Iterable[Upcoming],
    agents: Mapping[str, Agent],
    cap_left: float | None,
    cache_seen: Mapping[str, bool],
) -> Summary:
    """Estimate the bill for the trials left to run, from scored trials like them where there are any."""
    groups: defaultdict[str, dict[str, _Group]] = defaultdict(dict)
    for trial, record in scored:
        groups[trial.agent].setdefault(trial.kind, _Group(trial)).costs.append(record.cost_usd)
    for batch in to_run:
        groups[batch.like.agent].setdefault(batch.like.kind, _Group(batch.like)).to_run += batch.count
    lines = [
        _line(group, agents.get(agent), cache_seen.get(agent))
        for agent, kinds in groups.items()
        for group in kinds.values()
    ]
    lines.sort(key=lambda line: (line.auxiliary, line.agent, line.kind))
    measured = [line for line in lines if not line.auxiliary]
    total = sum(line.usd or 0.0 for line in lines)
    unpriced = sorted({line.agent for line in lines if line.usd is None})
    counts = {name: sum(getattr(line, name) for line in measured) for name in ("planned", "scored", "to_run")}
    least = sum(line.usd_if_cached or 0.0 for line in lines)
    in_doubt = sorted({line.agent for line in lines if line.usd_if_cached != line.usd})
    bill = f"between ${least:,.2f} and ${total:,.2f}" if in_doubt else f"about ${total:,.2f}"
    bill = "an unknown bill" if unpriced and not total else bill
    notes = [f"{counts['to_run']:,} of {counts['planned']:,} trials are left to run, for {bill}."]
    if in_doubt:
        notes.append(f"The lower figure holds only if prompts are cached for {', '.join(in_doubt)}.")
    notes += _reasoning_notes(groups, agents)
    if unpriced:
        notes.append(f"No price is known for {', '.join(unpriced)}, so no estimate includes that spend.")
    if cap_left is not None and total > cap_left:
        notes.append(f"Only ${max(cap_left, 0):,.2f} is left under limits.usd, so the run may stop early.")
    titles = ["Agent", "Kind", "Planned", "Scored", "To run"]
    table = Table(
        "Plan",
        [
            *(Column(title, ",") for title in titles),
            Column("Each", "$,.4f"),
            Column("Bill", "$,.2f"),
            *([Column("If cached", "$,.2f")] if in_doubt else []),
            Column("Basis"),
        ],
        [
            (
                x.agent,
                x.kind,
                x.planned,
                x.scored,
                x.to_run,
                x.usd_each,
                x.usd,
                *([x.usd_if_cached] if in_doubt else []),
                x.basis,
            )
            for x in lines
        ],
        "A guess counts on a cache only where one is asked for or was seen. A pilot, with --limit, measures.",
    )
    data = {
        **counts,
        "estimated_usd": total,
        "estimated_usd_if_cached": least,
        "unpriced": unpriced,
        "lines": [asdict(line) for line in lines],
    }
    return Summary([table], data, notes)


def _reasoning_notes(groups: Mapping[str, Mapping[str, _Group]], agents: Mapping[str, Agent]) -> list[str]:
    """Say how far reasoning can raise the guesses, since its level does not tell how long it will be."""
    added: defaultdict[str, float] = defaultdict(float)
    for name, kinds in groups.items():
        agent = agents.get(name)
        if agent is None or agent.reasoning in (None, "off") or (price := price_of(agent)) is None:
            continue
        for group in kinds.values():
            if all(cost is None for cost in group.costs):
                like, usage = group.like, group.like.expected_usage
                longest = replace(usage, output_tokens=like.expected_calls * agent.max_tokens)
                most = min(price.cost(longest), like.most_usd or math.inf)
                added[name] += max(0.0, most - price.cost(usage)) * group.to_run
    names = sorted(name for name, usd in added.items() if usd)
    note = (
        f"The guess is the same at any level of reasoning. If every reply of {', '.join(names)} "
        f"fills max_tokens, add up to ${sum(added.values()):,.2f}."
    )
    return [note] if names else []


def _line(group: _Group, agent: Agent | None, cache_seen: bool | None) -> _Line:
    like, known = group.like, [cost for cost in group.costs if cost is not None]
    least, each = _guessed_usd(like, agent, cache_seen) or (None, None)
    if agent is None or agent.scripted:
        basis = "scripted: no model is paid" if agent else "no model is called"
    elif each is None:
        basis = "no price"
    elif known:
        least = each = statistics.fmean(known)
        basis = f"mean of {len(known):,} scored"
    elif not like.expected_calls:
        basis = "its workload expects no calls; a pilot will show any"
    else:
        usage = like.expected_usage
        tokens = f"{usage.prompt_tokens:,} tokens in, {usage.output_tokens:,} out"
        calls = "1 call" if like.expected_calls == 1 else f"{like.expected_calls:,} calls"
        basis = f"guess: {calls}, {tokens}"
    scored, bill = len(group.costs), None if each is None else each * group.to_run
    counts = scored + group.to_run, scored, group.to_run
    if_cached = None if least is None else least * group.to_run
    return _Line(like.agent, like.kind, like.auxiliary, *counts, each, bill, basis, if_cached)
