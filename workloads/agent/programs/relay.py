"""Give a sandbox that has no network one port on its own loopback, which leads to a port of the worker's.

A small script listens inside, and its stdin and stdout carry the bytes. Nothing that comes out of it is
trusted, and it can reach only that one port.
"""

import asyncio
import base64
from contextlib import suppress
from shlex import quote

from markethall.results.errors import InputError
from markethall.sandbox import CommandError, Process, Sandbox, TooLarge
from markethall.sandbox.runtime import CHUNK_BYTES
from markethall.workloads.agent.programs.presets import shipped

MOST_CONNECTIONS = 256
_MOST_RESTARTS = 20
_LINE_BYTES = 2 * CHUNK_BYTES


class Relay:
    """Carries one sandbox's connections to the server at `worker_port`."""

    def __init__(self, sandbox: Sandbox, prelude: str, worker_port: int) -> None:
        """`prelude` is bash text that sets up the environment in which a Python is to be found."""
        self.port: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        """The port inside the sandbox, once it listens."""
        self._sandbox, self._prelude, self._worker_port = sandbox, prelude, worker_port
        self._sending = asyncio.Lock()

    async def run(self) -> None:
        """Carry connections until cancelled. It returns only if the program has wrecked the sandbox.

        The script is started again when it dies, since a model may well run `pkill python`.
        """
        for _ in range(_MOST_RESTARTS):
            port = self.port.result() if self.port.done() else 0
            command = (
                f"{self._prelude}\ncd / && python=$(command -v python3 || command -v python) && "
                f'exec "$python" -E -S -c {quote(shipped("relay.py.txt"))} {port}'
            )
            try:
                async with self._sandbox.spawn(command) as process:
                    await self._carry(process)
            except CommandError:
                if not self.port.done():
                    raise

    async def _carry(self, process: Process) -> None:
        first = (await process.readline(_LINE_BYTES)).strip()
        if not self.port.done():
            if not first.isdigit():
                said = process.stderr.decode(errors="replace")
                raise InputError(f"an agent program's image needs a working Python, of any version. {said}")
            self.port.set_result(int(first))
        writers: dict[int, asyncio.StreamWriter] = {}
        answering: set[asyncio.Task[None]] = set()
        try:
            with suppress(ValueError, TooLarge):
                while line := await process.readline(_LINE_BYTES):
                    label, _, encoded = line.partition(b" ")
                    number, data = int(label), base64.b64decode(encoded)
                    if data and number not in writers and len(writers) < MOST_CONNECTIONS:
                        reader, writers[number] = await asyncio.open_connection(
                            "127.0.0.1", self._worker_port
                        )
                        task = asyncio.create_task(self._answer(process, number, reader))
                        answering.add(task)
                        task.add_done_callback(answering.discard)
                    await self._pass_on(process, number, data, writers)
        finally:
            for task in answering:
                task.cancel()
            for writer in writers.values():
                writer.transport.abort()

    async def _pass_on(
        self, process: Process, number: int, data: bytes, writers: dict[int, asyncio.StreamWriter]
    ) -> None:
        if number not in writers:
            if data:
                await self._send(process, number, b"")
        elif not data:
            writers.pop(number).close()
        elif not writers[number].is_closing():
            writers[number].write(data)
            with suppress(ConnectionError):
                await writers[number].drain()

    async def _answer(self, process: Process, number: int, reader: asyncio.StreamReader) -> None:
        with suppress(ConnectionError):
            while data := await reader.read(CHUNK_BYTES):
                await self._send(process, number, data)
        await self._send(process, number, b"")

    async def _send(self, process: Process, number: int, data: bytes) -> None:
        async with self._sending:
            await process.send(b"%d %s\n" % (number, base64.b64encode(data)))
