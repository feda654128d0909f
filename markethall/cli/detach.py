"""Leave a run going after its terminal has closed."""

import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from markethall.results.errors import InputError
from markethall.results.health import read_health
from markethall.results.store.run import Run

LOG_NAME = "run.log"
_START_SECONDS = 300.0


def detach(arguments: Sequence[str], out: Path) -> tuple[int, int | None, str]:
    """Run markethall in a session of its own, and wait until it is under way or has ended.

    Returns its process id, its exit code if it has ended, and what it has printed.
    """
    began = time.time()
    try:
        out.mkdir(parents=True, exist_ok=True)
        log = (out / LOG_NAME).open("ab")
    except OSError as error:
        raise InputError(f"cannot use {out} as a run folder: {error.strerror}") from None
    with log:
        offset = log.tell()
        command = [sys.executable, "-P", "-m", "markethall", *arguments]
        child = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
    while child.poll() is None and not _under_way(out, child.pid) and time.time() < began + _START_SECONDS:
        time.sleep(0.2)
    return child.pid, child.returncode, (out / LOG_NAME).read_bytes()[offset:].decode(errors="replace")


def _under_way(out: Path, pid: int) -> bool:
    if not Run.exists(out):
        return False
    with Run(out) as run:
        health = read_health(run.facts.health)
    return health is not None and health.pid == pid
