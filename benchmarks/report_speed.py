"""The report on 10,000 trials, and the viewer on a 2,000-call transcript: python benchmarks/report_speed.py

The stores are filled directly: the episodes' details are those of one real episode, scaled at random.
Times are CPU seconds, of the whole command for the report, and of one request for the viewer.
"""

import csv
import random
import resource
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from markethall.cluster.sweep.file import Sweep
from markethall.results.store.writer import Store
from support.browser import fetch, viewing
from support.command import markethall
from support.panels import experiment
from support.stored import converse, planned, score_episodes

AGENTS, TRIALS, CALLS = 15, 10_000, 2000
REPORT_SECONDS, REPORT_MEGABYTES, PAGE_SECONDS = 15, 15, 0.5
OUTPUT = "a line of a file that the agent has read, of about the usual length\n" * 60


def arena_run(folder: Path) -> None:
    """It never ended, so the report must also work out every statistic."""
    agents = {f"agent-{n}": {"strategy": "baseline", "tags": ["ab"[n % 2]]} for n in range(AGENTS)}
    arena = {"seeds": list(range(67)), "repeats": 10, "reference": False}
    sweep = Sweep.from_data({"agents": agents, "arena": arena}, folder.parent)
    luck = random.Random(0)
    score_episodes(sweep, folder, lambda trial: luck.uniform(0.5, 1.5))


def market_panel(path: Path) -> None:
    rows = experiment(0, tasks=TRIALS // (2 * AGENTS) + 1, agents=AGENTS, cards={"none": 1, "history": 0})
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(asdict(rows[0])))
        writer.writeheader()
        writer.writerows(map(asdict, rows))


def report_fits(what: str, source: Path) -> bool:
    page = source.with_suffix(".html")
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    markethall("report", source, "--out", page)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    megabytes = page.stat().st_size / 1e6
    print(
        f"report, {what}: {seconds:.1f} s, {megabytes:.1f} MB "
        f"(targets: {REPORT_SECONDS} s, {REPORT_MEGABYTES} MB)"
    )
    return seconds < REPORT_SECONDS and megabytes < REPORT_MEGABYTES


def viewer_is_quick(folder: Path) -> bool:
    with Store(folder) as store:
        trial = planned(store, "agent-0", "long")
        converse(store, trial, CALLS, output=OUTPUT)
        store.commit()
    base = f"/trials/{trial.id}"
    pages = {
        "health": "/",
        "trials by cost": "/trials?sort=-cost",
        "transcript, first opened": f"{base}/transcript",
        "transcript, last page": f"{base}/transcript?page=last",
        "transcript, searched": f"{base}/transcript?q=file-1234",
        "tool calls": f"{base}/tools",
        "cost per call": f"{base}/calls",
    }
    quick = True
    with viewing(folder) as url:
        for what, path in pages.items():
            start = time.process_time()
            response = fetch(url, path)
            seconds = time.process_time() - start
            print(
                f"viewer, {what}: {seconds:.2f} s, {len(response.text) / 1e3:.0f} kB "
                f"(target: {PAGE_SECONDS} s)"
            )
            quick &= response.status == 200 and seconds < PAGE_SECONDS
    return quick


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        run, panel = Path(scratch) / "run", Path(scratch) / "panel.csv"
        arena_run(run)
        market_panel(panel)
        met = [
            report_fits("10,050 episodes", run),
            report_fits("10,020 forecasts", panel),
            viewer_is_quick(run),
        ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
