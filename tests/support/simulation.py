"""The real coordinator and store, on a simulated clock, with stand-ins for the workers and the endpoints.

A stand-in plays any trial of `support.counting`: one paid call a turn, each reply journalled. In a
group, a member takes its next turn only when all have taken the last. Nothing waits in real time, and the
seed decides every latency, order of events and fault.
"""

import heapq
import itertools
import random
from collections import Counter, defaultdict
from concurrent.futures import Executor, Future
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

from markethall.cluster.coordinator.background import Background
from markethall.cluster.coordinator.control import ControlOrder
from markethall.cluster.coordinator.loop import TICK_SECONDS, CoordinatorLoop
from markethall.cluster.coordinator.machine import Coordinator
from markethall.cluster.interrupts import Interrupts
from markethall.cluster.sweep.file import Sweep
from markethall.cluster.sweep.plan import Plan
from markethall.cluster.telemetry.events import EventLog
from markethall.cluster.workers import protocol
from markethall.cluster.workers.pool import WorkerLost
from markethall.results.records import Entry, Outcome, Receipt, Reservation, Usage
from markethall.results.store.writer import Store
from support import counting

CALL_USD, RESERVED_USD = 0.002, 0.003
ANSWERED = Receipt("answered", Usage(20, 0, 0, 495), CALL_USD, "sweep")
THROTTLED = Receipt("refused", refusal="throttled", retry_after=2.0)
FAULTS = ("lose_worker", "fail_trial", "throttle", "cut_off", "pause", "crash", "stop")


def model(name, **settings):
    """An agent's table. Its address is never contacted."""
    price = {"input": 1, "output": 4}
    return {"model": name, "base_url": "http://127.0.0.1:1/v1", "price": price, **settings}


def sweep_data(agents, *, usd=None, cluster=None, **work):
    return {
        "agents": agents,
        "limits": {"usd": usd},
        "cluster": {"preflight": False, "min_free_store_mb": 0, **(cluster or {})},
        "counting": {"workload": "support.counting:Counting", **work},
    }


class SimulatedClock:
    def __init__(self):
        self.now = 0.0

    def monotonic(self):
        return self.now

    def time(self):
        return 1.8e9 + self.now


class Threadless(Executor):
    """Does a background job at once, and admits to it only when asked a seeded number of times."""

    def __init__(self, chance):
        self._chance = chance

    def submit(self, job):
        future = Future()
        future.set_result(job())
        future.done = lambda: self._chance.random() < 0.7
        return future


@dataclass
class Endpoints:
    """The providers' side: what each call gets, and what has really been billed."""

    random: random.Random
    answer: object = lambda trial, turn: ANSWERED
    latency: dict = field(default_factory=dict)
    """The mean seconds of a call by agent, one by default."""
    faults: list = field(default_factory=list)
    """Receipts that the next calls get in place of an answer."""
    billed: Counter = field(default_factory=Counter)
    """Dollars by agent."""
    bought: Counter = field(default_factory=Counter)
    """Billed calls by trial id."""

    def call(self, trial, turn):
        receipt = self.faults.pop() if self.faults else self.answer(trial, turn)
        if receipt.state != "refused":
            self.billed[trial.agent] += receipt.cost_usd or CALL_USD
            self.bought[trial.id] += 1
        return receipt, self.random.expovariate(1 / self.latency.get(trial.agent, 1.0))


def play(start, endpoints, turns_taken):
    """One trial, as a generator that yields seconds to wait or a report, and is sent each answer.

    `turns_taken` is shared by the trial's group, and has a count for each member's lease.
    """
    trial, lease = start.trial, start.lease
    if start.agent.scripted:
        turns_taken[lease] = trial.spec["turns"]
        while min(turns_taken.values()) < trial.spec["turns"]:
            yield 0.05
        yield 0.05
        return Outcome("done", counting.right_score(trial.task, trial.spec["turns"]))
    numbers = [entry.data["number"] for entry in start.history]
    while len(numbers) < trial.spec.get("turns", 1):
        turns_taken[lease] = len(numbers)
        while min(turns_taken.values()) < len(numbers):
            yield 0.05
        call_id = yield protocol.Reserve(lease, lease, Reservation(1000, RESERVED_USD))
        receipt, seconds = endpoints.call(trial, len(numbers))
        yield seconds
        reply = None
        if receipt.state == "answered":
            numbers.append(counting.number(trial.task, len(numbers)))
            reply = Entry("reply", {"number": numbers[-1]})
        yield protocol.Settle(lease, lease, call_id, receipt, reply)
        if receipt.refusal == "bad_request":
            return protocol.Failed(lease, "bad_input", "the endpoint refused the request")
    turns_taken[lease] = len(numbers)
    return Outcome("done", sum(numbers))


