"""Start a private Ray on loopback, or join an existing cluster. Neither contacts anything else."""

import logging
import os
import secrets
import shutil
import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from unittest import mock

from markethall.cluster.ray_runtime import private_names
from markethall.results.errors import InfrastructureError, InputError
from markethall.results.store.lock import FILE_NAME as LOCK_NAME
from markethall.results.store.lock import is_locked, take_lock

RAY_ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:1",  # a head reports once even when told not to
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # or `uv run` ships the working folder, .env included
    "RAY_task_events_report_interval_ms": "0",
    "RAY_enable_metrics_collection": "0",
    "RAY_worker_niceness": "0",  # at Ray's 15, busy sandboxes would starve a worker of its heartbeats
}
"""The environment of every Ray process that we start."""

LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_QUIET = {"log_to_driver": False, "logging_level": logging.ERROR}
OBJECT_STORE_BYTES = 512 * 2**20
_CONNECT_SECONDS = 10
_TRIAL_TASK_SECONDS = 60
_SCRATCH, _SCRATCH_PREFIX = Path("/tmp"), "mhall-"
"""Not the user's own temporary folder: the paths of Ray's sockets must stay short."""


def ray_session(address: str | None) -> AbstractContextManager[None]:
    """Connect to the cluster at `address` for a `with` block, or with None to a new Ray on this machine.

    Ray reads its settings as it is imported, so nothing may import it before this is entered.
    """
    if "ray" in sys.modules and sys.modules["ray"].is_initialized():
        raise InputError("this process is already connected to Ray; call ray.shutdown() first")
    return _join(address) if address else _embedded()


@contextmanager
def _embedded() -> Iterator[None]:
    token = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    environment = RAY_ENVIRONMENT | LOOPBACK_ONLY | _ONE_THREAD | token
    with (
        _scratch_folder() as folder,
        mock.patch.dict(os.environ, environment),
        private_names.own_sessions(),
        _connected(),
    ):
        private_names.init_local(
            folder, num_gpus=0, include_dashboard=False, object_store_memory=OBJECT_STORE_BYTES, **_QUIET
        )
        yield


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    """Make a folder for Ray's logs and sockets, and remove those that killed runs left behind."""
    for lock in _SCRATCH.glob(f"{_SCRATCH_PREFIX}*/{LOCK_NAME}"):
        with suppress(OSError):
            made = lock.lstat()
            if made.st_uid == os.getuid() and made.st_mtime < time.time() - 60 and not is_locked(lock.parent):
                shutil.rmtree(lock.parent)
    with (
        tempfile.TemporaryDirectory(
            prefix=_SCRATCH_PREFIX, dir=_SCRATCH, ignore_cleanup_errors=True
        ) as folder,
        take_lock(Path(folder)),
    ):
        yield Path(folder)


@contextmanager
def _join(address: str) -> Iterator[None]:
    own_address = route_to(address)
    on_loopback = LOOPBACK_ONLY if own_address.startswith("127.") else {}
    with (
        mock.patch.dict(os.environ, RAY_ENVIRONMENT | on_loopback | {"RAY_AUTH_MODE": "token"}),
        _connected(),
    ):
        import ray

        try:
            private_names.init_joined(address, own_address, **_QUIET)
        except ray.exceptions.AuthenticationError:
            raise InputError(f"the cluster at {address} needs its token; set RAY_AUTH_TOKEN to it") from None
        except (ConnectionError, RuntimeError) as error:
            raise InfrastructureError(
                f"cannot join the cluster at {address}: {error}\n"
                "Run this on one of its nodes, with the same Python and Ray, and RAY_AUTH_TOKEN set."
            ) from None
        yield


def route_to(address: str) -> str:
    """Return this machine's address as the head sees it. Raises InputError when no head answers."""
    host, _, port = address.rpartition(":")
    if not host or "/" in host or not port.isdecimal() or int(port) > 65535:
        raise InputError(f"a Ray address is the head's HOST:PORT, such as 10.0.0.1:6379, not {address!r}")
    try:
        with socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS) as connection:
            return str(connection.getsockname()[0])
    except OSError as error:
        raise InputError(
            f"no Ray head answers at {address}: {error}; start one with `markethall node --head`"
        ) from None


@contextmanager
def _connected() -> Iterator[None]:
    import ray

    with private_names.quiet_driver():
        try:
            yield
        finally:
            ray.shutdown()


def try_ray(address: str | None) -> str:
    """Run one empty task on Ray, and say in a line what was found."""
    with ray_session(address):
        import ray

        try:
            ray.get(ray.remote(num_cpus=0)(lambda: None).remote(), timeout=_TRIAL_TASK_SECONDS)
        except ray.exceptions.RayError as error:
            raise InfrastructureError(f"Ray started but ran nothing: {error}") from None
        cpus = ray.cluster_resources().get("CPU", 0)
        return f"{ray.__version__} ran a task {f'on {address}' if address else 'on loopback'}; {cpus:g} CPUs"
