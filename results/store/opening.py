"""Open a store's file, and refuse one that is not whole.

SQLite keeps the newest commits in a second file, its log, until a checkpoint moves them into the store. A
store that is copied without its log looks sound, but has forgotten calls that were paid for. So the writer
sets the fact `needs_log` before each checkpoint and clears it after: the store's own file then says that it
needs the log, and only the log says otherwise. When the last user closes a store, SQLite merges the two.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from markethall.results.errors import InputError
from markethall.results.store.migrations import FILE_NAME, format_version

LOG_NAME = f"{FILE_NAME}-wal"
_SIGNS_OF_A_RUN = ("events.jsonl", "calls.parquet")
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class DamageError(InputError):
    """A store, or a row of it, that cannot be read. Its arguments are the fault and then the advice."""

    def __str__(self) -> str:
        return "; ".join(self.args)


def connect_to_read(folder: Path) -> sqlite3.Connection:
    """Open a folder's store so that nothing can change it."""
    path = (folder / FILE_NAME).resolve()
    # SQLite makes helper files even to read, which an archived, read-only folder would refuse.
    sealed = not os.access(folder, os.W_OK) and not _has_log(folder)
    address = f"{path.as_uri()}?{'immutable=1' if sealed else 'mode=ro'}"
    return sqlite3.connect(address, uri=True, check_same_thread=False)


def stored_format(folder: Path) -> int:
    """Return the format of a folder's store, or 0 if no run has begun there.

    Raises InputError for a store that has lost results, since running on from it would buy them again.
    """
    version, lacks_log = 0, False
    if (folder / FILE_NAME).is_file():
        with explaining_damage(folder), closing(connect_to_read(folder)) as connection:
            if version := format_version(connection, folder):
                sql = "SELECT 1 FROM facts WHERE name = 'needs_log' AND value = 'true'"
                needs_log = connection.execute(sql).fetchone() is not None
            else:  # Version 0.1 kept even its tables in the log until the first checkpoint.
                needs_log = connection.execute("PRAGMA journal_mode").fetchone()[0] == "wal"
            lacks_log = needs_log and not _has_log(folder)  # while we have it open, no one can merge the log
    if lacks_log:
        raise InputError(
            f"{folder / FILE_NAME} was copied from a live or crashed run without {LOG_NAME}, which holds its "
            f"newest calls. Put that file beside it, or copy the run with `markethall copy`. If the file is "
            f"lost, `markethall copy {folder} NEW --without-log` keeps the rest, with too low a spend"
        )
    if version == 0 and (signs := [name for name in _SIGNS_OF_A_RUN if (folder / name).exists()]):
        raise InputError(
            f"{folder} has a run's {signs[0]}, but its {FILE_NAME} is missing or empty, so a run there would "
            f"buy everything again. Put back {FILE_NAME} and {LOG_NAME}, or use a new folder"
        )
    return version


@contextmanager
def explaining_damage(folder: Path) -> Iterator[None]:
    """Turn SQLite's report of a damaged file into an error that says what to do."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise damage(error, folder) or error from None


def damage(error: BaseException | None, folder: Path) -> DamageError | None:
    """Return the error to show in place of SQLite's, if that one means that the store is damaged."""
    primary_code = getattr(error, "sqlite_errorcode", 0) % 256
    if primary_code not in _DAMAGE:
        return None
    return damaged_file(folder, str(error))


def damaged_file(folder: Path, finding: str) -> DamageError:
    """Return the error for a store in whose file SQLite has found something wrong."""
    return DamageError(
        f"{folder / FILE_NAME} is damaged ({finding})",
        f"nothing more can be run there, so go on from an earlier copy of the folder. `markethall verify "
        f"{folder}` shows the damage, and the Parquet files can still be read",
    )


def _has_log(folder: Path) -> bool:
    """A reader leaves an empty log behind, which does not count."""
    try:
        return (folder / FILE_NAME).resolve().with_name(LOG_NAME).stat().st_size > 0
    except FileNotFoundError:
        return False
