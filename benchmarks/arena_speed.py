"""CPU time of the arena's world when the shop does nothing: python benchmarks/arena_speed.py"""

import sys
import time

from markethall.workloads.arena.play.episode import Episode, load_scenario

BUDGET_SECONDS = 0.15
REPEATS = 7


def seconds(days: int, seed: int) -> float:
    scenario = load_scenario(days=days)
    start = time.process_time()
    episode = Episode(scenario, seed)
    while not episode.done:
        episode.call("end_round")
    return time.process_time() - start


def main() -> int:
    seconds(1, 0)
    # Interleaved, so that both horizons meet the same load on the machine.
    pairs = [(seconds(30, seed), seconds(365, seed)) for seed in range(REPEATS)]
    month, year = (sorted(times)[REPEATS // 2] for times in zip(*pairs, strict=True))
    ratio = (year / 365) / (month / 30)
    print(f"build a world and idle 30 days: {month:.3f} s (target: at most {BUDGET_SECONDS})")
    print(f"the same for 365 days: {year:.3f} s, {ratio:.2f} times as much per day (target: at most 1)")
    return 0 if month <= BUDGET_SECONDS and ratio <= 1 else 1


if __name__ == "__main__":
    sys.exit(main())
