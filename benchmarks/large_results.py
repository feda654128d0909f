"""Memory of a leaderboard of 1,000 agents, and CPU of `market analyze` on 558,000 rows.

python benchmarks/large_results.py agents
python benchmarks/large_results.py rows OLD_MARKETHALL

OLD_MARKETHALL is the `markethall` command of release 0.1.0, installed in an environment of its own.
Both inputs are made up. Each figure is that of the whole command, with its start-up.
"""

import argparse
import csv
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from markethall.cluster.sweep.file import Sweep
from support.command import COMMAND
from support.stored import score_episodes

SEEDS, MOST_MEGABYTES = 5, 1000
PANEL_AGENTS, MOST_SHARE_OF_CPU = 6, 1 / 3


class Usage(NamedTuple):
    cpu_seconds: float
    peak_megabytes: float

    def __str__(self) -> str:
        return f"{self.cpu_seconds:.1f} s of CPU, {self.peak_megabytes:,.0f} MB"


def measure(*command: object) -> Usage:
    process = subprocess.Popen([*map(str, command)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def fill_run(sweep_file: Path, folder: Path, agents: int) -> None:
    """Give each agent a level of its own, and each episode a little luck."""
    entries = "".join(f'[agents.agent-{n}]\nstrategy = "baseline"\n' for n in range(agents))
    sweep_file.write_text(f"{entries}[arena]\nseeds = {list(range(SEEDS))}\nreference = false\n")
    sweep = Sweep.load(sweep_file)
    luck = random.Random(0)
    score_episodes(
        sweep, folder, lambda trial: random.Random(trial.agent).uniform(0.5, 1.5) * luck.uniform(0.98, 1.02)
    )


def many_agents(scratch: Path, agents: int) -> bool:
    """`run` finds nothing left to play, so it only writes the summary and the tables."""
    sweep_file, folder = scratch / "sweep.toml", scratch / "run"
    fill_run(sweep_file, folder, agents)
    usages = {
        "run": measure(*COMMAND, "run", sweep_file, "--out", folder),
        "report": measure(*COMMAND, "report", folder, "--out", scratch / "report.html"),
    }
    for command, usage in usages.items():
        print(f"{command}, {agents:,} agents of {SEEDS} seeds: {usage} (at most {MOST_MEGABYTES:,} MB)")
    return all(usage.peak_megabytes < MOST_MEGABYTES for usage in usages.values())


def write_panel(path: Path, rows: int) -> None:
    """Like the paper's panel, it has six agents, and chances in whole percents."""
    luck, shape = np.random.default_rng(0), (rows // PANEL_AGENTS, PANEL_AGENTS)
    p = luck.beta(8, 2, shape).round(2)
    passed = luck.random(shape) < 0.9 * p
    stated, cost = luck.lognormal(-2, 1, (2, *shape)).round(6)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["task", "agent", "p", "stated_usd", "outcome", "cost_usd"])
        for cell in np.ndindex(shape):
            names = f"task-{cell[0]}", f"agent-{cell[1]}"
            writer.writerow([*names, p[cell], stated[cell], passed[cell], cost[cell]])


def many_rows(scratch: Path, rows: int, old_command: Path) -> bool:
    write_panel(panel := scratch / "panel.csv", rows)
    new = measure(*COMMAND, "market", "analyze", panel)
    print(f"market analyze, {rows:,} rows: {new}", flush=True)
    old = measure(old_command, "market", "analyze", panel)
    share = new.cpu_seconds / old.cpu_seconds
    print(f"release 0.1.0: {old}\nratio of CPU: {share:.2f} (at most {MOST_SHARE_OF_CPU:.2f})")
    return share <= MOST_SHARE_OF_CPU


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    studies = parser.add_subparsers(dest="study", required=True)
    studies.add_parser("agents").add_argument("--size", type=int, default=1000)
    rows = studies.add_parser("rows")
    rows.add_argument("old_command", type=Path, metavar="OLD_MARKETHALL")
    rows.add_argument("--size", type=int, default=558_000)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if given.study == "agents":
            met = many_agents(Path(scratch), given.size)
        else:
            met = many_rows(Path(scratch), given.size, given.old_command)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
