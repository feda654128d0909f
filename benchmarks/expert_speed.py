"""CPU time of one 30-day episode for each expert, world included. The target is 0.6 s.

python benchmarks/expert_speed.py
"""

import statistics
import sys
import time

from markethall.workloads.arena.play.autopilot import play
from markethall.workloads.arena.strategies import registry

TARGET_SECONDS = 0.6
SEEDS = range(1, 6)


def cpu_seconds(name: str, seed: int) -> float:
    choice = registry.choose(name)
    start = time.process_time()
    play(choice, seed)
    return time.process_time() - start


def main() -> int:
    cpu_seconds("expert", 0)  # A process builds the tools' validators once.
    medians = {
        name: statistics.median(cpu_seconds(name, seed) for seed in SEEDS)
        for name in ("idle", "baseline", *registry.EXPERTS)
    }
    for name, seconds in medians.items():
        print(f"{name:16}{seconds:.2f} s{'  over the target' * (seconds > TARGET_SECONDS)}")
    return int(max(medians.values()) > TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
