"""Run markethall and Inspect side by side on the same work, and print the ratios. Linux only.

.venv/bin/python benchmarks/peers                  at full size: keep the machine quiet
.venv/bin/python benchmarks/peers --small          shows that it works; its figures mean little
.venv/bin/python benchmarks/peers long kill        only these rows
"""

import argparse
import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))  # for the endpoint

from contenders import Inspect, Job, Markethall
from measure import answer_seconds, measure, paid_twice

OURS, PEER = Markethall(), Inspect()


@dataclass(frozen=True)
class Row:
    work: str
    ours: float
    against: str
    theirs: float
    target: float | None = None
    """The largest ratio that meets it."""

    @property
    def ratio(self) -> float | None:
        return self.ours / self.theirs if self.theirs else None

    @property
    def met(self) -> bool | None:
        return None if self.target is None else self.ours <= self.target * self.theirs


def cpu_rows(job: Job, target: float) -> Iterator[Row]:
    ours, streamed, theirs = measure(OURS, job), measure(OURS, replace(job, stream=True)), measure(PEER, job)
    if not ours.history == streamed.history == theirs.history:
        raise SystemExit("the two harnesses sent different histories, so their figures cannot be compared")
    work, per_turn = f"{job.episodes} x {job.turns} turns, {job.tools} tools", 1000 / job.calls
    yield Row(f"{work}: CPU a turn, ms", ours.cpu * per_turn, PEER.name, theirs.cpu * per_turn, target)
    yield Row(
        f"{work}: the same, streamed", streamed.cpu * per_turn, PEER.name, theirs.cpu * per_turn, target
    )
    our_calls, their_calls = ((one.cpu - one.end_cpu) * per_turn for one in (ours, theirs))
    yield Row(f"{work}: unstreamed, without the run's end", our_calls, PEER.name, their_calls)
    yield Row(f"{work}: start-up CPU, s", ours.start_cpu, PEER.name, theirs.start_cpu)
    yield Row(f"{work}: peak memory, MB", ours.megabytes, PEER.name, theirs.megabytes)


def long_episode(small: bool) -> Iterator[Row]:
    return cpu_rows(Job(1, 30 if small else 300, tools=60, result_bytes=1000), 0.10)


def many_episodes(small: bool) -> Iterator[Row]:
    return cpu_rows(Job(10 if small else 200, 20), 0.08)


def command_line(small: bool) -> Iterator[Row]:
    for option in ("--version", "--help"):
        ours, theirs = (answer_seconds(contender, option, 1 if small else 5) for contender in (OURS, PEER))
        yield Row(f"{option}: wall time, s", ours, PEER.name, theirs, 1 / 7)


def latency(small: bool) -> Iterator[Row]:
    job = Job(10, 5, latency=1) if small else Job(200, 30, latency=5)
    ours, waiting = measure(OURS, job), job.turns * job.latency
    work = f"{job.episodes} x {job.turns} turns at {job.latency:g} s"
    yield Row(f"{work}: wall time, s", ours.seconds, "the latency", waiting, 1.15)
    yield Row(f"{work}: with start-up, s", ours.seconds + ours.start_seconds, "the latency", waiting)


def kill(small: bool) -> Iterator[Row]:
    job, kill_at = Job(6, 5 if small else 20, latency=0.1, at_once=2), 26 if small else 102
    (ours, in_flight), (theirs, _) = paid_twice(OURS, job, kill_at), paid_twice(PEER, job, kill_at)
    work = f"kill -9 at call {kill_at} of {job.calls}: calls paid twice"
    yield Row(work, ours, "those in flight", in_flight, 1)
    yield Row(work, ours, PEER.name, theirs)


ROWS: dict[str, Callable[[bool], Iterator[Row]]] = {
    "long": long_episode,
    "many": many_episodes,
    "help": command_line,
    "latency": latency,
    "kill": kill,
}


def line(row: Row) -> str:
    ratio = "" if row.ratio is None else f"{row.ratio:.3f}"
    target = "" if row.target is None else f"{row.target:.2f}, {'met' if row.met else 'MISSED'}"
    return f"| {row.work} | {row.ours:.4g} | {row.against} | {row.theirs:.4g} | {ratio} | {target} |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}; by default all")
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    if unknown := set(given.rows) - set(ROWS):
        parser.error(f"no row is called {unknown.pop()}; choose from {', '.join(ROWS)}")
    PEER.install()
    table = sys.stderr if given.json else sys.stdout
    print("| Work | markethall | Against | Theirs | Ratio | Target |\n|---|---|---|---|---|---|", file=table)
    rows = []
    for name in given.rows or ROWS:
        for row in ROWS[name](given.small):
            rows.append(row)
            print(line(row), file=table, flush=True)
    if given.json:
        print(json.dumps([asdict(row) | {"ratio": row.ratio, "met": row.met} for row in rows]))
    return int(not given.small and any(row.met is False for row in rows))


if __name__ == "__main__":
    sys.exit(main())
