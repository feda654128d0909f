"""The life of a trial: queued, leased to a worker, journalled, and ended by exactly one result.

Nothing is sent to a worker until what it depends on is committed: `Supervisor` commits, then flushes.
"""

import time
from collections import Counter
from typing import assert_never

from markethall.cluster.coordinator.preflights import KIND as PREFLIGHT
from markethall.cluster.coordinator.preflights import Preflights
from markethall.cluster.coordinator.queues import Lease, TrialQueue
from markethall.cluster.coordinator.scheduler import Pause, Scheduler
from markethall.cluster.spend.budget import Budget, SpendAccount
from markethall.cluster.spend.gate import Gate
from markethall.cluster.spend.totals import AgentTotals
from markethall.cluster.sweep.file import Sweep
from markethall.cluster.sweep.plan import Plan, Proposals
from markethall.cluster.telemetry.events import EventLog
from markethall.cluster.workers import protocol
from markethall.cluster.workers.handle import WorkerHandle
from markethall.cluster.workers.pool import Loss, WorkerPool
from markethall.results.records import Entry, Outcome, Receipt, Trial, TrialRecord
from markethall.results.store.writer import Store
from markethall.workloads.agent.journal import is_progress

_REFUSALS = {
    "unauthorized": "its endpoint refused the key; correct the key's environment variable and run again",
    "no_quota": "its account has no quota left; top it up, then resume the agent or run again",
}


