"""Copy a run folder safely, even while it is being written."""

import os
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from markethall.results.errors import InputError
from markethall.results.store import lock
from markethall.results.store.database import Database
from markethall.results.store.migrations import FILE_NAME, format_version
from markethall.results.store.opening import connect_to_read, damaged_file, explaining_damage, stored_format

_NOT_COPIED = (f"{FILE_NAME}*", lock.FILE_NAME, "order-*", ".*.part")


def copy_run(source: Path, target: Path, *, without_log: bool = False) -> None:
    """Copy a run as it stands at one instant. The new folder appears only once it is whole.

    A store with damaged pages is refused, so that nobody takes its copy for a sound backup.
    With `without_log`, a store that has lost its log is accepted for what it still holds.
    """
    if not (source / FILE_NAME).is_file():
        raise InputError(f"{source} is not a run folder: it has no {FILE_NAME}; give the --out of a run")
    if target.exists():
        raise InputError(f"{target} already exists; give the name of a new folder")
    if target.resolve().is_relative_to(source.resolve()):
        raise InputError(f"{target} is inside the run that is to be copied; give a folder outside it")
    if not without_log:
        stored_format(source)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{target.name}.") as scratch:
        draft = Path(scratch) / "run"
        # The store is taken last, so that it is at least as new as the files that are made from it.
        shutil.copytree(
            source, draft, ignore=shutil.ignore_patterns(*_NOT_COPIED), copy_function=shutil.copyfile
        )
        draft.chmod(draft.stat().st_mode | 0o700)
        _copy_store(source, draft, target)
        draft.rename(target)


def _copy_store(source: Path, draft: Path, target: Path) -> None:
    with (
        explaining_damage(source),
        closing(connect_to_read(source)) as original,
        closing(sqlite3.connect(draft / FILE_NAME)) as connection,
    ):
        if format_version(original, source) == 0:
            raise InputError(f"{source / FILE_NAME} holds no results, so there is nothing to copy")
        original.backup(connection)
        if (finding := connection.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
            raise damaged_file(source, " ".join(finding.split()))
        copy = Database(connection, draft)
        copy.facts.needs_log = False
        sweep_folder = source.resolve() / copy.facts.sweep_folder
        copy.facts.sweep_folder = os.path.relpath(sweep_folder, target.resolve())
        connection.commit()
