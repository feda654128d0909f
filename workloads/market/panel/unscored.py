"""What to make of attempts that have no outcome. The choice is the reader's, and it is printed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Literal

from markethall.results.summary import Column, Summary, Table

ErrorPolicy = Literal["exclude", "fail", "refuse"]

_STATED = {
    "exclude": "Attempts with no outcome are left out (--errors exclude).",
    "fail": "Attempts with no outcome count as failures (--errors fail) in every figure.",
}


@dataclass(frozen=True)
class Attempts:
    """The counts of one agent's attempts."""

    planned: int
    scored: int
    passed: int

    def pass_rate(self, policy: ErrorPolicy) -> float | None:
        counted = self.planned if policy == "fail" else self.scored
        return self.passed / counted if counted else None

    @property
    def bounds(self) -> tuple[float, float]:
        """The pass rate if all that have no outcome failed, and if all passed."""
        return self.passed / self.planned, (self.passed + self.planned - self.scored) / self.planned


def count_attempts(outcomes: Iterable[tuple[str, bool | None]]) -> dict[str, Attempts]:
    """From each attempt's agent and outcome."""
    by_agent = defaultdict(list)
    for agent, outcome in outcomes:
        by_agent[agent].append(outcome)
    return {
        agent: Attempts(len(own), len(own) - own.count(None), own.count(True))
        for agent, own in sorted(by_agent.items())
    }


def pass_rates(attempts: Mapping[str, Attempts], policy: ErrorPolicy) -> Summary:
    """It has a table only where some attempt has no outcome."""
    short = [agent for agent, own in attempts.items() if own.scored < own.planned]
    rates = {
        agent: asdict(own) | {"pass_rate": own.pass_rate(policy), "bounds": list(own.bounds)}
        for agent, own in attempts.items()
    }
    data = {"errors": policy, "pass_rates": rates}
    if not short:
        return Summary(data=data)
    columns = [
        *map(Column, ("Agent", "Planned", "Scored", "Passed")),
        *(Column(title, ".0%") for title in ("Pass rate", "At worst", "At best")),
    ]
    rows = [
        (agent, own.planned, own.scored, own.passed, own.pass_rate(policy), *own.bounds)
        for agent, own in attempts.items()
    ]
    return Summary([Table("Pass rates", columns, rows, _STATED[policy], key="pass_rates")], data)
