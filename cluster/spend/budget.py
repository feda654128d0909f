"""The run's cap and each agent's. Money is held before a call and charged after it."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(eq=False)
class SpendAccount:
    """A cap, what has been charged against it, and what is held for calls in flight."""

    cap: float | None = None
    spent: float = 0.0
    held: float = 0.0

    @property
    def left(self) -> float:
        return math.inf if self.cap is None else self.cap - self.spent


class Budget:
    """The run's account and each agent's. A call is charged to both."""

    def __init__(
        self, cap: float | None, agent_caps: Mapping[str, float | None], spent: Mapping[str, float]
    ) -> None:
        self.run = SpendAccount(cap, sum(spent.values()))
        self.agents: defaultdict[str, SpendAccount] = defaultdict(SpendAccount)
        for agent, agent_cap in agent_caps.items():
            self.agents[agent].cap = agent_cap
        for agent, dollars in spent.items():
            self.agents[agent].spent = dollars
        self.capped = any(account.cap is not None for account in (self.run, *self.agents.values()))
        self.overbilling: dict[str, float] = {}
        """For each agent whose endpoint has billed more than a call's worst case, the greatest ratio."""

    def set_cap(self, agent: str | None, usd: float) -> None:
        """Change an agent's cap, or the run's if `agent` is None."""
        account = self.agents[agent] if agent else self.run
        account.cap, self.capped = usd, True

    def accounts(self, agent: str) -> tuple[SpendAccount, SpendAccount]:
        """Return the run's account and the agent's."""
        return self.run, self.agents[agent]

    def worst_case(self, agent: str, reserved: float | None) -> float | None:
        """Return the reservation, widened if this agent's endpoint has ever billed more than was reserved."""
        return None if reserved is None else reserved * self.overbilling.get(agent, 1.0)

    def exhausted(self, agent: str, dollars: float) -> SpendAccount | None:
        """Return the account that could not pay this even if every call in flight came to nothing."""
        return next((account for account in self.accounts(agent) if dollars > max(account.left, 0)), None)

    def hold(self, agent: str, dollars: float) -> None:
        """Set money aside for a call that is about to be made."""
        for account in self.accounts(agent):
            account.held += dollars

    def charge(self, agent: str, held: float, cost: float) -> None:
        """Replace what was held for a call with what it cost."""
        for account in self.accounts(agent):
            account.held = round(account.held - held, 12)
            account.spent += cost

    def widen(self, agent: str, asked: float, cost: float) -> bool:
        """Keep the worst ratio of a bill to what its worker asked to reserve. Returns whether this is it."""
        if asked > 0 and cost / asked > self.overbilling.get(agent, 1.0):
            self.overbilling[agent] = cost / asked
            return True
        return False
