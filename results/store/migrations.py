"""The store's tables, and the steps that bring a store of any older format up to date.

A store's format is the number of steps that have been applied to it, so an empty file is in format 0.
To change the format, append a step to `MIGRATIONS` and add a folder in the new format to `tests/fixtures`.
Never edit a step that has been released.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

from markethall.results.errors import InputError

FILE_NAME = "store.sqlite"

_FORMAT_1 = """
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE trials (
    trial_id TEXT PRIMARY KEY, workload TEXT NOT NULL, kind TEXT NOT NULL, agent TEXT NOT NULL,
    task TEXT NOT NULL, repeat INTEGER NOT NULL, spec TEXT NOT NULL, scoring TEXT NOT NULL,
    auxiliary INTEGER NOT NULL,
    planned INTEGER NOT NULL,  -- a value of Membership
    status TEXT NOT NULL DEFAULT 'pending', stop_reason TEXT, score REAL, error TEXT,
    leases INTEGER NOT NULL DEFAULT 0, details TEXT NOT NULL DEFAULT '{}',
    CHECK (status = 'scored' OR score IS NULL)
);
CREATE TABLE leases (
    lease INTEGER PRIMARY KEY, trial_id TEXT NOT NULL, node TEXT NOT NULL, started_at REAL NOT NULL
);
CREATE TABLE calls (
    call_id INTEGER PRIMARY KEY, trial_id TEXT NOT NULL, agent TEXT NOT NULL, lease INTEGER NOT NULL,
    state TEXT NOT NULL DEFAULT 'in_flight',
    input_tokens INTEGER, cache_read_tokens INTEGER, cache_write_tokens INTEGER, output_tokens INTEGER,
    cost_usd REAL, cost_source TEXT NOT NULL DEFAULT 'reservation', reported_cost_usd REAL, reserved_usd REAL,
    accepted INTEGER NOT NULL DEFAULT 0, served_model TEXT, raw_usage TEXT, started_at REAL NOT NULL,
    seconds REAL, error TEXT, refusal TEXT
);
CREATE INDEX calls_of_trial ON calls (trial_id);
CREATE TABLE journal (
    step INTEGER PRIMARY KEY, trial_id TEXT NOT NULL, kind TEXT NOT NULL, data TEXT NOT NULL
);
CREATE INDEX journal_of_trial ON journal (trial_id);
CREATE TABLE attachments (
    trial_id TEXT NOT NULL, name TEXT NOT NULL, content BLOB NOT NULL, PRIMARY KEY (trial_id, name)
);
"""

MIGRATIONS = [_FORMAT_1]
"""SQL scripts, in order. The one at index n takes a store from format n to format n + 1."""

FORMAT_VERSION = len(MIGRATIONS)


def format_version(connection: sqlite3.Connection, folder: Path) -> int:
    """The format of an open store. Raises InputError for a file that this program cannot read."""
    try:
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    except sqlite3.DatabaseError as error:
        raise InputError(
            f"{folder / FILE_NAME} cannot be read as a run's store: {error}. "
            "If it was cut short or damaged, go on from an earlier copy of the folder"
        ) from None
    if version > len(MIGRATIONS):
        raise InputError(
            f"{folder} is in run format {version}, and this markethall reads formats up to "
            f"{len(MIGRATIONS)}; upgrade markethall"
        )
    return version


def migrate(connection: sqlite3.Connection, version: int) -> None:
    """Take a store from format `version` to the newest, in one transaction: a failure changes nothing."""
    if steps := MIGRATIONS[version:]:
        with connection:
            connection.executescript(f"BEGIN; {';'.join(steps)}; PRAGMA user_version = {len(MIGRATIONS)}")


def in_newest_format(connection: sqlite3.Connection, version: int) -> sqlite3.Connection:
    """A reader's connection to a store. A reader changes nothing, so it migrates a temporary copy."""
    if version == len(MIGRATIONS):
        return connection
    copy = sqlite3.connect("", check_same_thread=False)  # SQLite deletes a nameless file when it is closed.
    with closing(connection):
        connection.backup(copy)
    migrate(copy, version)
    copy.execute("PRAGMA query_only = ON")
    return copy
