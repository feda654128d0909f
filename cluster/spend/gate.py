"""Every paid call passes here twice: to be reserved and recorded before it is made, and to be settled."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from markethall.cluster.clock import Clock
from markethall.cluster.coordinator.queues import Lease
from markethall.cluster.spend.budget import Budget, SpendAccount
from markethall.cluster.spend.rate_limits import RateLimiter, Ticket
from markethall.cluster.spend.totals import AgentTotals
from markethall.cluster.spend.waiting import WaitingCalls, serve_oldest_first
from markethall.cluster.sweep.file import Sweep
from markethall.cluster.telemetry.events import EventLog
from markethall.cluster.workers import protocol
from markethall.results.records import Receipt
from markethall.results.store.writer import Store
from markethall.workloads.agent.checks import endpoint_of
from markethall.workloads.models.spec import Agent

_MOST_VERSIONS_NAMED = 4
"""Some gateways name another version on every call, and a warning for each would bury all others."""


@dataclass(frozen=True)
class _OpenCall:
    """A call that was granted and is not settled."""

    asked_usd: float
    held_usd: float
    ticket: Ticket


class Gate:
    """Grants calls within the budget and the rate limits, and charges them when they end."""

    def __init__(
        self,
        store: Store,
        sweep: Sweep,
        events: EventLog,
        clock: Clock,
        on_exhausted: Callable[[Lease, SpendAccount, float], None],
    ) -> None:
        """`on_exhausted` hears of a call that its account can never pay, and must withdraw the lease."""
        self.totals = AgentTotals(store)
        spent = {agent: spend["cost_usd"] for agent, spend in self.totals.spend.items()}
        self.budget = Budget(sweep.limits.usd, {name: one.usd for name, one in sweep.agents.items()}, spent)
        self.budget.overbilling = store.overbilling()
        self.limiters = _limiters(sweep.agents)
        """By agent. Agents on one endpoint share one."""
        self._scripted = {name for name, agent in sweep.agents.items() if agent.scripted}
        self._store = store
        self._events = events
        self._clock = clock
        self._on_exhausted = on_exhausted
        self._waiting: defaultdict[str, WaitingCalls] = defaultdict(WaitingCalls)
        self._open: defaultdict[int, dict[int, _OpenCall]] = defaultdict(dict)
        """By lease, then by call."""
        self._versions = defaultdict(set, store.served_models(accepted_only=True))

    def between_calls(self, agent: str) -> list[Lease]:
        """Return the agent's leases that wait to call and are not in a call. Parking them loses nothing."""
        return [lease for lease in self._waiting[agent].requests if not self.in_call(lease)]

    def in_call(self, lease: Lease) -> bool:
        """Whether the lease has a call that was granted and is not settled."""
        return bool(self._open.get(lease.number))

    def ask(self, lease: Lease, request: protocol.Reserve) -> None:
        """Queue a request to call, unless the budget can never pay for it."""
        if self._is_payable(lease, request):
            self._waiting[lease.trial.agent].add(lease, request)

    def withdraw(self, lease: Lease) -> None:
        """Drop the lease's waiting requests."""
        self._waiting[lease.trial.agent].requests.pop(lease, None)

    def grant(self, newly_funded: Iterable[Lease], halted: Container[str]) -> None:
        """Grant the calls that can be made now, oldest lease first, except to the agents in `halted`."""
        for lease in newly_funded:
            self._waiting[lease.trial.agent].line_up(lease)
        short: set[SpendAccount] = set()
        agents = [agent for agent in self._waiting if agent not in halted]
        serve_oldest_first(
            agents, lambda one: self._waiting[one].first(), lambda one: self._serve(one, short)
        )

    def _is_payable(self, lease: Lease, request: protocol.Reserve) -> bool:
        dollars = self.budget.worst_case(lease.trial.agent, request.reservation.usd) or 0.0
        if account := self.budget.exhausted(lease.trial.agent, dollars):
            self._on_exhausted(lease, account, dollars)
        return account is None

    def _serve(self, lease: Lease, short: set[SpendAccount]) -> bool:
        """Grant or refuse the lease's first request, and return False if it must wait.

        `short` gathers the accounts for which an older call waits, so that no later call takes that money.
        """
        agent, now = lease.trial.agent, self._clock.monotonic()
        request = self._waiting[agent].requests[lease][0]
        if not self._is_payable(lease, request):
            return True
        if not self.limiters[agent].admits(request.reservation.tokens, now):
            return False
        reserved = self.budget.worst_case(agent, request.reservation.usd)
        dollars, accounts = reserved or 0.0, self.budget.accounts(agent)
        if dollars and short.isdisjoint(accounts):
            short.update(account for account in accounts if account.held + dollars > account.left)
        if dollars and not short.isdisjoint(accounts):
            return False
        self._waiting[agent].take(lease)
        self.budget.hold(agent, dollars)
        self.totals.in_flight[agent] += 1
        call_id = self._store.open_call(lease.trial, lease.number, reserved, scripted=agent in self._scripted)
        ticket = self.limiters[agent].open(request.reservation.tokens, now)
        self._open[lease.number][call_id] = _OpenCall(request.reservation.usd or 0.0, dollars, ticket)
        lease.worker.send(protocol.Response(request.request, call_id))
        return True

    def settle(self, lease: Lease, call_id: int, receipt: Receipt, *, accepted: bool) -> None:
        """Charge a call that has ended. It is `accepted` when its reply goes into the journal."""
        call = self._open[lease.number].pop(call_id)
        agent = lease.trial.agent
        cost = self._store.settle_call(call_id, receipt, accepted=accepted)
        self.budget.charge(agent, call.held_usd, cost or 0.0)
        if receipt.cost_usd and self.budget.widen(agent, call.asked_usd, cost or 0.0):
            self._store.facts.overbilling = self.budget.overbilling
        lease.spent_usd += cost or 0.0
        if receipt.state == "answered":
            lease.queue.calls += 1
            lease.queue.calls_usd += cost or 0.0
        self.limiters[agent].close(call.ticket, receipt, self._clock.monotonic())
        self.totals.count_call(agent, receipt, cost)
        if receipt.state != "answered":
            facts: dict[str, Any] = {"refusal": receipt.refusal, "error": receipt.error}
            self._events.log(
                f"call_{receipt.state}", trial=lease.trial.id, agent=agent, call=call_id, **facts
            )
        if cost and call.held_usd and cost > call.held_usd * (1 + 1e-9):
            message = f"{agent}: its endpoint billed more than was reserved; its reservations are now wider"
            self._events.warn("reservation_exceeded", message, trial=lease.trial.id, call=call_id)
        self._watch_version(lease, receipt.served_model)

    def close(self, lease: Lease) -> None:
        """Forget a lease that has ended. A call that it left open may have been billed, and stays charged."""
        self.withdraw(lease)
        for call_id in list(self._open[lease.number]):
            self.settle(lease, call_id, Receipt("cut_off", error="its trial was interrupted"), accepted=False)
        del self._open[lease.number]

    def _watch_version(self, lease: Lease, served: str) -> None:
        agent = lease.trial.agent
        known = self._versions[agent]
        if served and served not in known and len(known) < _MOST_VERSIONS_NAMED:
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
