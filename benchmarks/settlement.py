"""CPU seconds to read and to settle a made-up panel of 10,000 rows, in several shapes."""

import csv
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from markethall.workloads.market.auctions.settlement import settle
from markethall.workloads.market.panel.rows import load_panel

TARGET_SECONDS = 5
SHAPES = ((2000, 5, 1), (667, 15, 1), (300, 6, 6))
"""Tasks, agents and arms."""


def write_panel(path: Path, tasks: int, agents: int, arms: int) -> None:
    random = np.random.default_rng(0)
    outcome, cost = random.random((tasks, agents)) < 0.7, random.random((tasks, agents)).round(4)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["task", "agent", "card", "p", "stated_usd", "outcome", "cost_usd"])
        for task, agent, arm in np.ndindex(tasks, agents, arms):
            stated = random.random(2).round(4)
            writer.writerow([task, agent, arm, *stated, outcome[task, agent], cost[task, agent]])


def main() -> int:
    slowest = 0.0
    with tempfile.TemporaryDirectory() as folder:
        for shape in SHAPES:
            write_panel(path := Path(folder) / "panel.csv", *shape)
            start = time.process_time()
            panel = load_panel(path)
            loaded = time.process_time()
            settle(panel)
            seconds = time.process_time() - loaded
            slowest = max(slowest, seconds)
            print(f"{shape}: {len(panel):,} rows read in {loaded - start:.2f} s, settled in {seconds:.2f} s")
    return int(slowest > TARGET_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
