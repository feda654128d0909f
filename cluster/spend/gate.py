"""Every paid call passes here twice: to be reserved and recorded before it is made, and to be settled."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from markethall.cluster.coordinator.funding import unfunded
from markethall.cluster.coordinator.queues import Lease
from markethall.cluster.spend.budget import Budget, SpendAccount
from markethall.cluster.spend.rate_limits import RateLimiter, Ticket
from markethall.cluster.spend.totals import AgentTotals
from markethall.cluster.telemetry.events import EventLog
from markethall.cluster.workers import protocol
from markethall.results.records import Receipt
from markethall.results.store.writer import Store
from markethall.workloads.agent.checks import endpoint_of
from markethall.workloads.models.spec import Agent


@dataclass(frozen=True)
class _OpenCall:
    lease: Lease
    asked_usd: float
    held_usd: float
    ticket: Ticket


class Gate:
    def __init__(
        self, store: Store, agents: Mapping[str, Agent], budget: Budget, meters: AgentTotals, events: EventLog
    ) -> None:
        self.limiters = _limiters(agents)
        """By agent. Agents on one endpoint share one."""
        self._scripted = {name for name, agent in agents.items() if agent.scripted}
        self._store = store
        self._budget = budget
        self._meters = meters
        self._events = events
        self._waiting: defaultdict[int, list[protocol.Reserve]] = defaultdict(list)
        self._open: defaultdict[int, dict[int, _OpenCall]] = defaultdict(dict)
        """By lease, then by call."""
        self._versions = defaultdict(set, store.served_models(accepted_only=True))

    @property
    def waiting(self) -> Collection[int]:
        """The leases that have asked to call, and are not in a call."""
        return [lease for lease in self._waiting if not self._open.get(lease)]

    def ask(self, request: protocol.Reserve) -> None:
        self._waiting[request.lease].append(request)

    def withdraw(self, lease: Lease) -> None:
        self._waiting.pop(lease.number, None)

    def grant(
        self, leases: Mapping[int, Lease], on_exhausted: Callable[[Lease, SpendAccount, float], None]
    ) -> None:
        """Oldest lease first. A call that must wait for money keeps later ones from taking it."""
        if not self._waiting:
            return
        now = time.monotonic()
        held_back = unfunded(leases.values(), self._budget) if self._budget.capped else set()
        short: set[SpendAccount] = set()
        for number in sorted(self._waiting.keys() - held_back):
            lease, request = leases[number], self._waiting[number][0]
            agent, tokens = lease.trial.agent, request.reservation.tokens
            reserved = self._budget.worst_case(agent, request.reservation.usd)
            dollars, accounts = reserved or 0.0, self._budget.accounts(agent)
            if account := self._budget.exhausted(agent, dollars):
                on_exhausted(lease, account, dollars)
            elif not self.limiters[agent].admits(tokens, now) or (dollars and short.intersection(accounts)):
                continue
            elif not self._budget.can_hold(agent, dollars):
                short.update(account for account in accounts if account.held + dollars > account.left)
            else:
                self._budget.hold(agent, dollars)
                call_id = self._store.open_call(
                    lease.trial, number, reserved, scripted=agent in self._scripted
                )
                self._open[number][call_id] = _OpenCall(
                    lease, request.reservation.usd or 0.0, dollars, self.limiters[agent].open(tokens, now)
                )
                lease.link.send(protocol.Response(request.request, call_id))
                self._waiting[number].pop(0)
                if not self._waiting[number]:
                    del self._waiting[number]

    def settle(self, lease: Lease, call_id: int, receipt: Receipt, *, accepted: bool) -> None:
        call = self._open[lease.number].pop(call_id)
        agent = lease.trial.agent
        cost = self._store.settle_call(call_id, receipt, accepted=accepted)
        self._budget.charge(agent, call.held_usd, cost or 0.0)
        self._budget.widen(agent, call.asked_usd, cost or 0.0)
        lease.spent_usd += cost or 0.0
        if receipt.state == "answered":
            lease.lane.calls += 1
            lease.lane.calls_usd += cost or 0.0
        self.limiters[agent].close(call.ticket, receipt, time.monotonic())
        self._meters.count_call(agent, receipt, cost)
        if receipt.state != "answered":
            facts: dict[str, Any] = {"refusal": receipt.refusal, "error": receipt.error}
            self._events.log(
                f"call_{receipt.state}", trial=lease.trial.id, agent=agent, call=call_id, **facts
            )
        if cost and cost > call.held_usd * (1 + 1e-9) > 0:
            message = f"{agent}: its endpoint billed more than was reserved; its reservations are now wider"
            self._events.warn("reservation_exceeded", message, trial=lease.trial.id, call=call_id)
        self._watch_version(lease, receipt.served_model)

    def close(self, lease: Lease) -> None:
        """The lease has ended. A call that it left open may have been billed, so it stays charged."""
        self.withdraw(lease)
        for call_id in list(self._open[lease.number]):
            self.settle(lease, call_id, Receipt("cut_off", error="its trial was interrupted"), accepted=False)
        del self._open[lease.number]

    def in_flight(self) -> Counter[str]:
        return Counter(call.lease.trial.agent for calls in self._open.values() for call in calls.values())

    def _watch_version(self, lease: Lease, served: str) -> None:
        agent = lease.trial.agent
        known = self._versions[agent]
        if served and served not in known:
            if known:
                message = (
                    f"{agent}: its endpoint now serves {served}, after {', '.join(sorted(known))}; "
                    "calls.parquet gives served_model for every call"
                )
                self._events.warn("model_version_changed", message, trial=lease.trial.id, agent=agent)
            known.add(served)


def _limiters(agents: Mapping[str, Agent]) -> dict[str, RateLimiter]:
    sharing = defaultdict(list)
    for agent in agents.values():
        sharing[endpoint_of(agent)].append(agent)
    limiters: dict[str, RateLimiter] = {}
    for group in sharing.values():
        limiter = RateLimiter(
            sum(agent.concurrency for agent in group),
            min(filter(None, (agent.requests_per_minute for agent in group)), default=None),
            min(filter(None, (agent.tokens_per_minute for agent in group)), default=None),
        )
        limiters |= dict.fromkeys((agent.name for agent in group), limiter)
    return limiters
