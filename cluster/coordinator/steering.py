"""Carry out an operator's order on a live run, and say what it changed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from markethall.cluster.coordinator.control import ControlOrder
from markethall.cluster.coordinator.pauses import Pauses
from markethall.cluster.coordinator.scheduler import Scheduler
from markethall.cluster.spend.gate import Gate
from markethall.workloads.agent.checks import price_of
from markethall.workloads.models.spec import Agent


@dataclass(frozen=True)
class Steering:
    """The parts of the coordinator that an order can change. A change lasts until the run ends."""

    agents: Mapping[str, Agent]
    gate: Gate
    pauses: Pauses
    scheduler: Scheduler

    def carry_out(self, order: ControlOrder) -> list[str]:
        """Do all that the order asks, apart from stopping. Return a sentence for each effect."""
        chosen = [order.agent] if order.agent else list(self.agents)
        report: list[str] = []
        if order.usd is not None:
            report += self._set_cap(order.agent, order.usd)
        if order.concurrency is not None:
            report += [self._set_concurrency(name, order.concurrency) for name in chosen]
        if order.requests_per_minute is not None or order.tokens_per_minute is not None:
            report += self._set_rates(chosen, order)
        report += map(self._pause, self.agents if order.pause_all else order.pause)
        report += map(self._resume, order.resume)
        if order.resume_all:
            report += [*map(self._resume, self.pauses.agents_with("operator"))] or [
                "No agent was paused by order."
            ]
            report += [
                f"{name} stays paused: {pause.message}." for name, pause in self.pauses.by_agent.items()
            ]
        return report

    def _set_cap(self, agent: str | None, usd: float) -> Iterator[str]:
        budget = self.gate.budget
        account = budget.agents[agent] if agent else budget.run
        before = "there was none" if account.cap is None else f"it was ${account.cap:,.2f}"
        budget.set_cap(agent, usd)
        owner = agent or "the run"
        yield f"The cap of {owner} is now ${usd:,.2f} ({before}), and ${account.spent:,.2f} is spent."
        if account.left <= 0:
            yield "That leaves nothing, so no further call will be paid for."
        for name in [agent] if agent else self.agents:
            if not self.agents[name].scripted and price_of(self.agents[name]) is None:
                yield f"{name} has no price, so the cap cannot hold its calls."
        for name in self.pauses.agents_with("budget"):
            self.pauses.resume(name)
            yield f"{name} was out of money, and tries again."

    def _set_concurrency(self, name: str, concurrency: int) -> str:
        before, self.scheduler.concurrency[name] = self.scheduler.concurrency[name], concurrency
        self.gate.limiters[name].change_concurrency(by=concurrency - before)
        told = f"The concurrency of {name} is now {concurrency:,} (it was {before:,})."
        if (running := self._running(name)) > concurrency:
            told += f" Its {running:,} running trials go on, with fewer calls at once."
        return told

    def _set_rates(self, chosen: list[str], order: ControlOrder) -> Iterator[str]:
        limiters = self.gate.limiters
        models = [name for name in chosen if not self.agents[name].scripted]
        if not models:
            yield "No rate was changed, since a script calls no endpoint."
        for limiter in dict.fromkeys(limiters[name] for name in models):
            sharing = ", ".join(name for name, other in limiters.items() if other is limiter)
            before = limiter.rates()
            limiter.set_rates(order.requests_per_minute, order.tokens_per_minute)
            yield f"The endpoint of {sharing} now has {limiter.rates()} (it had {before})."

    def _pause(self, name: str) -> str:
        earlier = self.pauses.by_agent.get(name)
        self.pauses.pause(name, "operator", "by order, until `markethall control --resume` or the next `run`")
        if earlier and earlier is self.pauses.by_agent[name]:
            return f"{name} was already paused: {earlier.message}."
        if running := self._running(name):
            return f"{name} is paused. Its running trials ({running:,}) stop before their next call."
        return f"{name} is paused."

    def _resume(self, name: str) -> str:
        if name not in self.pauses.by_agent:
            return f"{name} was not paused."
        self.pauses.resume(name)
        return f"{name} goes on."

    def _running(self, name: str) -> int:
        return sum(len(queue.running) for queue in self.scheduler.queues if queue.agent == name)
