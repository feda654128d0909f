"""Read tasks from a file or the Hugging Face Hub."""

import json
import re
import tempfile
from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any
from unittest import mock

from markethall.results.errors import InputError
from markethall.results.reader import Field, Row, read_table
from markethall.results.settings import suggest
from markethall.workloads.market.swe.task import SweTask
from markethall.workloads.market.tasks import suite

BUILT_IN = "builtin"
SUBSETS = ("marketbench-93",)
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_FILE_ENDING = re.compile(r"\.(jsonl?|ndjson|parquet|csv|tsv|xlsx|txt|gz)$", re.IGNORECASE)
_EVAL_TYPES = ("pass_and_fail", "fail_only")
_FIELDS = (
    Field("instance_id", key=True),
    Field("repo"),
    Field("problem_statement", "verbatim"),
    *(Field(name, required=False) for name in ("created_at", "version", "image", "log_parser", "eval_type")),
    *(Field(name, "verbatim", required=False) for name in ("patch", "test_patch", "eval_script")),
    *(Field(name, "json", required=False) for name in ("FAIL_TO_PASS", "PASS_TO_PASS", "files")),
)
_NAMES = frozenset(field.name for field in _FIELDS)


def load_tasks(
    source: str, folder: Path, *, split: str = "test", runnable: bool = True, offline: bool = False
) -> list[SweTask]:
    """`source` is "builtin", a file (a relative path starts at `folder`) or a data set's name on the Hub.

    With `runnable` off, a row needs only an id, a repository and an issue, which is enough for a forecast.
    With `offline`, a data set of the Hub must have been downloaded before.
    """
    if source == BUILT_IN:
        return tasks_from_rows(suite.rows())
    path = folder / Path(source).expanduser()
    if path.exists() or not _HUB_NAME.fullmatch(source) or _FILE_ENDING.search(source):
        rows = read_table(path, _FIELDS)
    else:
        rows = _hub_rows(source, split, offline)
    return [_task(row, runnable) for row in rows]


def tasks_from_rows(rows: Iterable[Mapping[str, Any]], *, runnable: bool = True) -> list[SweTask]:
    """For rows that code has made."""
    return [_task(_row("the tasks", number, row), runnable) for number, row in enumerate(rows, 1)]


def _row(source: str, number: int, row: Mapping[str, Any]) -> Row:
    values: dict[str, Any] = {field.name: row.get(field.name) for field in _FIELDS}
    for field in _FIELDS:
        if field.kind == "json" and isinstance(values[field.name], str):
            values[field.name] = json.loads(values[field.name])
    return Row(source, number, values, {name: value for name, value in row.items() if name not in _NAMES})


def _hub_rows(name: str, split: str, offline: bool) -> list[Row]:
    import datasets

    # The library has no argument for working offline, only this switch.
    switch = mock.patch.object(datasets.config, "HF_HUB_OFFLINE", offline or datasets.config.HF_HUB_OFFLINE)
    with tempfile.TemporaryDirectory() as folder, switch:
        path = Path(folder, "rows.parquet")
        try:
            datasets.disable_progress_bars()
            datasets.load_dataset(name, split=split).to_parquet(path)
        except Exception as error:  # The library raises many unrelated types, its HTTP client's among them.
            if offline:
                raise InputError(
                    f"{name} is no file here, and has not been downloaded from Hugging Face. "
                    "A dry run contacts nothing unless it is asked to: add --online"
                ) from None
            raise InputError(
                f"{name} is no file here, and its {split!r} split could not be fetched from Hugging Face: "
                f"{str(error).partition(chr(10))[0]}\nCheck the name and the network, or name a local file."
            ) from None
        try:
            return [Row(name, row.number, row.values, row.extra) for row in read_table(path, _FIELDS)]
        except InputError as error:
            raise InputError(str(error).replace(str(path), name)) from None


def _task(row: Row, runnable: bool) -> SweTask:
    if runnable:
        _require_runnable(row)
    script = row["eval_script"] or ""
    if script.startswith("#!/bin/bash\r\n"):
        raise row.error(
            "its eval_script has Windows line ends, so its patches are damaged too; export it again"
        )
    return SweTask(
        instance_id=row["instance_id"],
        repo=row["repo"],
        problem_statement=row["problem_statement"],
        created_at=row["created_at"] or "",
        version=row["version"] or "",
        image=row["image"] or None,
        files=_files(row),
        patch=row["patch"] or "",
        test_patch=row["test_patch"] or "",
        eval_script=script,
        fail_to_pass=_test_names(row, "FAIL_TO_PASS"),
        pass_to_pass=_test_names(row, "PASS_TO_PASS"),
        log_parser=row["log_parser"] or "",
        eval_type=row["eval_type"] or "",
        extra=row.extra,
    )


def _require_runnable(row: Row) -> None:
    absent = [] if row["image"] or row["files"] else ["image"]
    absent += [name for name in ("eval_script", "log_parser", "eval_type") if not row[name]]
    if absent:
        raise row.error(
            f"{row['instance_id']} has no {', '.join(absent)}. Classic SWE-bench rows (princeton-nlp/...) "
            "lack these, and cannot be run. Use the same data set from the SWE-bench organisation, "
            'such as "SWE-bench/SWE-bench_Lite".'
        )
    for name in ("patch", "FAIL_TO_PASS", "PASS_TO_PASS"):
        if row[name] is None:
            raise row.error(f"{row['instance_id']} has no {name}; keep all the columns of the data set")
    if row["eval_type"] not in _EVAL_TYPES:
        raise row.error(f"unknown eval_type {row['eval_type']!r}; {suggest(row['eval_type'], _EVAL_TYPES)}")


def _test_names(row: Row, column: str) -> tuple[str, ...]:
    names = row[column] or []
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise row.error(f"{column} must be a list of test names")
    return tuple(names)


def _files(row: Row) -> dict[str, str]:
    given = row["files"] or {}
    if not isinstance(given, Mapping) or not all(isinstance(text, str | None) for text in given.values()):
        raise row.error("files must be an object of paths and their text")
    for path in given:
        if {"", ".", "..", ".git"} & set(path.split("/")) or "\0" in path:
            raise row.error(f"files holds the path {path!r}; each must be a plain path inside the repository")
    # Parquet gives every row the paths of all rows, with null for those that are not its own.
    return {path: text for path, text in given.items() if text is not None}


def subset_ids(name: str) -> tuple[str, ...]:
    if name not in SUBSETS:
        raise InputError(f"unknown subset {name!r}; {suggest(name, SUBSETS)}")
    lines = (files(__package__) / "data" / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return tuple(line for line in lines if not line.startswith("#"))