class StandInWorker:
    address = "simulated"

    def __init__(self):
        self.commands, self.reports, self.leases = [], [], set()

    def send(self, command):
        self.commands.append(command)


class StandInPool:
    """Implements `WorkerPool`. A worker's reports keep their order, and the workers' are shuffled."""

    def __init__(self, store, clock, endpoints, *, workers=3, sandboxes=4, play=play):
        self.workers = [StandInWorker() for _ in range(workers)]
        self.trials = {}
        """The generator of each trial that is running, by lease."""
        self.most_sandboxes, self.sandboxes = sandboxes, set()
        self._store, self._clock, self._endpoints, self._play = store, clock, endpoints, play
        self._random, self._worker_of, self._timers, self._lost = endpoints.random, {}, [], []

    def place(self, needs):
        if len(self.sandboxes) + sum(one.sandbox for one in needs) > self.most_sandboxes:
            return None
        return self._random.choice(self.workers)

    def obstacles(self, needs):
        return "its sandbox slots are full"

    def occupy(self, worker, lease, needs):
        worker.leases.add(lease)
        self._worker_of[lease] = worker
        if needs.sandbox:
            self.sandboxes.add(lease)

    def vacate(self, lease, seconds):
        self._worker_of.pop(lease).leases.remove(lease)
        self.sandboxes.discard(lease)
        self.trials.pop(lease, None)

    def receive(self, seconds):
        self._clock.now += seconds
        while self._timers and self._timers[0][0] <= self._clock.now:
            self._step(heapq.heappop(self._timers)[1])
        for worker in self._random.sample(self.workers, len(self.workers)):
            reports, worker.reports = worker.reports, []
            yield from reports
        while self._lost:
            worker = self._lost.pop()
            yield WorkerLost(list(worker.leases), "a simulated worker was lost")
            yield from worker.reports  # too late: their leases have ended

    def flush(self):
        assert not self._store._connection.in_transaction, "a worker heard of something not yet committed"
        for worker in self.workers:
            commands, worker.commands = worker.commands, []
            for command in commands:
                self._obey(command)

    def health(self):
        return []

    def clean_up(self):
        assert not self._worker_of

    def abandon(self):
        self.trials.clear()

    def lose_worker(self):
        number = self._random.randrange(len(self.workers))
        lost, self.workers[number] = self.workers[number], StandInWorker()
        for lease in lost.leases:
            self.trials.pop(lease, None)
        self._lost.append(lost)

    def fail_trial(self):
        if self.trials:
            lease = self._random.choice(list(self.trials))
            self._end(protocol.Failed(lease, "infrastructure", "a simulated fault"))

    def _obey(self, command):
        match command:
            case protocol.StartTrial():
                self._obey(protocol.StartGroup([command]))
            case protocol.StartGroup():
                turns_taken = {start.lease: 0 for start in command.members}
                assert len({self._worker_of[lease] for lease in turns_taken}) == 1
                for start in command.members:
                    self.trials[start.lease] = self._play(start, self._endpoints, turns_taken)
                    self._step(start.lease)
            case protocol.Response():
                self._step(command.request, command.value)
            case protocol.Cancel() if command.lease in self.trials:
                self._end(protocol.Stopped(command.lease))

    def _step(self, lease, answer=None):
        if lease not in self.trials:
            return
        try:
            wanted = self.trials[lease].send(answer)
        except StopIteration as end:
            self._end(protocol.Finished(lease, end.value) if isinstance(end.value, Outcome) else end.value)
        else:
            if isinstance(wanted, float):
                heapq.heappush(self._timers, (self._clock.now + wanted, lease))
            else:
                self._worker_of[lease].reports.append(wanted)

    def _end(self, report):
        del self.trials[report.lease]
        self._worker_of[report.lease].reports.append(report)


