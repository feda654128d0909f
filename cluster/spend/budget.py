"""The run's cap and each agent's. Money is held before a call and charged after it."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(eq=False)
class SpendAccount:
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
        self.run = SpendAccount(cap, sum(spent.values()))
        self.agents: defaultdict[str, SpendAccount] = defaultdict(SpendAccount)
        for agent, agent_cap in agent_caps.items():
            self.agents[agent].cap = agent_cap
        for agent, dollars in spent.items():
            self.agents[agent].spent = dollars
        self._overrun: dict[str, float] = {}

    @property
    def capped(self) -> bool:
        return any(account.cap is not None for account in (self.run, *self.agents.values()))

    def accounts(self, agent: str) -> tuple[SpendAccount, SpendAccount]:
        return self.run, self.agents[agent]

    def worst_case(self, agent: str, reserved: float | None) -> float | None:
        """The reservation, widened if this agent's endpoint has ever billed more than was reserved."""
        return None if reserved is None else reserved * self._overrun.get(agent, 1.0)

    def exhausted(self, agent: str, dollars: float) -> SpendAccount | None:
        """The account that could not pay this even if every call in flight came to nothing."""
        return next((account for account in self.accounts(agent) if dollars > max(account.left, 0)), None)

    def can_hold(self, agent: str, dollars: float) -> bool:
        return not dollars or all(account.held + dollars <= account.left for account in self.accounts(agent))

    def hold(self, agent: str, dollars: float) -> None:
        for account in self.accounts(agent):
            account.held += dollars

    def charge(self, agent: str, held: float, cost: float) -> None:
        for account in self.accounts(agent):
            account.held = round(account.held - held, 12)
            account.spent += cost

    def widen(self, agent: str, asked: float, cost: float) -> None:
        """Keep the worst ratio of a bill to the reservation that its worker asked for."""
        if cost > asked > 0:
            self._overrun[agent] = max(self._overrun.get(agent, 1.0), cost / asked)
