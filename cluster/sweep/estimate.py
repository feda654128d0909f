"""What the rest of a plan is likely to cost, and on what grounds."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field

from markethall.results.records import Trial, TrialRecord
from markethall.results.summary import Column, Summary, Table
from markethall.workloads.agent.checks import price_of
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


def expected_usd(trial: Trial, agent: Agent | None) -> float | None:
    """The cost of the tokens that a trial's workload expects it to use, or None if the model has no price."""
    if agent is None or agent.scripted:
        return 0.0
    price = price_of(agent)
    return None if price is None else price.cost(trial.expected_usage)


def estimate(
    scored: Iterable[tuple[Trial, TrialRecord]],
    to_run: Iterable[Upcoming],
    agents: Mapping[str, Agent],
    cap_left: float | None,
) -> Summary:
    """Estimate the bill for the trials left to run, from scored trials like them where there are any."""
    groups: defaultdict[str, dict[str, _Group]] = defaultdict(dict)
    for trial, record in scored:
        groups[trial.agent].setdefault(trial.kind, _Group(trial)).costs.append(record.cost_usd)
    for batch in to_run:
        groups[batch.like.agent].setdefault(batch.like.kind, _Group(batch.like)).to_run += batch.count
    lines = [_line(group, agents.get(agent)) for agent, kinds in groups.items() for group in kinds.values()]
    lines.sort(key=lambda line: (line.auxiliary, line.agent, line.kind))
    measured = [line for line in lines if not line.auxiliary]
    total = sum(line.usd or 0.0 for line in lines)
    unpriced = sorted({line.agent for line in lines if line.usd is None})
    counts = {name: sum(getattr(line, name) for line in measured) for name in ("planned", "scored", "to_run")}
    bill = "an unknown bill" if unpriced and not total else f"about ${total:,.2f}"
    notes = [f"{counts['to_run']:,} of {counts['planned']:,} trials are left to run, for {bill}."]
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
            Column("Basis"),
        ],
        [(x.agent, x.kind, x.planned, x.scored, x.to_run, x.usd_each, x.usd, x.basis) for x in lines],
        "A guess assumes that the endpoint caches prompts. Run a pilot with --limit to measure instead.",
    )
    data = {**counts, "estimated_usd": total, "unpriced": unpriced, "lines": [asdict(line) for line in lines]}
    return Summary([table], data, notes)


def _line(group: _Group, agent: Agent | None) -> _Line:
    like, known = group.like, [cost for cost in group.costs if cost is not None]
    each = expected_usd(like, agent)
    if agent is None or agent.scripted:
        basis = "scripted: no model is paid" if agent else "no model is called"
    elif each is None:
        basis = "no price"
    elif known:
        each, basis = statistics.fmean(known), f"mean of {len(known):,} scored"
    elif not like.expected_calls:
        basis = "its workload expects no calls; a pilot will show any"
    else:
        usage = like.expected_usage
        tokens = f"{usage.prompt_tokens:,} tokens in, {usage.output_tokens:,} out"
        basis = f"guess: {like.expected_calls:,} calls, {tokens}"
    scored, bill = len(group.costs), None if each is None else each * group.to_run
    return _Line(
        like.agent, like.kind, like.auxiliary, scored + group.to_run, scored, group.to_run, each, bill, basis
    )