class Simulation:
    """One run folder. `start` opens or resumes it, as `markethall run` would; leaving `with` is a crash."""

    make_pool = StandInPool

    def __init__(self, folder, data, *, seed=0, limit=None, node_wait_seconds=0.0, threads=False, **pool):
        random.seed(seed)  # for the limiters' jitter
        self.folder, self.data, self.clock = folder, data, SimulatedClock()
        self.random, self.messages, self.health = random.Random(seed), [], None
        self.endpoints = Endpoints(self.random)
        self._options, self._pool = {"limit": limit, "node_wait_seconds": node_wait_seconds}, pool
        self._open, self._threads = ExitStack(), threads

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._open.close()

    def start(self):
        """Whatever was running is dropped, with all that it had not committed."""
        self._open.close()
        sweep = Sweep.from_data(self.data, self.folder)
        self.store = store = self._open.enter_context(Store(self.folder / "out"))
        store.query("PRAGMA synchronous = OFF")  # no simulated crash takes the machine with it
        events = self._open.enter_context(closing(EventLog(store.folder, self.messages.append)))
        plan = Plan(sweep.workloads(store.folder), store.records())
        proposals = plan.begin()
        proposals.record(store)
        self.pool = self.make_pool(store, self.clock, self.endpoints, **self._pool)
        background = Background() if self._threads else Background(lambda: Threadless(self.random))
        self._open.callback(background.close)
        parts = store, self.pool, background
        self.coordinator = Coordinator(sweep, plan, *parts, events, self.clock, **self._options)
        self.coordinator.enqueue(proposals)
        self.loop = CoordinatorLoop(self.coordinator, *parts, self.clock, Interrupts(), self._note)
        self.loop.turn(0)

    def wait(self, seconds):
        for _ in range(round(seconds / TICK_SECONDS)):
            self.loop.turn(TICK_SECONDS)

    def finish(self, seconds=3600):
        """Run to the end, and return the last health. A run that takes longer is taken to be stuck."""
        deadline = self.clock.now + seconds
        while self.coordinator.has_work:
            assert self.clock.now < deadline, f"stuck, with {len(self.coordinator.leases)} leases"
            self.loop.turn(TICK_SECONDS)
        self.loop.run()
        return self.health

    def order(self, **order):
        return self.coordinator.obey(ControlOrder(**order))

    def disturb(self, fault):
        """Cause one of `FAULTS`. None of them is a reason for a trial to go unscored."""
        match fault:
            case "lose_worker":
                self.pool.lose_worker()
            case "fail_trial":
                self.pool.fail_trial()
            case "throttle":
                self.endpoints.faults += itertools.repeat(THROTTLED, self.random.randint(1, 5))
            case "cut_off":
                self.endpoints.faults.append(Receipt("cut_off"))
            case "pause":
                agent = self.random.choice(list(self.data["agents"]))
                self.order(pause=[agent])
                self.wait(self.random.uniform(0, 2))
                self.order(resume=[agent])
            case "crash":
                for event in self.pool.receive(TICK_SECONDS):
                    self.coordinator.handle(event)
                self.start()
            case "stop":
                self.order(stop=True)
                self.finish()
                self.start()

    def records(self, status=None):
        return [one for one in self.store.records() if not one.auxiliary and status in (None, one.status)]

    def charged(self):
        """The ledger's dollars by agent, with calls in flight at their reservations."""
        return Counter(dict(self.store.query("SELECT agent, total(cost_usd) FROM calls GROUP BY 1")))

    def check_money(self):
        """No cap is passed, and nothing that was billed is missing from the ledger."""
        charged = self.charged()
        assert charged.total() <= (self.data["limits"]["usd"] or float("inf")) + 1e-9
        for name, agent in self.data["agents"].items():
            assert (
                self.endpoints.billed[name] - 1e-9 <= charged[name] <= agent.get("usd", float("inf")) + 1e-9
            )

    def check_results(self):
        """Every score is right, and a call was bought again only if the ledger shows it as cut off."""
        cut_off = dict(
            self.store.query("SELECT trial_id, count(*) FROM calls WHERE state = 'cut_off' GROUP BY 1")
        )
        for record in self.records("scored"):
            turns = record.spec["turns"]
            assert record.score == counting.right_score(record.task, turns)
            assert self.endpoints.bought[record.trial_id] <= turns + cut_off.get(record.trial_id, 0)

    def check_groups(self):
        """No member of a group has a score unless all of them have."""
        scored = defaultdict(set)
        for record in self.records():
            if "with" in record.spec:
                scored[record.task, *record.spec["with"]].add(record.status == "scored")
        assert all(len(states) == 1 for states in scored.values())

    def _note(self, health):
        self.health = health
