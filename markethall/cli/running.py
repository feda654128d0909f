"""Run a sweep as every command does: with progress on stderr, and a report at the end."""

import tempfile
from pathlib import Path
from typing import Any

from markethall.cli.progress import Progress
from markethall.cluster.launch import RunOptions, RunResult, run_sweep
from markethall.cluster.sweep import Sweep


def run_with_progress(
    sweep: Sweep, out: Path | None, address: str | None = None, **options: Any
) -> RunResult:
    """With no `out`, the run folder is temporary and only the result is left."""
    with tempfile.TemporaryDirectory() as scratch, Progress() as progress:
        folder = out or Path(scratch)
        return run_sweep(sweep, folder, RunOptions(address=address, **options), progress)
