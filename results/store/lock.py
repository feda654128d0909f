"""One writer per run folder. The system drops the lock when its holder dies, however it dies."""

import fcntl
import time
from pathlib import Path
from typing import IO

from markethall.results.errors import InputError

FILE_NAME = "run.lock"
_TRIES = 20
"""A reader that asks whether the run is live holds the lock for an instant."""


def take_lock(folder: Path) -> IO[bytes]:
    """Lock a run folder until the returned file is closed. Raises InputError if it has a writer."""
    file = (folder / FILE_NAME).open("ab")
    for _ in range(_TRIES):
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.05)
        else:
            return file
    file.close()
    raise InputError(
        f"another coordinator is running {folder}; watch it with `markethall status`, "
        "or stop it with `markethall control --stop`"
    )


def is_locked(folder: Path) -> bool:
    """Whether a live process is writing the run folder."""
    try:
        with (folder / FILE_NAME).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
