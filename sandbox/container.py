"""The Docker back end. The SDK makes the requests, and the event loop carries the streams."""

import asyncio
import logging
import math
import socket
import struct
import uuid
from collections.abc import Awaitable, Callable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from docker.errors import APIError, NotFound

from markethall.results.errors import InfrastructureError, InputError
from markethall.sandbox import volumes
from markethall.sandbox.architecture import require_runnable
from markethall.sandbox.engine import connect, container_labels, engine_faults, remove_container
from markethall.sandbox.images import ensure_image
from markethall.sandbox.protocol import SandboxGone
from markethall.sandbox.runtime import Channel, OwnThread
from markethall.sandbox.settings import SandboxSettings

_FRAME_HEADER = struct.Struct(">BxxxL")
_STDOUT = 1
_CONFLICT = 409
_POOL_SIZES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",
    "DJANGO_TEST_PROCESSES",
    "PYTEST_XDIST_AUTO_NUM_WORKERS",
    "PYTHON_CPU_COUNT",
    "GOMAXPROCS",
    "RAYON_NUM_THREADS",
)
"""A container sees all of its host's cores. A pool of that size would starve on its quota, or pass `pids`."""


class DockerRuntime:
    """A sandbox that is one Docker container, with no capabilities and no folder of the host's."""

    scratch = "/var/tmp/.markethall"

    def __init__(
        self,
        settings: SandboxSettings,
        image: str,
        labels: Mapping[str, str],
        workdir: str,
        bundle: Path | None = None,
    ) -> None:
        self.workdir, self.digest = workdir, ""
        self.bundle = volumes.MOUNT_POINT if bundle else ""
        self._bundle_folder = bundle
        self._settings, self._image, self._labels = settings, image, labels
        self._name = f"markethall-{uuid.uuid4().hex[:16]}"
        self._thread = OwnThread()
        self._api: Any = None
        self._abandoned = False

    async def start(self, keeper: Sequence[str]) -> Channel:
        connection = await self._thread(lambda: self._start(keeper))
        return _Frames(*await asyncio.open_connection(sock=connection))

    def _start(self, keeper: Sequence[str]) -> socket.socket:
        self.digest = ensure_image(self._image, lambda _: self._stop_if_abandoned(), pull=self._settings.pull)
        self._stop_if_abandoned()
        with engine_faults(f"start a container of {self._image}"):
            self._api = connect()
            require_runnable(self._api, self.digest)
            config = self._config(keeper)
            if self._bundle_folder:
                config["HostConfig"]["Mounts"] = [volumes.mount_of(self._bundle_folder)]
            self._api.create_container_from_config(config, self._name)
            if self._bundle_folder:
                volumes.fill(self._api, self._bundle_folder, self._name, config)
            streams = {"stdin": 1, "stdout": 1, "stream": 1}
            connection = _plain_socket(self._api.attach_socket(self._name, streams))
            self._api.start(self._name)
            return connection

    def _stop_if_abandoned(self) -> None:
        if self._abandoned:
            raise SandboxGone("the sandbox is no longer wanted")

    def _config(self, keeper: Sequence[str]) -> dict[str, Any]:
        """Describe the container. The SDK's own builder would copy the user's proxy settings into it."""
        settings = self._settings
        memory = settings.memory_mb * 2**20
        cpus = min(settings.cpus, self._api.info()["NCPU"])
        return {
            "Image": self.digest,
            "Entrypoint": list(keeper),
            "Cmd": [],
            "User": "0",
            "Env": [f"{name}={math.ceil(cpus)}" for name in _POOL_SIZES],
            "WorkingDir": "/",
            "Labels": container_labels(self._labels),
            "Healthcheck": {"Test": ["NONE"]},
            # The keeper's stdin closes when our one connection to it does, and the container then goes.
            "OpenStdin": True,
            "StdinOnce": True,
            "AttachStdin": True,
            "AttachStdout": True,
            "HostConfig": {
                "AutoRemove": True,
                "Init": False,
                "NetworkMode": "bridge" if settings.network else "none",
                "CapDrop": ["ALL"],
                "SecurityOpt": ["no-new-privileges"],
                "Memory": memory,
                "MemorySwap": memory,
                "NanoCpus": int(cpus * 1e9),
                "PidsLimit": settings.pids,
                "Ulimits": [{"Name": "core", "Soft": 0, "Hard": 0}],
                "LogConfig": {"Type": "none"},
            },
        }

    async def execute(self, command: Sequence[str]) -> Channel:
        exec_id, connection = await self._thread(lambda: self._execute(command))
        streams = await asyncio.open_connection(sock=connection)
        return _Frames(*streams, lambda: self._thread(lambda: self._exit_code(exec_id)))

    def _execute(self, command: Sequence[str]) -> tuple[str, socket.socket]:
        with engine_faults("run a command"):
            try:
                exec_id = self._api.exec_create(self._name, list(command), stdin=True)["Id"]
                return exec_id, _plain_socket(self._api.exec_start(exec_id, socket=True))
            except APIError as error:
                if error.status_code == _CONFLICT or not self._running():
                    raise SandboxGone("the container was stopped or removed while it was in use") from None
                raise

    def _exit_code(self, exec_id: str) -> int | None:
        with engine_faults("ask how a command ended"):
            state = self._api.exec_inspect(exec_id)
        return None if state["Running"] or state["ExitCode"] is None else int(state["ExitCode"])

    async def alive(self) -> bool:
        return await self._thread(self._running)

    def _running(self) -> bool:
        with engine_faults("inspect a container"):
            try:
                return bool(self._api.inspect_container(self._name)["State"]["Status"] == "running")
            except NotFound:
                return False

    async def remove(self) -> None:
        self._abandoned = True
        await self._thread.last(self._remove)

    def _remove(self) -> None:
        if self._api is None:
            return
        try:
            remove_container(self._api, self._name)
        except InfrastructureError as error:
            # Its keeper has lost us, so it ends by itself. Finished work must not be lost over this.
            logging.getLogger(__name__).warning("%s", error)
        finally:
            self._api.close()


