"""Read the table of a panel from one file, from a folder of published results, or from a pattern."""

import glob
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from markethall.results.errors import InputError
from markethall.results.reader import Field, Row, read_table
from markethall.workloads.market.panel.layouts import JSON_SUFFIX, Published

MOST_FILES = 5000
_PASSED_OVER_FOLDERS = frozenset({"logs", "trajs"})
"""A submission keeps one file for each task in these."""
_MOST_NAMED = 3


@dataclass(frozen=True)
class _File:
    """One file's rows, and what its layout found out."""

    layout: Published
    rows: list[Row]


def read_results(
    path: Path, fields: Sequence[Field], tasks: Collection[str] | None = None
) -> tuple[list[Row], list[str]]:
    """Return the rows and some notes. `tasks` is the benchmark, for files that list only what was solved."""
    notes: list[str] = []
    if path.is_dir():
        files = _folder(path, fields, notes)
    elif not path.exists() and "*" in str(path):
        matches = sorted(Path(name) for name in glob.glob(str(path), recursive=True))
        if not matches:
            raise InputError(f"no file matches {path}")
        files = [_read(match, fields) for match in matches]
    else:
        files = [_read(path, fields)]
    files = _one_per_attempt(files)
    failures = _unlisted_failures(files, tasks, notes)
    notes += [note for file in files for note in file.layout.notes]
    return [*(row for file in files for row in file.rows), *failures], notes


def _read(path: Path, fields: Sequence[Field]) -> _File:
    layout = Published(path)
    return _File(layout, read_table(path, fields, layout=layout))


def _folder(folder: Path, fields: Sequence[Field], notes: list[str]) -> list[_File]:
    """JSON that holds no results, such as a model's metadata, is passed over. Broken JSON is not."""
    paths = sorted(
        path
        for path in folder.rglob("*.*")
        if JSON_SUFFIX.search(path.name)
        for parts in [path.relative_to(folder).parts]
        if not any(part.startswith(".") or part in _PASSED_OVER_FOLDERS for part in parts)
    )
    if len(paths) > MOST_FILES:
        raise InputError(
            f"{folder} holds more than {MOST_FILES:,} JSON files; give a folder of results alone"
        )
    files, others = [], set()
    for path in paths:
        layout = Published(path)
        rows = read_table(path, fields, empty_ok=True, layout=layout.or_no_rows)
        if rows:
            files.append(_File(layout, rows))
        else:
            others.add(path.name)
    if not files:
        raise InputError(
            f"{folder} is not a run folder, and holds no JSON file of published results; "
            "give the --out of a run, or a panel file"
        )
    if others := others - {"metadata.json"}:
        notes.append(
            f"In {folder}, these hold no results by task: {', '.join(sorted(others)[:_MOST_NAMED])}."
        )
    return files


def _one_per_attempt(files: list[_File]) -> list[_File]:
    """A submission often has both a list of what it solved and the details. The details say more."""
    if len(files) == 1:
        return files
    detailed = {row["agent"] for file in files if not file.layout.omits_failures for row in file.rows}
    kept = [file for file in files if not (file.layout.omits_failures and file.layout.agent in detailed)]
    first: dict[str, Path] = {}
    for file in kept:
        for agent in {row["agent"] for row in file.rows}:
            if (other := first.setdefault(agent, file.layout.path)) != file.layout.path:
                raise InputError(
                    f"{other} and {file.layout.path} both hold results of {agent}. "
                    f"Choose one benchmark with a pattern in quotes, such as 'FOLDER/**/{other.name}'"
                )
    return kept


def _unlisted_failures(files: list[_File], tasks: Collection[str] | None, notes: list[str]) -> list[Row]:
    """Return a failure for each task that a list of solved tasks leaves out."""
    partial = [file for file in files if file.layout.omits_failures]
    if not partial:
        return []
    if tasks is None and len(files) == 1:
        raise InputError(
            f"{partial[0].layout.path} lists the tasks that were solved, and not those that failed. "
            "Name the benchmark, as in `markethall market analyze FILE --tasks SWE-bench/SWE-bench_Verified`"
        )
    every = {row["task"] for file in files for row in file.rows} if tasks is None else set(tasks)
    failures = []
    for file in partial:
        listed = {row["task"] for row in file.rows}
        if strangers := listed - every:
            raise InputError(
                f"{file.layout.path} lists {min(strangers)}, which is not among the tasks given, so its "
                "failures cannot be told; name the benchmark that it was run on"
            )
        like = file.rows[0]
        failures += [
            replace(like, values={**like.values, "task": task, "outcome": False})
            for task in sorted(every - listed)
        ]
    note = f"{len(partial)} files list only what was solved, so the rest of {len(every)} tasks failed."
    if tasks is None and len(partial) == len(files):
        note += (
            " Tasks that nobody solved are missing, so pass rates are too high; `analyze --tasks` adds them."
        )
    notes.append(note)
    return failures
