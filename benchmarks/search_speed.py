"""Episodes per second of the search, against a bare process pool that plays the very same episodes.

python benchmarks/search_speed.py [--strategy expert] [--candidates 15] [--rounds 3] [--sampler tpe]

Run it on a quiet machine. The search is timed from when Ray is up until its last episode ends,
which includes the start of its workers, as the pool's time does. The whole command is shown too.
The two take turns over several searches, so that a drift in the machine's speed falls on both.
"""

import argparse
import json
import multiprocessing
import os
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from markethall.cluster.launch import run_sweep
from markethall.cluster.sweep.file import Sweep
from markethall.results.store.run import Run
from markethall.workloads.arena.play.autopilot import play
from markethall.workloads.arena.play.episode import load_scenario
from markethall.workloads.arena.strategies.registry import StrategySpec, choose

TARGET = 0.85


def net_worth(job: tuple[StrategySpec, int, int]) -> float:
    choice, seed, days = job
    return play(choice, seed, load_scenario(days=days)).net_worth_cents / 100


def working_seconds(folder: Path) -> float:
    events = [json.loads(line) for line in (folder / "events.jsonl").read_text().splitlines()]
    times = {event["event"]: datetime.fromisoformat(event["time"]) for event in events}
    return (times["run_ended"] - times["run_started"]).total_seconds()


class Race(NamedTuple):
    """The seconds that the pool, the search at work and the whole command took over the same episodes."""

    episodes: int
    bare: float
    working: float
    whole: float


def race(settings: dict[str, Any], cores: int) -> Race:
    with tempfile.TemporaryDirectory() as scratch:
        sweep = Sweep.from_data({"tune": settings, "cluster": {"workers_per_node": cores}}, Path.cwd())
        start = time.perf_counter()
        history = run_sweep(sweep, Path(scratch)).summaries["tune"].data["history"]
        whole, working = time.perf_counter() - start, working_seconds(Path(scratch))
        with Run(scratch) as run:
            played = [record for record in run.trials() if record.score is not None]

    tried = [choose(settings["strategy"], row["params"]) for row in history if row["state"] != "failed"]
    choices = {choice.digest: choice for choice in tried}
    played = [record for record in played if record.spec["strategy"] in choices]
    jobs = [(choices[record.spec["strategy"]], record.spec["seed"], settings["days"]) for record in played]
    start = time.perf_counter()
    with multiprocessing.get_context("spawn").Pool(cores) as pool:
        scores = pool.map(net_worth, jobs, chunksize=1)
    bare = time.perf_counter() - start
    if scores != [record.score for record in played]:
        sys.exit("the pool and the search disagree on a score")

    return Race(len(jobs), bare, working, whole)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--strategy", default="expert")
    parser.add_argument("--sampler", default="tpe")
    for name, default in {"rounds": 3, "candidates": 15, "seeds": 12, "days": 30}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--cores", type=int, default=len(os.sched_getaffinity(0)))
    settings = vars(parser.parse_args())
    cores, rounds = settings.pop("cores"), settings.pop("rounds")
    settings |= {"validation_seeds": settings["seeds"], "test_seeds": settings["seeds"]}

    races = [race(settings | {"sampler_seed": seed}, cores) for seed in range(rounds)]
    episodes, bare, working, whole = map(sum, zip(*races, strict=True))
    print(f"{episodes} episodes on {cores} cores; bare pool: {episodes / bare:.2f} a second")
    print(f"search: {episodes / working:.2f} a second, {bare / working:.0%} of it (target: {TARGET:.0%})")
    print(f"by round: {', '.join(f'{one.bare / one.working:.0%}' for one in races)}")
    print(f"with Ray's start and stop and the summary: {episodes / whole:.2f} a second, {bare / whole:.0%}")
    return 0 if bare / working >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
