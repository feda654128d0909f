"""Start, watch and read runs of the counting workload, as a user does."""

import json
import os
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow.parquet as pq

from markethall.results.store.run import Run
from support.command import COMMAND, markethall
from support.counting import TESTS_ON_PATH

NO_PREFLIGHT = "[cluster]\npreflight = false\n"


def write_sweep(folder, *parts):
    path = folder / "sweep.toml"
    path.write_text("\n".join(parts))
    return path


def run(folder, *arguments, expect=0, env=None):
    """Run the folder's sweep into its `out`, and return the JSON that it prints."""
    arguments = ["run", folder / "sweep.toml", "--out", folder / "out", "--json", *arguments]
    done = markethall(*arguments, expect=expect, env=TESTS_ON_PATH | (env or {}))
    return json.loads(done.stdout) | {"stderr": done.stderr}


@contextmanager
def running(folder, *arguments):
    command = [*COMMAND, "run", folder / "sweep.toml", "--out", folder / "out", *arguments]
    with (folder / "printed").open("ab") as log:
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=log,
            stderr=log,
            env=os.environ | TESTS_ON_PATH,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def descendants(pid):
    """A process and all that it has started."""
    found = [pid]
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            found += [one for child in children.read_text().split() for one in descendants(int(child))]
    return found


def command_line(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_text(errors="replace")
    return ""


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.05)
    return found


def status(folder):
    if not Run.exists(folder / "out"):
        return None
    with Run(folder / "out") as opened:
        return opened.status()


def rows(folder, name):
    return pq.read_table(folder / "out" / f"{name}.parquet").to_pylist()


def events(folder, name):
    lines = (folder / "out" / "events.jsonl").read_text().splitlines(keepends=True)
    return [event for line in lines if line.endswith("\n") and (event := json.loads(line))["event"] == name]
