"""Our connection to a sandbox's first process, `data/keeper.sh`, which ends the sandbox if we die."""

import asyncio
import itertools
import secrets
from contextlib import suppress
from importlib.resources import files

from markethall.sandbox.protocol import SandboxGone
from markethall.sandbox.runtime import Channel, Runtime
from markethall.sandbox.settings import KILL_SECONDS

_BEATS_PER_LIFETIME = 5


class Keeper:
    """Sends the keeper process its heartbeats, and asks it to kill commands.

    Each command runs under a tag, a number that all its child processes inherit. All tags of one sandbox
    begin with the same digits, so that prefix names every command at once.
    """

    def __init__(self, runtime: Runtime, lifetime_seconds: int) -> None:
        self._runtime, self._lifetime = runtime, lifetime_seconds
        self._tag_prefix = str(10**10 + secrets.randbelow(9 * 10**10))
        self._numbers = itertools.count()
        self._one_request = asyncio.Lock()
        self._unanswered = 0
        self._ended = False
        self._channel: Channel | None = None
        self._beating: asyncio.Task[None] | None = None

    async def start(self) -> None:
        script = files("markethall.sandbox").joinpath("data/keeper.sh").read_text(encoding="utf-8")
        command = ["bash", "-c", script, "keeper", str(self._lifetime), self._tag_prefix]
        self._channel = await self._runtime.start(command)
        self._beating = asyncio.create_task(self._beat(self._channel))

    async def _beat(self, channel: Channel) -> None:
        while True:
            await channel.send(b"\n")
            await asyncio.sleep(self._lifetime / _BEATS_PER_LIFETIME)

    def new_tag(self) -> str:
        return f"{self._tag_prefix}{next(self._numbers):07}"

    async def kill(self, tag: str | None = None) -> None:
        """Kill the processes of one command, or of all."""
        if self._channel is None:
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(KILL_SECONDS), self._one_request:
                self._unanswered += 1
                await self._channel.send(f"{tag or self._tag_prefix}\n".encode())
                while self._unanswered > 0 and not self._ended:
                    answer = await self._channel.receive()
                    self._ended = not answer
                    self._unanswered = max(0, self._unanswered - answer.count(b"\n"))

    async def require_alive(self) -> None:
        """Raise SandboxGone if the sandbox has ended.

        The keeper is asked too, since an engine still says "running" for a moment after it kills a container.
        """
        await self.kill(self.new_tag())
        if self._ended or not await self._runtime.alive():
            raise SandboxGone("the sandbox was stopped or removed while it was in use")

    def hang_up(self) -> None:
        if self._beating:
            self._beating.cancel()
        if self._channel:
            self._channel.close()
            self._channel = None
