"""Time and memory of planning, running, resuming and `status`, at 10,000 and 100,000 trials.

python benchmarks/scale.py [--sizes 10000 100000]

The trials are scripted and do nothing, so the figures are the cluster's own.
Memory is the coordinator's peak.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from support.command import COMMAND
from support.counting import TESTS_ON_PATH, section

AGENTS = 10


def measure(*arguments: object) -> tuple[float, float]:
    """Seconds on the clock, and peak megabytes."""
    began = time.monotonic()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([*COMMAND, *map(str, arguments)], env=os.environ | TESTS_ON_PATH, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"markethall {arguments[0]} failed")
    return time.monotonic() - began, usage.ru_maxrss / 1024


def steps(size: int, folder: Path) -> dict[str, tuple[float, float]]:
    agents = "".join(f'[agents.script-{i}]\nstrategy = "any"\n' for i in range(AGENTS))
    sweep, out = folder / "sweep.toml", folder / "out"
    sweep.write_text(agents + section(tasks=size // AGENTS, turns=1))
    run = ("run", sweep, "--out", out)
    figures = {"plan": measure(*run, "--dry-run"), "run": measure(*run), "status": measure("status", out)}
    sweep.write_text(agents + section(tasks=size // AGENTS + 1, turns=1))
    return figures | {"resume": measure(*run)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=2, default=[10_000, 100_000])
    small, large = parser.parse_args().sizes
    figures = []
    for size in (small, large):
        with tempfile.TemporaryDirectory() as folder:
            figures.append(steps(size, Path(folder)))
    print(f"{'':8}{small:>20,}{large:>20,}   ratio, for {large / small:g} times the trials")
    for step in figures[0]:
        (t1, m1), (t2, m2) = figures[0][step], figures[1][step]
        ratios = f"{t2 / t1:.1f} in time, {m2 / m1:.1f} in memory"
        print(f"{step:8}{t1:9.1f} s{m1:6.0f} MB{t2:9.1f} s{m2:6.0f} MB   {ratios}")


if __name__ == "__main__":
    main()
