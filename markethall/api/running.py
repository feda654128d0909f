"""Plan, run and merge sweeps."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from markethall.api import AnyPath
from markethall.functions import import_path
from markethall.results.errors import InputError

if TYPE_CHECKING:
    from markethall.cluster.launch import RunResult
    from markethall.cluster.merge.folders import MergeResult
    from markethall.cluster.sweep.file import Sweep
    from markethall.results.summary import Summary


def plan_sweep(sweep: AnyPath | Mapping[str, Any], out: AnyPath, *, online: bool = False) -> "Summary":
    """Say what `run_sweep` would run, what it would cost, and what it would set aside. Nothing is written.

    Args:
        sweep: A sweep file, or the data that the file would hold.
        out: The run folder, which need not exist.
        online: Let tasks be fetched and missing images be looked up.

    Example:
        >>> markethall.plan_sweep("sweep.toml", "runs/first").data["estimated_usd"]
    """
    from markethall.cluster import launch

    return launch.plan_sweep(_parsed(sweep), Path(out), online=online)


def run_sweep(
    sweep: AnyPath | Mapping[str, Any],
    out: AnyPath,
    *,
    address: str | None = None,
    limit: int | None = None,
    regrade: bool = False,
) -> "RunResult":
    """Run what is left of a sweep, and wait until it ends. It works in a notebook too.

    Args:
        sweep: A sweep file, or the data that the file would hold. There, a card may be a function.
        out: The run folder. If it holds a run, that run is resumed and nothing is bought twice.
        address: HOST:PORT of an existing Ray cluster. By default Ray is started on this machine.
        limit: Start no more than this many trials.
        regrade: Grade stored work again. No model is called.

    Raises:
        InputError: The sweep, a key or the folder is wrong. Nothing has been spent.
        InfrastructureError: Ray or the disk failed. A trial that fails raises nothing: see
            `RunResult.complete`.

    Example:
        >>> sweep = {"agents": {"idle": {"strategy": "idle"}}, "arena": {"seeds": "1-2"}}
        >>> markethall.run_sweep(sweep, "runs/first").complete
        True
    """
    from markethall.notebook import ShownRun
    from markethall.runs import run_with_progress

    if limit is not None and limit < 1:
        raise InputError(f"limit must be 1 or more, not {limit}")
    result = run_with_progress(_parsed(sweep), Path(out), address, limit=limit, regrade=regrade)
    return ShownRun(**vars(result))


def merge_runs(
    folders: Sequence[AnyPath], out: AnyPath, *, rename: bool = False, sweep: AnyPath | None = None
) -> "MergeResult":
    """Join run folders into a new one that has one ranking. No model is called.

    Args:
        folders: The runs. Where two have scored the same trial, the earlier one's result counts.
        out: The new folder.
        rename: Keep different agents that share a name, as NAME and NAME@FOLDER.
        sweep: The merged run's sweep file. By default it is made from the sources' sweeps.

    Raises:
        InputError: Names clash, or the runs were not made under the same conditions.
    """
    from markethall.notebook import ShownMerge
    from markethall.runs import merge_with_report

    if isinstance(folders, str | os.PathLike):
        raise InputError('give the folders as a list, as in merge_runs(["a", "b"], "both")')
    sweep_file = None if sweep is None else Path(sweep)
    merged = merge_with_report([*map(Path, folders)], Path(out), rename=rename, sweep_file=sweep_file)
    return ShownMerge(**vars(merged))


def _parsed(sweep: AnyPath | Mapping[str, Any]) -> "Sweep":
    from markethall.cluster.sweep.file import Sweep

    if isinstance(sweep, Mapping):
        return Sweep.from_data(_as_data(sweep), Path.cwd())
    return Sweep.load(Path(sweep))


def _as_data(value: Any) -> Any:
    """Write Python's ranges, paths and functions as a sweep file would, since the run folder stores them."""
    if isinstance(value, Mapping):
        return {key: _as_data(item) for key, item in value.items()}
    if isinstance(value, range) and value.step == 1 and value:
        return f"{value[0]}-{value[-1]}"
    if isinstance(value, list | tuple | range):
        return [_as_data(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return import_path(value) if callable(value) else value
