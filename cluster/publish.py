"""Turn a run's stored records into its summaries and its Parquet files."""

from collections.abc import Mapping
from pathlib import Path

from markethall.cluster.sweep.file import Sweep
from markethall.cluster.sweep.plan import Plan
from markethall.results.errors import InputError
from markethall.results.store.run import Run
from markethall.results.store.writer import Store
from markethall.results.summary import Summary, summary_to_json
from markethall.results.text import strict_json
from markethall.workloads.protocol import Workload


def summarise(run: Run, workloads: Mapping[str, Workload]) -> dict[str, Summary]:
    """Return each workload's summary of its stored trials, by section."""
    return {name: workload.summarise(run.trials(name)) for name, workload in workloads.items()}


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


def publish(store: Store, summaries: Mapping[str, Summary]) -> None:
    """Write the Parquet files and then store the summaries, so that the store names only whole files."""
    from markethall.results.parquet import arrow_tables, write_parquet

    store.commit()
    with Run(store.folder) as run:
        for name, table in arrow_tables(run, summaries.values()).items():
            write_parquet(table, store.folder / f"{name}.parquet")
    datasets = [name for summary in summaries.values() for name in summary.datasets]
    for outdated in set(store.facts.published) - set(datasets):
        (store.folder / f"{Path(outdated).name}.parquet").unlink(missing_ok=True)
    store.facts.published = datasets
    store.facts.summaries = strict_json({name: summary_to_json(one) for name, one in summaries.items()})
    store.commit()
