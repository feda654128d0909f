"""One writer per run folder. The system drops the lock when its holder dies, however it dies.

Two things are locked. The lock on the folder itself holds whatever happens to the files in it. The lock on
`run.lock` is the one that other machines see on a network disk, and the one that version 0.1 takes.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from markethall.results.errors import InputError

FILE_NAME = "run.lock"
_TRIES = 20
"""A reader that asks whether the run is live holds the lock for an instant."""


def take_lock(folder: Path) -> ExitStack:
    """Lock a run folder until the returned object is closed. Raises InputError if it has a writer."""
    for _ in range(_TRIES):
        with suppress(BlockingIOError), ExitStack() as locks:
            locks.enter_context(_locked(folder, os.O_RDONLY, fcntl.LOCK_EX))
            locks.enter_context(_locked(folder / FILE_NAME, os.O_WRONLY | os.O_CREAT, fcntl.LOCK_EX))
            return locks.pop_all()
        time.sleep(0.05)
    raise InputError(
        f"another coordinator is running {folder}; watch it with `markethall status`, "
        "or stop it with `markethall control --stop`"
    )


def is_locked(folder: Path) -> bool:
    """Whether a live process is writing the run folder."""
    try:
        for path in (folder, folder / FILE_NAME):
            with suppress(FileNotFoundError), _locked(path, os.O_RDONLY, fcntl.LOCK_SH):
                pass
    except BlockingIOError:
        return True
    return False


@contextmanager
def _locked(path: Path, flags: int, kind: int) -> Iterator[None]:
    descriptor = os.open(path, flags, 0o666)
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
