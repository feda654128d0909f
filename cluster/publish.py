"""Turn a run's stored records into its summaries and its Parquet files."""

import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from markethall.cluster.sweep.file import Sweep
from markethall.cluster.sweep.plan import Plan
from markethall.results.errors import InputError
from markethall.results.store.run import Run
from markethall.results.store.writer import Store
from markethall.results.summary import Caution, Summary, summary_to_json
from markethall.results.text import strict_json
from markethall.workloads.protocol import Workload

if TYPE_CHECKING:
    import pyarrow as pa


def summarise(run: Run, workloads: Mapping[str, Workload]) -> dict[str, Summary]:
    """Return each workload's summary of its stored trials, by section. One that fails spoils no other."""
    summaries = {}
    for name, workload in workloads.items():
        try:
            summaries[name] = workload.summarise(run.trials(name))
        except Exception as error:
            summaries[name] = _failed_summary(name, error)
    return summaries


def has_failed(summary: Summary) -> bool:
    """Whether this stands in for a summary that could not be made."""
    return "summary_error" in summary.data


def _failed_summary(section: str, error: Exception) -> Summary:
    cause = f"{type(error).__name__}: {error}"
    text = (
        f"[{section}] could not be summarised ({cause}). Its scores and bills are whole, in trials.parquet."
    )
    trace = "".join(traceback.format_exception(error))
    return Summary(
        data={"summary_error": cause, "trace": trace}, warnings=[Caution(text, label="no summary")]
    )


def is_published(run: Run) -> bool:
    """Whether nothing has been run since its summaries and Parquet files were written."""
    return bool(run.facts.ended) and run.facts.summaries is not None


def current_summaries(run: Run) -> dict[str, Summary]:
    """Return what the records say now, on a live or crashed run too.

    An ended run answers from the summaries that it stored, and so needs none of its sweep's files.
    """
    if is_published(run):
        return run.summaries()
    try:
        return rebuild_summaries(run)
    except InputError as error:
        return {"run": Summary(notes=[f"No results can be shown until the run is resumed: {error}"])}


def rebuild_summaries(run: Run) -> dict[str, Summary]:
    """Compute the summaries and their datasets anew. Raises InputError if a file of the sweep is gone."""
    if not run.sweep:
        return {}
    sweep = Sweep.from_data(run.sweep, run.folder / run.facts.sweep_folder)
    workloads = sweep.workloads(run.folder, remote=True, dry_run=True)
    Plan(workloads, run.records()).begin()
    return summarise(run, workloads)


def publish(store: Store, make_summaries: Callable[[Run], dict[str, Summary]]) -> dict[str, Summary]:
    """Write the Parquet files, and store and return the summaries.

    The run's own tables are written before any workload's code runs, so that no fault there can cost them.
    The summaries are stored last, so that the store names only whole files.
    """
    from markethall.results.parquet import arrow_tables, dataset_tables

    store.facts.summaries = None
    store.commit()
    with Run(store.folder) as run:
        own_tables = _write(arrow_tables(run), store.folder)
        summaries = make_summaries(run)
        datasets: list[str] = []
        for name, summary in summaries.items():
            try:
                tables = dataset_tables(run, summary, taken=[*own_tables, *datasets])
            except Exception as error:
                summaries[name] = _failed_summary(name, error)
            else:
                datasets += _write(tables, store.folder)
    for outdated in set(store.facts.published) - set(datasets):
        (store.folder / f"{Path(outdated).name}.parquet").unlink(missing_ok=True)
    store.facts.published = datasets
    if not any(map(has_failed, summaries.values())):  # Otherwise the next reader tries again.
        store.facts.summaries = strict_json({name: summary_to_json(one) for name, one in summaries.items()})
    store.commit()
    return summaries


def _write(tables: Mapping[str, "pa.Table"], folder: Path) -> list[str]:
    from markethall.results.parquet import write_parquet

    for name, table in tables.items():
        write_parquet(table, folder / f"{name}.parquet")
    return list(tables)
