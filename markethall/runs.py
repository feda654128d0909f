"""Run a sweep as every command does: with progress on stderr, and a report at the end."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from markethall.cluster.launch import RunOptions, RunResult, run_sweep
from markethall.cluster.merge.folders import MergeResult, merge_runs
from markethall.cluster.sweep.file import Sweep
from markethall.dashboards.terminal.output import say
from markethall.dashboards.terminal.progress import Progress


def run_with_progress(
    sweep: Sweep, out: Path | None, address: str | None = None, *, name_report: bool = True, **options: Any
) -> RunResult:
    """Run a sweep. With no `out`, the run folder is temporary and only the result is left.

    A caller that prints the report's path itself turns `name_report` off.
    """
    with tempfile.TemporaryDirectory() as scratch, Progress() as progress:
        folder = out or Path(scratch)
        result = run_sweep(sweep, folder, RunOptions(address=address, **options), progress)
    if out:
        _report(out, name_report=name_report)
    return result


def merge_with_report(
    folders: Sequence[Path], out: Path, *, rename: bool, sweep_file: Path | None
) -> MergeResult:
    """Merge runs, and write the merged run's report."""
    result = merge_runs(folders, out, rename=rename, sweep_file=sweep_file)
    _report(out, name_report=False)
    return result


def _report(folder: Path, *, name_report: bool) -> None:
    """The results are stored by now, so a fault in drawing them is told, and changes no exit code."""
    try:
        from markethall.dashboards.report import write_report

        path = write_report(folder)
        if name_report:
            say(f"Report: {path}")
    except Exception as error:
        say(
            f"warning: the results are stored, but the report could not be written ({type(error).__name__}: "
            f"{error}), so any report.html there is out of date; `markethall report {folder}` tries again"
        )
