"""The coordinator's state machine. A trial is queued, leased to a worker, journalled, and ended once."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import assert_never

from markethall.cluster.clock import Clock
from markethall.cluster.coordinator.background import Background
from markethall.cluster.coordinator.control import ControlOrder
from markethall.cluster.coordinator.funding import Funding
from markethall.cluster.coordinator.groups import HELD, by_group
from markethall.cluster.coordinator.health import HealthReader
from markethall.cluster.coordinator.pauses import Pauses
from markethall.cluster.coordinator.preflights import KIND as PREFLIGHT
from markethall.cluster.coordinator.preflights import Preflights
from markethall.cluster.coordinator.proposer import Proposer
from markethall.cluster.coordinator.queues import Lease, TrialQueue
from markethall.cluster.coordinator.scheduler import Scheduler
from markethall.cluster.coordinator.steering import Steering
from markethall.cluster.spend.budget import SpendAccount
from markethall.cluster.spend.gate import Gate
from markethall.cluster.sweep.file import Sweep
from markethall.cluster.sweep.plan import Plan, Proposals
from markethall.cluster.telemetry.events import EventLog
from markethall.cluster.workers import protocol
from markethall.cluster.workers.pool import PoolEvent, Worker, WorkerLost, WorkerPool
from markethall.results.errors import InputError
from markethall.results.health import Health
from markethall.results.records import Entry, Outcome, Trial, TrialRecord
from markethall.results.store.database import Database
from markethall.results.store.facts import Ending
from markethall.results.store.writer import Store
from markethall.workloads.agent.journal import is_progress, is_restart

_GIVE_UP_SANDBOX_SECONDS = 30.0
"""A trial that has been throttled for this long gives its sandbox to another agent that waits for one."""


class Coordinator:
    """Decides what runs and what is paid for, and records what comes of it.

    It never waits, and reads the time only from its clock. Events come in through `handle`, `obey` and
    `stop`, and `advance` acts on them. Its writes to the store and its commands to workers are both held
    until `CoordinatorLoop` commits and then flushes. So are the slow jobs that it gives to `Background`.
    """

    def __init__(
        self,
        sweep: Sweep,
        plan: Plan,
        store: Store,
        pool: WorkerPool,
        background: Background,
        events: EventLog,
        clock: Clock,
        *,
        limit: int | None = None,
        node_wait_seconds: float = 0.0,
    ) -> None:
        """`limit` makes the run a pilot. A run that no node can serve stops after `node_wait_seconds`."""
        self.leases: dict[int, Lease] = {}
        self._sweep, self._plan, self._store = sweep, plan, store
        self._pool, self._events, self._clock = pool, events, clock
        self._node_wait_seconds = node_wait_seconds
        self._gate = Gate(store, sweep, events, clock, self._out_of_money)
        self._funding = Funding(self._gate.budget)
        self._pauses = Pauses(sweep.cluster, self._gate.limiters, events)
        self._preflights = Preflights(
            sweep.agents,
            plan.stored,
            required=sweep.cluster.preflight,
            first_requests=store.facts.first_requests,
        )
        self._scheduler = Scheduler(
            sweep.agents, self._funding, self._gate.limiters, self._preflights, self._pauses.by_agent, limit
        )
        self._reads = background.reads
        self._proposer = Proposer(plan, background.workloads, self._take_proposals)
        self._health = HealthReader(
            sweep,
            self._proposer,
            store,
            self._scheduler.queues,
            self._gate,
            self._pauses,
            pool,
            events,
            clock,
        )
        self._stopping: str | None = None
        self._stuck_since: float | None = None
        self._spent_usd = {trial_id: r.cost_usd or 0.0 for trial_id, r in plan.stored.items() if r.leases}
        """What each trial that was ever leased has cost."""
        self._faults: Counter[str] = Counter()
        """Each trial's faults since it last made progress."""

    def enqueue(self, proposals: Proposals) -> None:
        """Queue the proposed trials, which the store already lists, behind the preflights that they need."""
        for trial, record in proposals.already_scored:
            self._scheduler.queue_of(trial).count(record)
        for trial in proposals.to_run:
            if preflight := self._preflights.required_by(trial):
                self._store.plan(PREFLIGHT, [preflight])
                self._queue([preflight])
        for trials in by_group(proposals.to_run):
            self._queue(trials)
        for batch in proposals.upcoming:
            self._scheduler.queue_of(batch.like)

    def handle(self, event: PoolEvent) -> None:
        """Take in one event from the workers. A report under a lease that has ended is ignored."""
        if isinstance(event, protocol.Notice):
            self._events.tell("notice", event.message)
            self._health.note_progress()
        elif isinstance(event, WorkerLost):
            self._events.warn("worker_lost", event.reason, trials=len(event.leases))
            self._health.workers_lost += 1
            lost = [self.leases[number] for number in sorted(event.leases, reverse=True)]
            for lease in [lease for lease in lost if lease.ending is None]:
                self._fail(lease, "infrastructure", event.reason)
        elif (reporter := self.leases.get(event.lease)) and reporter.ending is None:
            self._handle_report(reporter, event)

    def obey(self, order: ControlOrder) -> list[str]:
        """Carry out an operator's order, and return a sentence for each of its effects."""
        effects = Steering(self._sweep.agents, self._gate, self._pauses, self._scheduler).carry_out(order)
        if order.stop:
            effects.append("Stopping by order, once the calls in flight are in.")
            self.stop("interrupted", effects[-1])
        self._events.log("order", **order.model_dump(exclude_defaults=True), effects=effects)
        return effects

    def stop(self, reason: str, message: str) -> None:
        """Start no more trials or calls. A trial that calls no model is parked now, and others at a call."""
        if self._stopping:
            return
        self._stopping = reason
        say = self._events.tell if reason == "interrupted" else self._events.warn
        say("stopping", message, reason=reason)
        for lease in self.leases.values():
            if lease.trial.needs.cpu_bound or (lease.trial.auxiliary and not lease.trial.agent_identity):
                self._park(lease, reason)

    def advance(self) -> None:
        """Act on all that has happened: hand out results, park trials, grant calls and start trials."""
        self._proposer.ask(self._clock.monotonic())
        halted = (
            dict.fromkeys(self._sweep.agents, self._stopping) if self._stopping else self._pauses.halted()
        )
        for agent, reason in halted.items():
            for lease in self._gate.between_calls(agent):
                self._park(lease, reason)
        if not self._stopping:
            self._gate.grant(self._funding.rebalance(), halted)
            self._scheduler.dispatch(self._pool, self._clock.monotonic(), self._start)
            self._check_placement()

    def inspect(self) -> Health:
        """Make the checks that need not run on every turn, of throttling and of the disk, and report."""
        self._check_throttling()
        if self._store.has_moved():
            self.stop("folder_moved", f"Stopping: {self._store.folder} has been moved or deleted.")
        health = self._health.publish("draining" if self._stopping else "running", self._stopping)
        if health.store_free_bytes < self._sweep.cluster.min_free_store_mb * 1e6:
            free = f"{health.store_free_bytes / 1e6:,.0f} MB"
            self.stop("disk_full", f"Stopping: only {free} of disk left for the run.")
        return health

    @property
    def has_work(self) -> bool:
        """Whether a trial runs or may yet start. A run waits for an agent that its operator has paused."""
        if self.leases or self._stopping:
            return bool(self.leases)
        held = self._pauses.agents_with("operator")
        waits_for_operator = any(queue.waiting and queue.agent in held for queue in self._scheduler.queues)
        return waits_for_operator or self._proposer.is_busy or bool(self._scheduler.open_queues())

    def park_all(self) -> None:
        """Tell every running trial to stop at once and stay pending."""
        for lease in self.leases.values():
            self._park(lease, self._stopping or "interrupted")
            self._cancel(lease)

    def release_all(self) -> None:
        """End the leases that are left, without waiting for their workers."""
        for lease in [lease for lease in self.leases.values() if lease is lease.group[0]]:
            self._end(lease.group)
            self._release(lease.group, "interrupted")

    def finish(self) -> Health:
        """Record why each waiting trial did not run, and how the run ended."""
        self._proposer.finish()
        left = [queue for queue in self._scheduler.queues if queue.waiting or queue.held]
        for queue in left:
            self._store.explain_pending((trial.id for trial in queue.held), HELD)
            self._store.explain_pending((trial.id for trial in queue.waiting), self._why_left([queue]))
        for group in self._scheduler.groups:
            self._store.explain_pending((trial.id for trial in group.trials), self._why_left(group.queues))
        ending: Ending = "stopped" if left or self._store.facts.upcoming else "finished"
        self._store.facts.ended = ending
        self._events.log("run_ended", state=ending)
        return self._health.publish(ending, self._stopping)

    def _why_left(self, queues: Sequence[TrialQueue]) -> str:
        pauses = (self._pauses.by_agent.get(queue.agent) for queue in queues)
        return next((pause.cause for pause in pauses if pause), self._stopping or "limit")

    def _queue(self, trials: Sequence[Trial]) -> None:
        for trial in trials:
            if trial.id in self._plan.stored:
                self._store.reopen(trial)
        self._scheduler.add(trials, first=trials[0].id in self._spent_usd)  # what was started goes first

    def _take_proposals(self, proposals: Proposals) -> None:
        proposals.record(self._store)
        self.enqueue(proposals)

    def _start(self, trials: Sequence[Trial], worker: Worker) -> None:
        """Lease a trial or a group. One that has run before goes to its worker once its journal is read."""
        has_run = any(trial.id in self._spent_usd for trial in trials)
        group: list[Lease] = []
        for trial in trials:
            self._lease(trial, worker, group)
        self._funding.add(group)
        if has_run:
            read = partial(_read_journals, self._store.committed, trials)
            self._reads.submit(read, lambda done: self._send(group, done.result()))
        else:
            self._send(group, [[] for _ in group])

    def _lease(self, trial: Trial, worker: Worker, group: list[Lease]) -> None:
        number = self._store.lease(trial.id, worker.address)
        spent = self._spent_usd.setdefault(trial.id, 0.0)
        queue = self._scheduler.queue_of(trial)
        lease = self.leases[number] = Lease(
            number, trial, queue, worker, self._clock.monotonic(), spent, group
        )
        group.append(lease)
        queue.running.add(lease)
        self._pool.occupy(worker, number, trial.needs)

    def _send(self, group: Sequence[Lease], journals: Sequence[Sequence[Entry] | InputError]) -> None:
        """Give leases to their worker, unless a journal is damaged or they were stopped while it was read."""
        if group[0].number not in self.leases:
            return
        starts = []
        for lease, journal in zip(group, journals, strict=True):
            if isinstance(journal, InputError):
                self._fail(lease, "bad_input", str(journal))
            else:
                agent = self._preflights.agent(lease.trial.agent)
                starts.append(protocol.StartTrial(lease.number, lease.trial, agent, journal))
        if any(lease.ending or lease.parked for lease in group):
            for lease in [lease for lease in group if lease.ending is None]:
                self._fail(lease, "infrastructure", "it was stopped before it began")
            return
        for lease, start in zip(group, starts, strict=True):
            facts = {"kind": lease.trial.kind, "task": lease.trial.task, "node": lease.worker.address}
            self._log("trial_started", lease, resumed_at=len(start.history), **facts)
        group[0].worker.send(protocol.StartGroup(starts) if group[0].trial.group else starts[0])

    def _handle_report(self, lease: Lease, report: protocol.TrialReport) -> None:
        match report:
            case protocol.Note():
                self._journal(lease, report.entry)
            case protocol.Attach():
                self._store.attach(lease.trial.id, report.name, report.content)
            case protocol.AttachPart():
                self._store.add_part(
                    lease.trial.id, report.name, report.upload, report.position, report.content
                )
            case protocol.AttachParts():
                self._store.attach_parts(lease.trial.id, report.name, report.upload)
            case protocol.Flush():
                lease.worker.send(protocol.Response(report.request))
            case protocol.Fetch():
                self._reads.submit(
                    partial(self._store.committed.attachment, lease.trial.id, report.name),
                    lambda done: lease.worker.send(protocol.Response(report.request, done.result())),
                )
            case protocol.Reserve():
                self._reserve(lease, report)
            case protocol.Settle():
                self._settle(lease, report)
            case protocol.Finished():
                lease.ending = report.outcome
                self._conclude(lease.group)
            case protocol.Stopped():
                self._fail(lease, "infrastructure", "the worker cancelled the trial")
            case protocol.Failed():
                self._fail(lease, report.cause, report.message, report.trace)
            case _:
                assert_never(report)

    def _reserve(self, lease: Lease, request: protocol.Reserve) -> None:
        if lease.trial.agent not in self._sweep.agents:
            self._cancel(lease)
            self._fail(lease, "bug", "a trial that no agent of the sweep plays asked to call a model")
        elif not lease.parked:
            self._gate.ask(lease, request)

    def _settle(self, lease: Lease, report: protocol.Settle) -> None:
        self._gate.settle(lease, report.call_id, report.receipt, accepted=report.reply is not None)
        if report.reply:
            self._journal(lease, report.reply)
        lease.worker.send(protocol.Response(report.request))
        self._funding.update(lease)
        self._pauses.after_call(lease.trial.agent, report.receipt)
        if lease.parked and not self._gate.in_call(lease):
            self._cancel(lease)

    def _journal(self, lease: Lease, entry: Entry) -> None:
        self._store.append(lease.trial.id, entry)
        if is_restart(entry):
            self._store.abandon_calls(lease.trial.id)
            lease.restarted = True
        if is_progress(entry):
            # A trial that starts afresh after each fault would otherwise be tried, and paid for, without end.
            lease.progressed = not lease.restarted
            self._health.note_progress()

    def _out_of_money(self, lease: Lease, account: SpendAccount, dollars: float) -> None:
        agent = lease.trial.agent
        cap = "limits.usd" if account is self._gate.budget.run else f"agents.{agent}.usd"
        message = (
            f"its next call could cost ${dollars:,.4f}, more than is left of {cap} = {account.cap:g}; "
            "raise it, and the run goes on from where it stopped"
        )
        self._pauses.pause(agent, "budget", message)
        self._park(lease, "budget")

    def _check_throttling(self) -> None:
        now, limiters, wanted = self._clock.monotonic(), self._gate.limiters, self._scheduler.unplaced
        self._pauses.check_throttling(now)
        throttled = {agent: limiter.throttled_for(now) for agent, limiter in limiters.items()}
        if not any(one.needs.sandbox for one in wanted) or any(throttled.get(one.agent) for one in wanted):
            return
        for agent, seconds in throttled.items():
            if seconds > _GIVE_UP_SANDBOX_SECONDS:
                for lease in self._gate.between_calls(agent):
                    if lease.trial.needs.sandbox:
                        self._park(lease, "throttled")

    def _check_placement(self) -> None:
        """Stop a run in which nothing runs and no node has been able to take the next trial for a while."""
        trials, now = self._scheduler.unplaced, self._clock.monotonic()
        if self.leases:
            self._stuck_since = None
        elif trials and (obstacles := self._pool.obstacles([trial.needs for trial in trials])):
            problem = f"no node can run {trials[0].task}: {obstacles}"
            if self._stuck_since is None:
                self._stuck_since = now
                if self._node_wait_seconds:
                    self._events.warn("waiting_for_node", f"Waiting, since {problem}")
            if now - self._stuck_since >= self._node_wait_seconds:
                self.stop("no_node", f"Stopping, since {problem}")

    def _park(self, lease: Lease, reason: str) -> None:
        """Have the trial and the rest of its group stop and stay pending, to go on from their journals.

        A member that is in a call is stopped when the call is settled, so that no paid reply is lost.
        """
        for member in lease.group:
            if not member.parked and member.ending is None:
                member.parked = reason
                self._gate.withdraw(member)
                if not self._gate.in_call(member):
                    self._cancel(member)

    def _cancel(self, lease: Lease) -> None:
        if not lease.cancelled:
            lease.cancelled = True
            lease.worker.send(protocol.Cancel(lease.number))

    def _fail(self, lease: Lease, cause: protocol.FailureCause, message: str, trace: str = "") -> None:
        """Take the end of a trial that gave no result, and stop the rest of its group."""
        lease.ending = protocol.Failed(lease.number, cause, message, trace)
        self._gate.withdraw(lease)
        self._park(lease, HELD)
        self._conclude(lease.group)

    def _conclude(self, group: Sequence[Lease]) -> None:
        """End the leases of a trial or a group, once every member has ended.

        They are scored only if all have a result. However a parked trial ends, it is not counted as a fault.
        """
        if any(lease.ending is None for lease in group):
            return
        self._end(group)
        outcomes = {lease: lease.ending for lease in group if isinstance(lease.ending, Outcome)}
        faults = {
            one: one.ending for one in group if isinstance(one.ending, protocol.Failed) and not one.parked
        }
        if len(outcomes) == len(group):
            for lease, outcome in outcomes.items():
                self._score(lease, outcome)
        elif faults:
            self._retry_or_give_up(group, faults)
        else:
            self._release(group, next(lease.parked for lease in group if lease.parked))

    def _release(self, group: Sequence[Lease], reason: str) -> None:
        self._scheduler.requeue([lease.trial for lease in group])
        for lease in group:
            self._log("trial_parked", lease, reason=reason)

    def _score(self, lease: Lease, outcome: Outcome) -> None:
        self._record(lease, self._store.score(lease.trial.id, outcome))
        self._log("trial_scored", lease, stop_reason=outcome.stop_reason, score=outcome.score)
        if lease.trial.kind == PREFLIGHT:
            self._preflights.passed(lease.trial, outcome.details)
            for warning in outcome.details.get("warnings", ()):
                self._events.warn("preflight_warning", warning, trial=lease.trial.id, agent=lease.trial.agent)

    def _retry_or_give_up(self, group: Sequence[Lease], faults: Mapping[Lease, protocol.Failed]) -> None:
        """Only a trial that had a fault can error. The rest of its group then stays pending."""
        progressed, may_retry = any(lease.progressed for lease in group), True
        for lease, fault in faults.items():
            count = self._faults[lease.trial.id] = 1 if progressed else self._faults[lease.trial.id] + 1
            if fault.cause != "infrastructure" or count > self._sweep.cluster.retries:
                may_retry = False
        if may_retry:
            self._scheduler.requeue([lease.trial for lease in group])
        for lease in group:
            if lease not in faults:
                self._log("trial_parked", lease, reason=HELD)
                if not may_retry:
                    lease.queue.held.append(lease.trial)
            elif may_retry:
                self._log("trial_retried", lease, level="warning", error=faults[lease].message)
            else:
                self._give_up(lease, faults[lease])

    def _give_up(self, lease: Lease, fault: protocol.Failed) -> None:
        trial, message = lease.trial, fault.message
        self._log("trial_errored", lease, level="error", cause=fault.cause, error=message, trace=fault.trace)
        if trial.kind == PREFLIGHT:
            self._scheduler.requeue([trial])
            self._pauses.pause(trial.agent, "preflight_failed", f"a short test exchange failed: {message}")
        else:
            self._record(lease, self._store.fail(trial.id, fault.cause, message))

    def _record(self, lease: Lease, record: TrialRecord) -> None:
        lease.queue.count(record)
        self._pauses.after_trial(record)
        self._proposer.add(record)
        self._health.note_progress()

    def _end(self, group: Sequence[Lease]) -> None:
        for lease in group:
            self._gate.close(lease)
            del self.leases[lease.number]
            lease.queue.running.remove(lease)
            self._spent_usd[lease.trial.id] = lease.spent_usd
            self._pool.vacate(lease.number, self._clock.monotonic() - lease.started_at)
        self._funding.remove(group)

    def _log(self, event: str, lease: Lease, *, level: str = "info", **facts: object) -> None:
        self._events.log(
            event, level=level, trial=lease.trial.id, agent=lease.trial.agent, lease=lease.number, **facts
        )


def _read_journals(store: Database, trials: Sequence[Trial]) -> list[Sequence[Entry] | InputError]:
    """Return each trial's journal, or the error that says how it is damaged."""
    journals: list[Sequence[Entry] | InputError] = []
    for trial in trials:
        try:
            journals.append(store.journal(trial.id))
        except InputError as error:
            journals.append(error)
    return journals
