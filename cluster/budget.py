"""The run's cap and each agent's. Money is held before a call and charged after it."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(eq=False)
class Purse:
    cap: float | None = None
    spent: float = 0.0
    held: float = 0.0

    @property
    def left(self) -> float:
        return math.inf if self.cap is None else self.cap - self.spent


class Budget:
    def __init__(
        self, cap: float | None, agent_caps: Mapping[str, float | None], spent: Mapping[str, float]
    ) -> None:
        self.run = Purse(cap, sum(spent.values()))
        self.agents: defaultdict[str, Purse] = defaultdict(Purse)
        for agent, agent_cap in agent_caps.items():
            self.agents[agent].cap = agent_cap
        for agent, dollars in spent.items():
            self.agents[agent].spent = dollars
        self._overrun: dict[str, float] = {}

    @property
    def capped(self) -> bool:
        return any(purse.cap is not None for purse in (self.run, *self.agents.values()))

    def purses(self, agent: str) -> tuple[Purse, Purse]:
        return self.run, self.agents[agent]

    def worst_case(self, agent: str, reserved: float | None) -> float | None:
        """The reservation, widened if this agent's endpoint has ever billed more than was reserved."""
        return None if reserved is None else reserved * self._overrun.get(agent, 1.0)

    def exhausted(self, agent: str, dollars: float) -> Purse | None:
        """The purse that could not pay this even if every call in flight came to nothing."""
        return next((purse for purse in self.purses(agent) if dollars > max(purse.left, 0)), None)

    def can_hold(self, agent: str, dollars: float) -> bool:
        return not dollars or all(purse.held + dollars <= purse.left for purse in self.purses(agent))

    def hold(self, agent: str, dollars: float) -> None:
        for purse in self.purses(agent):
            purse.held += dollars

    def charge(self, agent: str, held: float, cost: float) -> None:
        for purse in self.purses(agent):
            purse.held = round(purse.held - held, 12)
            purse.spent += cost

    def widen(self, agent: str, asked: float, cost: float) -> None:
        """Keep the worst ratio of a bill to the reservation that its worker asked for."""
        if cost > asked > 0:
            self._overrun[agent] = max(self._overrun.get(agent, 1.0), cost / asked)
