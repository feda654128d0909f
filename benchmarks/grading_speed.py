"""Grade the same gold patches with markethall and with swebench's own harness, and compare wall times.

    python benchmarks/grading_speed.py TASKS.jsonl [--id INSTANCE_ID ...] [--workers 2]

The tasks' images must be on this machine already, so that neither side spends time on a pull.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Sequence
from pathlib import Path

from markethall.results.errors import InputError
from markethall.sandbox import SandboxSettings
from markethall.sandbox.require import require_engine
from markethall.workloads.market.swe.loading import load_tasks
from markethall.workloads.market.swe.workloads import CheckSettings

TARGET = 0.5
"""Of the official harness's wall time."""
PATIENCE_SECONDS = 4 * 3600


def timed(arguments: Sequence[object], folder: str) -> tuple[float, str]:
    began = time.monotonic()
    done = subprocess.run(
        [sys.executable, "-m", *map(str, arguments)],
        cwd=folder,
        env=os.environ | {"HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
        timeout=PATIENCE_SECONDS,
    )
    if done.returncode:
        sys.exit(f"{arguments[0]} failed:\n{done.stderr[-2000:]}")
    return time.monotonic() - began, done.stdout


def ours(tasks: Path, ids: Sequence[str], workers: int, folder: str) -> tuple[float, set[str]]:
    command = ["markethall", "market", "grade", "gold", "--tasks", tasks, "--workers", workers]
    seconds, printed = timed([*command, "--no-pull", "--json", *(f"--id={name}" for name in ids)], folder)
    return seconds, {row["instance_id"] for row in json.loads(printed)["results"] if row["resolved"]}


def official(tasks: Path, ids: Sequence[str], workers: int, folder: str) -> tuple[float, set[str]]:
    run = uuid.uuid4().hex[:8]
    command = ["swebench.harness.run_evaluation", "--dataset_name", tasks, "--predictions_path", "gold"]
    seconds, _ = timed([*command, "--max_workers", workers, "--run_id", run, "--instance_ids", *ids], folder)
    return seconds, set(json.loads(Path(folder, f"gold.{run}.json").read_text())["resolved_ids"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("--id", action="append", default=[], dest="ids")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    path = options.tasks.resolve()
    try:
        tasks = CheckSettings(tasks=str(path), ids=options.ids).select(load_tasks(str(path), Path()), "--ids")
        require_engine(SandboxSettings(pull=False), {task.image for task in tasks if task.image})
    except InputError as error:
        parser.error(str(error))
    ids = [task.instance_id for task in tasks]
    with tempfile.TemporaryDirectory() as folder:
        our_seconds, our_verdicts = ours(path, ids, options.workers, folder)
        their_seconds, their_verdicts = official(path, ids, options.workers, folder)
    ratio = our_seconds / their_seconds
    print(f"{len(ids)} task(s), {options.workers} at a time, start-up included")
    print(f"markethall: {our_seconds:.1f} s, {len(our_verdicts)} resolved")
    print(f"swebench's harness: {their_seconds:.1f} s, {len(their_verdicts)} resolved")
    print(f"ratio: {ratio:.2f} (target: at most {TARGET})")
    print(f"verdicts that differ: {', '.join(sorted(our_verdicts ^ their_verdicts)) or 'none'}")
    return 0 if ratio <= TARGET and our_verdicts == their_verdicts else 1


if __name__ == "__main__":
    sys.exit(main())
