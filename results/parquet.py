"""A run as Arrow tables, and those as files that any data tool reads."""

import csv
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

import pyarrow as pa
import pyarrow.parquet as pq

from markethall.results.files import replacing
from markethall.results.records import CallRecord, TrialRecord, Usage
from markethall.results.store.database import to_json
from markethall.results.store.migrations import FORMAT_VERSION
from markethall.results.store.run import Run
from markethall.results.summary import Summary
from markethall.results.text import spreadsheet_text, strict_json
from markethall.results.variants import agent_columns

_COUNTS = [(field.name, pa.int64()) for field in fields(Usage)]

TRIALS = pa.schema(
    [
        *((name, pa.string()) for name in ("trial_id", "workload", "kind", "agent", "task")),
        ("repeat", pa.int64()),
        ("status", pa.string()),
        ("stop_reason", pa.string()),
        ("score", pa.float64()),
        *_COUNTS,
        ("cost_usd", pa.float64()),
        ("scored_cost_usd", pa.float64()),
        ("calls", pa.int64()),
        ("leases", pa.int64()),
        ("scripted", pa.bool_()),
        *((name, pa.string()) for name in ("error", "spec", "details")),
    ]
)

_ARROW_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64()}


def _arrow_type(annotation: Any) -> pa.DataType:
    """The type of the column for a record's field. Whatever is not a number or a boolean is text."""
    kinds = (annotation, *get_args(annotation))
    return next((_ARROW_TYPES[kind] for kind in kinds if kind in _ARROW_TYPES), pa.string())


CALLS = pa.schema((field.name, _arrow_type(field.type)) for field in fields(CallRecord))


def arrow_tables(run: Run, summaries: Iterable[Summary] = ()) -> dict[str, pa.Table]:
    """A run's own tables and its summaries' datasets, by name.

    Every row of `calls` belongs to a row of `trials`, `auxiliary` or `superseded`.
    """
    scripted = {name: not agent.get("model") for name, agent in run.agents.items()}
    planned, earlier = run.trials(), run.superseded()
    tables = {
        "trials": _trials([record for record in planned if not record.auxiliary], scripted),
        "auxiliary": _trials([record for record in planned + earlier if record.auxiliary], scripted),
        "superseded": _trials([record for record in earlier if not record.auxiliary], scripted),
        "calls": _calls(run.calls()),
    }
    described = agent_columns(run.agents)
    # A superseded trial's agent may since have been given other settings, so it is not described.
    tables["superseded"] = _with_columns(tables["superseded"], {column: {} for column in described})
    for name in ("trials", "auxiliary"):
        tables[name] = _with_columns(tables[name], described)
    for summary in summaries:
        tables |= dataset_tables(run, summary, taken=tables)
    return tables


def dataset_tables(run: Run, summary: Summary, *, taken: Container[str]) -> dict[str, pa.Table]:
    """One summary's datasets, by name. None of them may have a name that is `taken`."""
    tables = {}
    for name, rows in summary.datasets.items():
        if name in taken or not name.isidentifier():
            raise ValueError(f"a dataset needs a plain name of its own, not {name!r}")
        columns = dict.fromkeys(column for row in rows for column in row)
        tables[name] = pa.table({column: [row.get(column) for row in rows] for column in columns})
        if "agent" in columns:
            tables[name] = _with_columns(tables[name], agent_columns(run.agents))
    return tables


def _with_columns(table: pa.Table, described: Mapping[str, Mapping[str, str | None]]) -> pa.Table:
    """Add the columns that describe each row's agent, unless the table has its own of that name."""
    agents = table["agent"].to_pylist()
    for column, values in described.items():
        if column not in table.column_names:
            table = table.append_column(column, pa.array(map(values.get, agents), pa.string()))
    return table


def _trials(records: Sequence[TrialRecord], scripted: Mapping[str, bool]) -> pa.Table:
    def column(name: str) -> list[Any]:
        if name in ("spec", "details"):
            return [to_json(strict_json(getattr(record, name))) for record in records]
        if name == "scripted":
            return [scripted.get(record.agent) for record in records]
        if name in dict(_COUNTS):
            return [getattr(record.usage, name) for record in records]
        return [getattr(record, name) for record in records]

    return pa.table({name: column(name) for name in TRIALS.names}, TRIALS)


def _calls(calls: Sequence[CallRecord]) -> pa.Table:
    columns = {name: [getattr(call, name) for call in calls] for name in CALLS.names}
    return pa.table(columns | {"accepted": [bool(call.accepted) for call in calls]}, CALLS)


def write_parquet(table: pa.Table, path: Path) -> None:
    """Write a table as Parquet, marked with the run format that its columns belong to."""
    with replacing(path) as draft:
        pq.write_table(table.replace_schema_metadata({"markethall.format": str(FORMAT_VERSION)}), draft)


def write_csv(table: pa.Table, path: Path) -> None:
    """Write a table as CSV. Nested values become JSON, and no text can act as a spreadsheet formula."""
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, table.column_names))
        for batch in table.to_batches(max_chunksize=10_000):
            writer.writerows(map(_cell, row.values()) for row in batch.to_pylist())


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return to_json(value)
    return spreadsheet_text(value) if isinstance(value, str) else value
