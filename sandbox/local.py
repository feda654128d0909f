"""The local back end: a temporary folder and a clean environment. It isolates nothing else."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from markethall.results.errors import InfrastructureError
from markethall.sandbox.protocol import SandboxGone
from markethall.sandbox.runtime import CHUNK_BYTES, Channel, OwnThread
from markethall.sandbox.settings import KILL_SECONDS

_Child = subprocess.Popen[bytes]


class LocalRuntime:
    """A sandbox that is a temporary folder, whose commands are child processes of this one."""

    digest = "local"

    def __init__(self, bundle: Path | None = None) -> None:
        self.workdir = self.scratch = ""
        self.bundle = str(bundle or "")
        self._root: Path | None = None
        self._keeper: _Child | None = None
        self._children: list[_Child] = []
        self._thread = OwnThread()

    async def start(self, keeper: Sequence[str]) -> Channel:
        return await _Pipes.connect(await self._thread(lambda: self._start(keeper)))

    def _start(self, keeper: Sequence[str]) -> _Child:
        self._root = root = Path(tempfile.mkdtemp(prefix="markethall-")).resolve()
        for name in ("work", "scratch", "home", "tmp", "bin"):
            (root / name).mkdir()
        for name in ("python", "python3"):
            (root / "bin" / name).symlink_to(Path(sys.executable).resolve())
        self.workdir, self.scratch = str(root / "work"), str(root / "scratch")
        self._keeper = self._popen([*keeper, str(root)])
        return self._keeper

    def _popen(self, command: Sequence[str]) -> _Child:
        environment = {
            "PATH": f"{self._root}/bin{os.pathsep}{os.environ.get('PATH', os.defpath)}",
            "HOME": f"{self._root}/home",
            "TMPDIR": f"{self._root}/tmp",
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CEILING_DIRECTORIES": str(self._root),
        }
        self._children = [child for child in self._children if child.poll() is None]
        try:
            child = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                bufsize=0,
                cwd="/",
                env=environment,
                start_new_session=True,
            )
        except OSError as error:
            raise InfrastructureError(f"bash could not be started: {error}") from None
        self._children.append(child)
        return child

    async def execute(self, command: Sequence[str]) -> Channel:
        if not await self.alive():
            raise SandboxGone("the local sandbox has ended")
        return await _Pipes.connect(await self._thread(lambda: self._popen(command)))

    async def alive(self) -> bool:
        return self._keeper is not None and self._keeper.poll() is None and os.path.isdir(str(self._root))

    async def remove(self) -> None:
        await self._thread.last(self._remove)

    def _remove(self) -> None:
        """End every process and delete the folder. The keeper does so too, unless it was killed."""
        for child in self._children:
            if child is not self._keeper:
                _kill_group(child)
            elif child.stdin:
                child.stdin.close()
        for child in self._children:
            with suppress(subprocess.TimeoutExpired):
                child.wait(KILL_SECONDS)
        if self._root:
            shutil.rmtree(self._root, ignore_errors=True)


def _kill_group(child: _Child) -> None:
    """Kill a child's process group. On a system without /proc, the keeper cannot find its processes."""
    if child.poll() is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)


class _Pipes(Channel):
    """The pipes of a child process on this machine."""

    _child: _Child
    _sources: list[asyncio.ReadTransport]
    _collecting: asyncio.Task[None]

    @classmethod
    async def connect(cls, child: _Child) -> "_Pipes":
        loop = asyncio.get_running_loop()
        sources = []

        async def reader_of(pipe: IO[bytes] | None) -> asyncio.StreamReader:
            reader = asyncio.StreamReader()
            sources.append(
                (await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), pipe))[0]
            )
            return reader

        stdout, stderr = await reader_of(child.stdout), await reader_of(child.stderr)
        sink, flow = await loop.connect_write_pipe(
            lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), child.stdin
        )
        pipes = cls(stdout, asyncio.StreamWriter(sink, flow, None, loop))
        pipes._child, pipes._sources = child, sources
        pipes._collecting = asyncio.create_task(pipes._collect(stderr))
        return pipes

    async def _collect(self, stderr: asyncio.StreamReader) -> None:
        while data := await stderr.read(CHUNK_BYTES):
            self.stderr.add(data)

    async def receive(self) -> bytes:
        return await self._reader.read(CHUNK_BYTES)

    async def exit_code(self) -> int | None:
        code = self._child.poll()
        if code is None:
            return None
        await asyncio.wait([self._collecting], timeout=1)
        return code if code >= 0 else 128 - code

    def kill(self) -> None:
        _kill_group(self._child)

    def close(self) -> None:
        super().close()
        self._collecting.cancel()
        for source in self._sources:
            source.close()
