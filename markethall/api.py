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
    """Run what is left of a sweep, and wait until it ends. It works in a notebook too.

    Args:
        sweep: A sweep file, or the data that the file would hold.
        out: The run folder. If it holds a run, that run is resumed and nothing is bought twice.
        address: HOST:PORT of an existing Ray cluster. By default Ray is started on this machine.
        limit: Start no more than this many trials.

    Raises:
        InputError: The sweep, a key or the folder is wrong. Nothing has been spent.
        InfrastructureError: Ray or the disk failed. A trial that fails raises nothing: see
            `RunResult.complete`.

    Example:
        >>> sweep = {"agents": {"idle": {"strategy": "idle"}}, "arena": {"seeds": 2}}
        >>> markethall.run_sweep(sweep, "runs/first").complete
        True
    """
    from markethall.cluster.sweep.file import Sweep
    from markethall.results.errors import InputError
    from markethall.runs import run_with_progress

    if limit is not None and limit < 1:
        raise InputError(f"limit must be 1 or more, not {limit}")
    parsed = Sweep.from_data(sweep, Path.cwd()) if isinstance(sweep, Mapping) else Sweep.load(Path(sweep))
    return run_with_progress(parsed, Path(out), address, limit=limit)


def load_run(folder: AnyPath) -> "dict[str, pa.Table]":
    """Read a run's tables by name, such as `trials`, `calls` and `auctions`.

    Args:
        folder: The run folder. The run may still be live.

    Raises:
        InputError: The folder holds no run, or one that a newer release wrote.

    Example:
        >>> markethall.load_run("runs/first")["trials"]["score"].to_pylist()
        [74000.0, 74000.0]
    """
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
    """Score a panel's forecasts and run its auctions. `.data` is what `market analyze --json` prints.

    A panel has one row for each task and model, with the model's forecast and the outcome of its attempt.

    Args:
        source: A run folder, a panel file, or a panel as an Arrow table, a data frame or a list of dicts.
        prices: A file of the models' prices, for a panel that gives tokens and no dollars.
        penalty: The dollars that a failed attempt forfeits.
        max_reserve: The reserve price is drawn between zero and this many dollars.

    Raises:
        InputError: The panel cannot be read. The message names the row and the column.

    Example:
        >>> rows = [{"task": "a", "model": "m", "p": 0.5, "outcome": 1}]
        >>> markethall.analyze_panel(rows).data["pooled"]["brier"]
        0.25
    """
    from markethall.results.reader.records import Unsaved
    from markethall.workloads.market.panel.rows import load_panel
    from markethall.workloads.market.panel.source import load_source
    from markethall.workloads.market.scoring.analyze import analyze

    if isinstance(source, str | PathLike):
        return analyze(load_source(source, prices), penalty, max_reserve)
    return analyze(load_panel(Unsaved.of(source), prices), penalty, max_reserve)
