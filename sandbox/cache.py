"""The folder in which a machine keeps what it has fetched, shared by all of one user's runs."""

import fcntl
import os
import pwd
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def cache_folder(name: str) -> Path:
    """Return one of markethall's folders in the user's cache. It may not exist yet."""
    # Not HOME, which differs between a user's own processes: Ray's are given a private one.
    return Path(os.environ.get("XDG_CACHE_HOME") or user_home() / ".cache", "markethall", name)


def user_home() -> Path:
    """Return the user's own home folder, whatever HOME has been set to."""
    try:
        return Path(pwd.getpwuid(os.getuid()).pw_dir)
    except KeyError:
        return Path.home()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait until no other thread or process holds this lock file. A killed holder lets go of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
