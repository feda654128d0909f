"""The functions behind `import markethall`."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa

    from markethall.cluster.launch import RunResult
    from markethall.results.summary import Summary

AnyPath = str | PathLike[str]


def run_sweep(
    sweep: AnyPath | Mapping[str, Any], out: AnyPath, *, address: str | None = None, limit: int | None = None
) -> "RunResult":
    """Run what is left of a sweep, given as a file or as the data that the file would hold.

    It blocks until the run ends, and needs no event loop of its own, so it works in a notebook.
    Raises InputError before anything is spent. Failed trials raise nothing: see `RunResult.complete`.
    """
    from markethall.cluster.sweep.file import Sweep
    from markethall.results.errors import InputError
    from markethall.runs import run_with_progress

    if limit is not None and limit < 1:
        raise InputError(f"limit must be 1 or more, not {limit}")
    parsed = Sweep.from_data(sweep, Path.cwd()) if isinstance(sweep, Mapping) else Sweep.load(Path(sweep))
    return run_with_progress(parsed, Path(out), address, limit=limit)


def load_run(folder: AnyPath) -> "dict[str, pa.Table]":
    """A run's tables by name, such as `trials`, `calls` and `auctions`. The run may be live."""
    from markethall.exports import run_tables
    from markethall.results.store.run import Run

    with Run(Path(folder)) as run:
        return run_tables(run)


def analyze_panel(
    source: "AnyPath | pa.Table | Sequence[Mapping[str, Any]]",
    *,
    prices: AnyPath | None = None,
    penalty: float = 2.0,
    max_reserve: float = 1.0,
) -> "Summary":
    """Calibration and auction figures. `.data` is `market analyze --json`.

    The source is a run folder, a panel file, or a panel as an Arrow table, a data frame or a list of dicts.
    """
    from markethall.results.reader.records import Unsaved
    from markethall.workloads.market.panel.rows import load_panel
    from markethall.workloads.market.panel.source import load_source
    from markethall.workloads.market.scoring.analyze import analyze

    if isinstance(source, str | PathLike):
        return analyze(load_source(source, prices), penalty, max_reserve)
    return analyze(load_panel(Unsaved.of(source), prices), penalty, max_reserve)