def _plain_socket(hijacked: Any) -> socket.socket:
    """Take a connection over from the SDK, which has no public way to give it to an event loop."""
    inner = getattr(hijacked, "_sock", None)
    if isinstance(hijacked, socket.SocketIO) and (inner is None or not hasattr(hijacked, "_response")):
        hijacked.close()
        raise InputError(
            f"version {version('docker')} of the Python package `docker` keeps its connections in a way that "
            "markethall does not know. Install the version that markethall's constraints.txt names."
        )
    if type(inner) is not socket.socket:
        hijacked.close()
        raise InputError(
            "sandboxes cannot use a Docker engine over TLS or SSH. Run a worker on the engine's machine, "
            "or forward its socket and point DOCKER_HOST at that."
        )
    connection = inner.dup()
    hijacked._response.close()
    inner.close()
    return connection


class _Frames(Channel):
    """The pipes of a process in a container. Its stdout and stderr share one connection, in frames."""

    def __init__(
        self,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        ask_exit_code: Callable[[], Awaitable[int | None]] | None = None,
    ) -> None:
        super().__init__(reader, writer)
        self._ask_exit_code = ask_exit_code
        self._frame: tuple[int, int] | None = None

    async def receive(self) -> bytes:
        try:
            while True:
                # The header is kept, so that a read which times out can be taken up again.
                self._frame = self._frame or _FRAME_HEADER.unpack(
                    await self._reader.readexactly(_FRAME_HEADER.size)
                )
                stream, size = self._frame
                data = await self._reader.readexactly(size)
                self._frame = None
                if stream != _STDOUT:
                    self.stderr.add(data)
                elif data:
                    return data
        except (asyncio.IncompleteReadError, ConnectionError):
            return b""

    async def exit_code(self) -> int | None:
        return await self._ask_exit_code() if self._ask_exit_code else None
