"""The little that a back end must supply, and the helpers that both back ends use."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Protocol, TypeVar

from markethall.sandbox.protocol import CommandResult
from markethall.sandbox.settings import OUTPUT_BYTES

CHUNK_BYTES = 2**16
POLL_SECONDS = 0.01

T = TypeVar("T")


class HeadAndTail:
    """Keeps the head and the tail of a stream of any length."""

    def __init__(self, limit: int = OUTPUT_BYTES) -> None:
        self._head_limit, self._tail_limit = limit - limit // 2, limit // 2
        self.head, self.tail = bytearray(), bytearray()
        self.cut_bytes = 0

    def add(self, data: bytes) -> None:
        room = self._head_limit - len(self.head)
        self.head += data[:room]
        self.tail += data[room:]
        if (excess := len(self.tail) - self._tail_limit) > 0:
            del self.tail[:excess]
            self.cut_bytes += excess

    def joined(self) -> bytes:
        """Return all that is kept, with a line in the middle if some is missing."""
        return CommandResult(None, bytes(self.head), bytes(self.tail), self.cut_bytes).output


class Channel:
    """The pipes of one process."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self.stderr = HeadAndTail()

    async def send(self, data: bytes) -> None:
        with suppress(ConnectionError):
            for start in range(0, len(data), CHUNK_BYTES):
                if self._writer.is_closing():
                    return
                self._writer.write(data[start : start + CHUNK_BYTES])
                await self._writer.drain()

    async def receive(self) -> bytes:
        """Return more of its stdout, or b"" at the end."""
        raise NotImplementedError

    async def exit_code(self) -> int | None:
        """Return its exit code, or None while it runs."""
        raise NotImplementedError

    def kill(self) -> None:
        """Do what can be done from outside to end it. The keeper does the rest."""

    def close(self) -> None:
        if not self._writer.is_closing():
            self._writer.transport.abort()


class Runtime(Protocol):
    """A back end: it makes a sandbox, starts processes in it and removes it."""

    workdir: str
    scratch: str
    bundle: str
    digest: str

    async def start(self, keeper: Sequence[str]) -> Channel:
        """Make the sandbox, with this command as its first process."""

    async def execute(self, command: Sequence[str]) -> Channel:
        """Start a process in the sandbox. It must write nothing until it has been sent something."""

    async def alive(self) -> bool: ...

    async def remove(self) -> None:
        """Undo `start`, however far it got."""


class OwnThread:
    """One thread for one sandbox's blocking calls.

    They run in order, so a removal always follows the creation that a cancelled caller left running.
    """

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1, thread_name_prefix="sandbox")

    async def __call__(self, work: Callable[[], T]) -> T:
        return await asyncio.wrap_future(self._executor.submit(work))

    async def last(self, work: Callable[[], None]) -> None:
        """Run the thread's last piece of work, which is done even if the caller is cancelled."""
        future = self._executor.submit(work)
        self._executor.shutdown(wait=False)
        await asyncio.shield(asyncio.wrap_future(future))


async def to_the_end(work: Awaitable[None]) -> None:
    """Finish a clean-up before letting a cancellation through."""
    task = asyncio.ensure_future(work)
    cancelled: asyncio.CancelledError | None = None
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError as error:
            cancelled = error
    task.result()
    if cancelled:
        raise cancelled
