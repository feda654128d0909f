"""The coordinator's own CPU for each call, with 100 and with 10,000 live trials under a dollar cap.

python benchmarks/live_trials.py [--sizes 100 10000] [--calls 40000]

The coordinator, its threads and its store are real, and every commit reaches the disk. The workers and the
clock are stand-ins, whose CPU is left out. The endpoint's latency is set so that both sizes make about
2,000 calls in a simulated second. Each call journals a reply and a tool's result. Trials end and start
throughout.
"""

import argparse
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from markethall.cluster.workers import protocol
from markethall.results.records import Entry, Outcome, Reservation
from support import simulation
from support.simulation import CALL_USD, RESERVED_USD, Simulation, model, sweep_data

AGENTS, TURNS, CALLS_PER_SECOND, TICK_SECONDS = 10, 8, 2000, 0.01
REPLY = Entry("reply", {"text": "r" * 600})
RESULT = Entry("result", {"text": "o" * 1500})


@dataclass(frozen=True)
class Figures:
    """What one size came to."""

    fewest_live: int
    ms_per_call: float
    longest_turn_ms: float


def play(start, endpoints, _):
    """One trial, of one to fifteen calls."""
    for turn in range(endpoints.random.randint(1, 2 * TURNS - 1)):
        call_id = yield protocol.Reserve(start.lease, start.lease, Reservation(1000, RESERVED_USD))
        receipt, seconds = endpoints.call(start.trial, turn)
        yield seconds
        yield protocol.Settle(start.lease, start.lease, call_id, receipt, REPLY)
    return Outcome("done", 1.0)


class TimedPool(simulation.StandInPool):
    """Adds a tool's result to each settled call, and counts its own CPU."""

    seconds = 0.0

    def receive(self, seconds):
        began, events = time.thread_time(), []
        for event in super().receive(seconds):
            events.append(event)
            if isinstance(event, protocol.Settle):
                events.append(protocol.Note(event.lease, RESULT))
        self.seconds += time.thread_time() - began
        return events

    def flush(self):
        began = time.thread_time()
        super().flush()
        self.seconds += time.thread_time() - began


class TimedSimulation(Simulation):
    make_pool = TimedPool


def measure(live: int, calls: int, folder: Path) -> Figures:
    warm_up = max(2 * live, 4000)
    agents = {f"m{i}": model(f"m{i}", concurrency=live // AGENTS) for i in range(AGENTS)}
    trials = 2 * live + (warm_up + calls) // 2
    data = sweep_data(agents, usd=trials * TURNS * CALL_USD * 20, tasks=trials // AGENTS, turns=TURNS)
    with TimedSimulation(folder, data, threads=True, workers=16, play=play) as run:
        run.store.query("PRAGMA synchronous = FULL")
        latency = max(live / CALLS_PER_SECOND - 2.5 * TICK_SECONDS, TICK_SECONDS)
        run.endpoints.latency = dict.fromkeys(agents, latency)
        billed = run.endpoints.billed

        def made() -> float:
            return billed.total() / CALL_USD

        while made() < warm_up or len(run.coordinator.leases) < live:
            run.loop.turn(TICK_SECONDS)
        first, fewest, turns = made(), live, []
        while made() < first + calls:
            began = time.process_time() - run.pool.seconds
            run.loop.turn(TICK_SECONDS)
            turns.append(time.process_time() - run.pool.seconds - began)
            fewest = min(fewest, len(run.coordinator.leases))
        run.check_money()
        return Figures(fewest, 1000 * sum(turns) / (made() - first), 1000 * max(turns))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=2, default=[100, 10_000])
    parser.add_argument("--calls", type=int, default=40_000)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    found: dict[int, list[Figures]] = {live: [] for live in given.sizes}
    for _ in range(given.rounds):
        for live in given.sizes:
            with tempfile.TemporaryDirectory() as folder:
                found[live].append(measure(live, given.calls, Path(folder)))
    cost = {live: statistics.median(one.ms_per_call for one in rounds) for live, rounds in found.items()}
    for live, rounds in found.items():
        print(
            f"{min(one.fewest_live for one in rounds):,} live trials or more: {cost[live]:.3f} ms a call, or "
            f"{1000 / cost[live]:,.0f} calls a CPU-second; longest turn "
            f"{max(one.longest_turn_ms for one in rounds):.0f} ms"
        )
    small, large = given.sizes
    print(f"A call at {large:,} costs {cost[large] / cost[small]:.2f} times what it does at {small:,}.")


if __name__ == "__main__":
    main()
