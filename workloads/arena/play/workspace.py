"""A sandbox in which the model's scripts call the shop's tools, over a stream and with no network."""

import asyncio
import contextlib
import gzip
import json
from collections.abc import Callable
from importlib import resources
from shlex import quote
from typing import Any

from markethall.results.errors import InfrastructureError, InputError
from markethall.sandbox import CommandError, Process, Sandbox, TooLarge
from markethall.sandbox.settings import PATIENCE_SECONDS
from markethall.workloads.agent.toolbox import ToolSpec

MAX_SNAPSHOT_BYTES = 8 * 2**20
MAX_REQUEST_BYTES = 2**18
OUTPUT_BYTES = 8_000

CallHandler = Callable[[object, object], dict[str, Any]]
"""Takes a tool's name and arguments as a script sent them."""


def _text_arguments(*names: str) -> dict[str, Any]:
    return {"type": "object", "properties": {n: {"type": "string"} for n in names}, "required": list(names)}


WRITE_FILE = ToolSpec(
    "write_file", "Create or replace a file in your workspace.", _text_arguments("path", "content")
)
RUN_COMMAND = ToolSpec(
    "run_command",
    "Run a bash command in your workspace and see its output. Python scripts can `import shop`.",
    _text_arguments("command"),
)
WORKSPACE_TOOLS = {tool.name: tool for tool in (WRITE_FILE, RUN_COMMAND)}


def snapshot_name(day: int) -> str:
    """The attachment that holds the workspace as it last stood on that day."""
    return f"workspace-day-{day:03}.tar.gz"


def _shipped(name: str) -> bytes:
    return (resources.files(__package__) / "data" / f"{name}.txt").read_bytes()


class ScriptWorkspace:
    """Files last, processes do not. So a snapshot after each command is the whole of its state."""

    def __init__(self, sandbox: Sandbox, command_seconds: float) -> None:
        self._sandbox = sandbox
        self._seconds = command_seconds
        self._saved = b""

    async def open(self, snapshot: bytes | None = None) -> None:
        if (await self._sandbox.run("python3 -c ''")).exit_code != 0:
            raise InputError("the workspace's image has no python3; name another in [arena.workspace] image")
        await self._sandbox.write(f"{self._sandbox.scratch}/shop.py", _shipped("shop.py"))
        if snapshot:
            await self.restore(snapshot)
        else:
            self._saved = await self._sandbox.snapshot(max_bytes=MAX_SNAPSHOT_BYTES)

    async def restore(self, snapshot: bytes) -> None:
        self._saved = gzip.decompress(snapshot)
        await self._sandbox.restore(self._saved)

    async def write(self, path: str, content: str) -> str:
        target = quote(path)
        command = f'mkdir -p -- "$(dirname -- {target})" && cat > {target}'
        result = await self._sandbox.run(
            command, timeout=self._seconds, stdin=content.encode(errors="replace")
        )
        return "Written." if result.exit_code == 0 else f"error: not written. {result.text}"

    async def run(self, command: str, answer: CallHandler) -> str:
        scratch = quote(self._sandbox.scratch)
        relay = (
            f"python3 -I -c {quote(_shipped('relay.py').decode())} {scratch}/shop.socket {MAX_REQUEST_BYTES}"
        )
        async with self._sandbox.spawn(relay) as process:
            await _ready(process)
            serving = asyncio.create_task(_serve(process, answer))
            try:
                result = await self._sandbox.run(
                    f"export PYTHONPATH={scratch} PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1\n{command}",
                    timeout=self._seconds,
                    max_output=OUTPUT_BYTES,
                )
            finally:
                serving.cancel()
                await asyncio.wait([serving])
            if not serving.cancelled():
                serving.result()
        await self._sandbox.stop_processes()
        ending = f"stopped after {self._seconds:g} s" if result.timed_out else f"exit {result.exit_code}"
        return f"{result.text.rstrip()}\n[{ending}]".lstrip()

    async def save(self) -> tuple[bytes | None, str]:
        """The snapshot if it changed, and what the model must be told."""
        try:
            archive = await self._sandbox.snapshot(max_bytes=MAX_SNAPSHOT_BYTES)
        except CommandError:
            await self._sandbox.restore(self._saved)
            return None, (
                f"\nThe workspace was unreadable or over {MAX_SNAPSHOT_BYTES // 2**20} MB, so its files "
                "are back as they were before. Calls to the shop stand."
            )
        if archive == self._saved:
            return None, ""
        self._saved = archive
        return await asyncio.to_thread(gzip.compress, archive, 3), ""


async def _ready(process: Process) -> None:
    """A relay that does not start was broken by earlier commands: scripts then fail, and say so."""
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            await process.readline(MAX_REQUEST_BYTES)
    except TimeoutError:
        raise InfrastructureError("the workspace did not answer") from None


async def _serve(process: Process, answer: CallHandler) -> None:
    with contextlib.suppress(TooLarge):
        while line := await process.readline(2 * MAX_REQUEST_BYTES):
            try:
                request = json.loads(line)
                tool, arguments = request["tool"], request["arguments"]
            except (ValueError, KeyError, TypeError, RecursionError):
                result = {"error": f"A request is one line of JSON, under {MAX_REQUEST_BYTES:,} bytes."}
            else:
                result = answer(tool, arguments)
            await process.send(json.dumps(result).encode() + b"\n")
