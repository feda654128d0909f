"""CPU time of arena episodes, alone and against an install of the release that had only rules 1.

    python benchmarks/arena_speed.py [--released PYTHON]

PYTHON is the interpreter of that install. The two take turns, so that both meet the same load.
It exits with 1 if a target is missed.
"""

import argparse
import contextlib
import subprocess
import sys
from collections.abc import Callable, Iterator
from statistics import median

SEEDS = range(1, 8)

TIMER = """
import sys, time
try:
    from markethall.workloads.arena.play.autopilot import play
    from markethall.workloads.arena.play.episode import load_scenario
except ImportError:
    from markethall.workloads.arena.episode import load_scenario
    from markethall.workloads.arena.scripted import play
from markethall.workloads.arena.strategies.registry import choose

for line in sys.stdin:
    name, seed, days = line.split()
    choice, scenario = choose(name), load_scenario(days=int(days))
    start = time.process_time()
    play(choice, int(seed), scenario)
    print(time.process_time() - start, flush=True)
"""


@contextlib.contextmanager
def timer(python: str) -> Iterator[Callable[..., float]]:
    """Give a function that plays one episode in a process of that interpreter, and returns its CPU time."""
    with subprocess.Popen(
        [python, "-P", "-c", TIMER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:

        def seconds(strategy: str, seed: int, days: int = 30) -> float:
            print(strategy, seed, days, file=process.stdin, flush=True)
            return float(process.stdout.readline())

        seconds("expert", 0)  # A process builds the tools' validators once.
        yield seconds


def compare(what: str, pairs: list[tuple[float, float]], most: float) -> bool:
    ours, theirs = (median(times) for times in zip(*pairs, strict=True))
    print(f"{what}: {ours:.4f} s against {theirs:.4f} s, {ours / theirs:.2f} times (target: at most {most})")
    return ours <= most * theirs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--released", metavar="PYTHON")
    released = parser.parse_args().released
    with timer(sys.executable) as now:
        days = [(now("idle", seed, 365) / 365, now("idle", seed) / 30) for seed in SEEDS]
        met = [compare("an idle day in a new world of 365 days, and of 30", days, 1)]
        if released:
            with timer(released) as before:
                idle = [(now("idle", seed), before("idle", seed)) for seed in SEEDS]
                experts = [(now("planner", seed), before("compounder", seed)) for seed in SEEDS]
            met.append(compare("an idle episode in a cached world, and in the release", idle, 0.5))
            met.append(compare("the planner's episode, and the release's compounder's", experts, 3))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