class Coordinator:
    def __init__(
        self, sweep: Sweep, plan: Plan, store: Store, pool: WorkerPool, events: EventLog, limit: int | None
    ) -> None:
        self.sweep, self.plan, self.store, self.pool, self.events = sweep, plan, store, pool, events
        self.meters = AgentTotals(store)
        spent = {agent: spend["cost_usd"] for agent, spend in self.meters.spend.items()}
        self.budget = Budget(
            sweep.limits.usd, {name: agent.usd for name, agent in sweep.agents.items()}, spent
        )
        self.gate = Gate(store, sweep.agents, self.budget, self.meters, events)
        tried = {
            name: agent for name, agent in sweep.agents.items() if sweep.cluster.preflight and agent.model
        }
        self._preflights = Preflights(tried, plan.stored)
        self.scheduler = Scheduler(sweep.agents, self.budget, self.gate.limiters, self._preflights, limit)
        self.leases: dict[int, Lease] = {}
        """Oldest first."""
        self.last_lease = store.last_lease()
        self.upcoming: Counter[str] = Counter()
        self.progressed_at = time.time()
        self._finished: list[TrialRecord] = []
        self._spent_usd = {trial_id: r.cost_usd or 0.0 for trial_id, r in plan.stored.items() if r.leases}
        """On each trial that was ever leased."""
        self._faults: Counter[str] = Counter()
        self._errors_in_a_row: Counter[str] = Counter()

    def enqueue(self, proposals: Proposals) -> None:
        """They are already recorded in the store."""
        for trial, record in proposals.already_scored:
            self.scheduler.lane_of(trial).count(record)
        for trial in proposals.to_run:
            if preflight := self._preflights.required_by(trial):
                self.store.plan(PREFLIGHT, [preflight])
                self._queue(preflight)
            self._queue(trial)
        for batch in self.plan.upcoming():
            self.scheduler.lane_of(batch.like)
        self.upcoming = self.plan.upcoming_by_agent()
        self.store.facts.upcoming = self.upcoming

    def _queue(self, trial: Trial) -> None:
        queue = self.scheduler.lane_of(trial).queue
        if trial.id in self.plan.stored:
            self.store.reopen(trial)
        if trial.id in self._spent_usd:
            queue.appendleft(trial)  # what was started is finished first
        else:
            queue.append(trial)

    def propose(self) -> None:
        if self._finished:
            finished, self._finished = self._finished, []
            proposals = self.plan.advance(finished)
            proposals.record(self.store)
            self.enqueue(proposals)

    def dispatch(self) -> None:
        self.gate.grant(self.leases, self._out_of_money)
        self.scheduler.dispatch(self.leases, self.pool, self._start)

    def _start(self, trial: Trial, lane: TrialQueue, link: WorkerHandle) -> Lease:
        node = self.pool.nodes[link.node_id].address
        history = self.store.journal(trial.id) if trial.id in self._spent_usd else []
        number = self.last_lease = self.store.lease(trial.id, node)
        spent = self._spent_usd.setdefault(trial.id, 0.0)
        lease = self.leases[number] = Lease(number, trial, lane, link, time.monotonic(), spent)
        lane.running += 1
        self.pool.occupy(link, number, trial.needs)
        link.send(protocol.StartTrial(number, trial, self.sweep.agents.get(trial.agent), history))
        self._log(
            "trial_started", lease, kind=trial.kind, task=trial.task, node=node, resumed_at=len(history)
        )
        return lease

    def handle(self, report: protocol.TrialReport) -> None:
        lease = self.leases.get(report.lease)
        if lease is None:
            return  # a stale lease has no say
        match report:
            case protocol.Note():
                self._journal(lease, report.entry)
            case protocol.Attach():
                self.store.attach(lease.trial.id, report.name, report.content)
            case protocol.Flush():
                lease.link.send(protocol.Response(report.request))
            case protocol.Fetch():
                lease.link.send(
                    protocol.Response(report.request, self.store.attachment(lease.trial.id, report.name))
                )
            case protocol.Reserve():
                self._reserve(lease, report)
            case protocol.Settle():
                self.gate.settle(lease, report.call_id, report.receipt, accepted=report.reply is not None)
                if report.reply:
                    self._journal(lease, report.reply)
                lease.link.send(protocol.Response(report.request))
                self._heed(lease.trial.agent, report.receipt)
            case protocol.Finished():
                self._score(lease, report.outcome)
            case protocol.Stopped() if lease.parked:
                self.release(lease, lease.parked)
            case protocol.Stopped():
                self._fail(lease, "infrastructure", "the worker cancelled the trial")
            case protocol.Failed():
                self._fail(lease, report.cause, report.message, report.trace)
            case _:
                assert_never(report)

    def _reserve(self, lease: Lease, request: protocol.Reserve) -> None:
        if lease.trial.agent not in self.sweep.agents:
            lease.link.send(protocol.Cancel(lease.number))
            self._fail(lease, "bug", "a trial that no agent of the sweep plays asked to call a model")
        elif not lease.parked:
            self.gate.ask(request)

    def _journal(self, lease: Lease, entry: Entry) -> None:
        self.store.append(lease.trial.id, entry)
        if is_progress(entry):
            lease.progressed, self.progressed_at = True, time.time()

    def _heed(self, agent: str, receipt: Receipt) -> None:
        if receipt.refusal == "unauthorized" or receipt.refusal == "no_quota":
            self.pause(agent, Pause(receipt.refusal, f"{_REFUSALS[receipt.refusal]} ({receipt.error[:300]})"))

    def _out_of_money(self, lease: Lease, account: SpendAccount, dollars: float) -> None:
        agent = lease.trial.agent
        cap = "limits.usd" if account is self.budget.run else f"agents.{agent}.usd"
        message = (
            f"its next call could cost ${dollars:,.4f}, more than is left of {cap} = {account.cap:g}; "
            "raise it, and the run goes on from where it stopped"
        )
        self.pause(agent, Pause("budget", message))
        self.park(lease, "budget")

    def pause(self, agent: str, pause: Pause) -> None:
        """No more of the agent's trials start. `Supervisor` parks the running ones at their next call."""
        if (
            agent not in self.scheduler.paused
            or self.scheduler.paused[agent].cause == "budget" != pause.cause
        ):
            self.scheduler.paused[agent] = pause
            self.events.warn(
                "agent_paused", f"{agent} is paused: {pause.message}", agent=agent, cause=pause.cause
            )

    def unpause(self, agent: str) -> None:
        if self.scheduler.paused.pop(agent, None):
            self.gate.limiters[agent].forgive()
            self._errors_in_a_row[agent] = 0
            self.events.log("agent_resumed", agent=agent)

    def park(self, lease: Lease, reason: str) -> None:
        """Have the trial stop and stay pending. It will go on from its journal."""
        if not lease.parked:
            lease.parked = reason
            self.gate.withdraw(lease)
            lease.link.send(protocol.Cancel(lease.number))

    def release(self, lease: Lease, reason: str) -> None:
        self._end(lease)
        lease.lane.requeue(lease.trial)
        self._log("trial_parked", lease, reason=reason)

    def lose(self, loss: Loss) -> None:
        self.events.warn("worker_lost", loss.reason, trials=len(loss.link.leases))
        for number in sorted(loss.link.leases, reverse=True):
            self._fail(self.leases[number], "infrastructure", loss.reason)

    def _score(self, lease: Lease, outcome: Outcome) -> None:
        self._end(lease)
        self._record(lease, self.store.score(lease.trial.id, outcome))
        self._log("trial_scored", lease, stop_reason=outcome.stop_reason, score=outcome.score)
        if lease.trial.kind == PREFLIGHT:
            self._preflights.passed(lease.trial)
            for warning in outcome.details.get("warnings", ()):
                self.events.warn("preflight_warning", warning, trial=lease.trial.id, agent=lease.trial.agent)

    def _fail(self, lease: Lease, cause: protocol.FailureCause, message: str, trace: str = "") -> None:
        trial = lease.trial
        if lease.parked:
            self.release(lease, lease.parked)
            return
        self._end(lease)
        self._faults[trial.id] = 1 if lease.progressed else self._faults[trial.id] + 1
        if cause == "infrastructure" and self._faults[trial.id] <= self.sweep.cluster.retries:
            lease.lane.requeue(trial)
            self._log("trial_retried", lease, level="warning", error=message)
            return
        self._log("trial_errored", lease, level="error", cause=cause, error=message, trace=trace)
        if trial.kind == PREFLIGHT:
            lease.lane.requeue(trial)
            self.pause(trial.agent, Pause("preflight_failed", f"a short test exchange failed: {message}"))
            return
        self._record(lease, self.store.fail(trial.id, cause, message))
        count = self._errors_in_a_row[trial.agent]
        if count >= self.sweep.cluster.pause_after_errors and trial.agent in self.sweep.agents:
            self.pause(trial.agent, Pause("too_many_errors", f"{count} trials in a row errored: {message}"))

    def _record(self, lease: Lease, record: TrialRecord) -> None:
        lease.lane.count(record)
        self._errors_in_a_row[record.agent] = (self._errors_in_a_row[record.agent] + 1) * (
            record.status != "scored"
        )
        self._finished.append(record)
        self.progressed_at = time.time()

    def _end(self, lease: Lease) -> None:
        self.gate.close(lease)
        del self.leases[lease.number]
        lease.lane.running -= 1
        self._spent_usd[lease.trial.id] = lease.spent_usd
        self.pool.vacate(lease.link, lease.number, time.monotonic() - lease.started_at)

    def _log(self, event: str, lease: Lease, *, level: str = "info", **facts: object) -> None:
        self.events.log(
            event, level=level, trial=lease.trial.id, agent=lease.trial.agent, lease=lease.number, **facts
        )
