"""One episode's story: where the money came from, and its best and worst decisions."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from markethall.results.summary import Column, Summary, Table
from markethall.workloads.arena.analysis.attribution import Share, by_cause, shares, whole_cents
from markethall.workloads.arena.analysis.columns import DOLLARS_AND_CENTS, SKILL_COLUMNS
from markethall.workloads.arena.play.episode import Episode
from markethall.workloads.arena.play.outcome import CAPITAL, describe
from markethall.workloads.arena.world.ledger import Cause

SHOWN_CHARACTERS = 110
"""Of a call's arguments, in the terminal. The JSON has them whole."""


@dataclass(frozen=True)
class Consequence:
    """All the ledger entries of one kind that a decision led to, and its share of them."""

    kind: str
    entries: int
    first_day: int
    last_day: int
    dollars: float


@dataclass(frozen=True)
class Decision:
    """A tool call that moved net worth, with the dollars that it is credited with."""

    call: int
    day: int
    tool: str
    arguments: Mapping[str, Any]
    dollars: float
    consequences: Sequence[Consequence]


def decisions(episode: Episode) -> list[Decision]:
    """Every call that moved net worth, best first."""
    chains: defaultdict[Cause, list[Share]] = defaultdict(list)
    for share in shares(episode):
        chains[share.cause].append(share)
    found = []
    for cause, cents in by_cause(episode).items():
        if isinstance(cause, int) and cents:
            call, chain = episode.calls[cause], _chain(chains[cause], cents)
            found.append(Decision(cause, call.day, call.tool, call.arguments, cents / 100, chain))
    return sorted(found, key=lambda decision: -decision.dollars)


def _chain(parts: Sequence[Share], total_cents: int) -> list[Consequence]:
    kinds: defaultdict[str, list[Share]] = defaultdict(list)
    for part in parts:
        kinds[part.entry.kind].append(part)
    cents = whole_cents({kind: sum(part.worth for part in group) for kind, group in kinds.items()})
    cents[max(cents, key=lambda kind: abs(cents[kind]))] += total_cents - sum(cents.values())
    return [
        Consequence(
            kind,
            len({id(part.entry) for part in group}),
            group[0].entry.day,
            group[-1].entry.day,
            cents[kind] / 100,
        )
        for kind, group in kinds.items()
        if cents[kind]
    ]


def overview(details: Mapping[str, Any], title: str) -> list[Table]:
    """From an episode's stored details: its score, its skills and where the money went."""
    money = Column("Dollars", DOLLARS_AND_CENTS)
    lines = [(name.replace("_", " "), dollars) for name, dollars in details["attribution"].items()]
    skills = [(column.title, column.text(details["skills"][key])) for key, column in SKILL_COLUMNS.items()]
    return [
        Table(
            title,
            [Column("Cause"), money],
            [("starting capital", CAPITAL), *lines, ("net worth", details["net_worth"])],
            "After run-off, which pays in full the claims and bad debts still to come: "
            f"{money.text(details['run_off_net_worth'])}.",
        ),
        Table(f"Style: {details['style']}", [Column("Skill"), Column("Value")], skills),
    ]


def explain(episode: Episode, title: str, top: int) -> Summary:
    details, ranked = describe(episode), decisions(episode)
    best = [decision for decision in ranked if decision.dollars > 0][:top]
    worst = [decision for decision in reversed(ranked) if decision.dollars < 0][:top]
    lines = [line for name, group in (("Best", best), ("Worst", worst)) for line in _listing(name, group)]
    data = details | {
        "best": [asdict(decision) for decision in best],
        "worst": [asdict(decision) for decision in worst],
        "calls_dollars": {decision.call: decision.dollars for decision in ranked},
        "world_dollars": {c: cents / 100 for c, cents in by_cause(episode).items() if isinstance(c, str)},
    }
    return Summary(overview(details, title), data, lines)


def _listing(name: str, group: Sequence[Decision]) -> list[str]:
    lines = [f"{name} decisions" if group else f"{name} decisions: none"]
    for decision in group:
        arguments = json.dumps(decision.arguments, ensure_ascii=False)
        if len(arguments) > SHOWN_CHARACTERS:
            arguments = f"{arguments[:SHOWN_CHARACTERS]}..."
        lines.append(f"{_signed(decision.dollars):>13}  day {decision.day}: {decision.tool} {arguments}")
        for step in decision.consequences:
            span = step.first_day < step.last_day
            when = f"days {step.first_day} to {step.last_day}" if span else f"day {step.first_day}"
            what = step.kind.replace("_", " ") + (f" x{step.entries}" if step.entries > 1 else "")
            lines.append(f"{'':15}{_signed(step.dollars):>12}  {what}, {when}")
    return [*lines, ""]


def _signed(dollars: float) -> str:
    return f"{'-' if dollars < 0 else '+'}${abs(dollars):,.2f}"
