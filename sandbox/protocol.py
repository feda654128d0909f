"""What every sandbox does, whichever back end runs it."""

from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol

from markethall.results.errors import InfrastructureError
from markethall.sandbox.settings import COMMAND_SECONDS, OUTPUT_BYTES, PATIENCE_SECONDS, TRANSFER_BYTES


class SandboxGone(InfrastructureError):
    """The runtime confirms that the sandbox no longer runs."""


class CommandError(InfrastructureError):
    """The sandbox runs, but something that had to work in it did not. Earlier commands may be the cause."""


class TooLarge(CommandError):
    """Bytes that are of use only when whole went over their bound."""


@dataclass(frozen=True, slots=True)
class CommandResult:
    """How a command ended. Its output is stdout and stderr together, in order."""

    exit_code: int | None
    """None when we stopped it."""
    head: bytes
    tail: bytes = b""
    cut_bytes: int = 0
    """How much is missing between head and tail."""
    timed_out: bool = False
    seconds: float = 0.0

    @property
    def output(self) -> bytes:
        """The exact bytes when `cut_bytes` is 0. Otherwise a line in the middle says what is missing."""
        gap = f"\n[... {self.cut_bytes:,} bytes cut ...]\n".encode() if self.cut_bytes else b""
        return self.head + gap + self.tail

    @property
    def text(self) -> str:
        """For display only."""
        return self.output.decode(errors="replace")


class Process(Protocol):
    """A two-way stream to a process inside. Put `asyncio.timeout` around a wait for it."""

    @property
    def stderr(self) -> bytes:
        """The head and tail of what it has written there, as far as its output has been read."""

    async def send(self, data: bytes) -> None:
        """Write to its stdin. What is sent to a process that has ended is dropped."""

    async def readline(self, max_bytes: int = TRANSFER_BYTES) -> bytes:
        """Return the next line of its stdout, or b"" at the end. Raises TooLarge or SandboxGone."""

    async def wait(self) -> int:
        """Drop the rest of its stdout, and return its exit code."""


class Sandbox(Protocol):
    """An isolated place in which to run commands and keep files.

    Any method may raise SandboxGone. Paths that are relative start at `workdir`.
    """

    @property
    def workdir(self) -> str:
        """Where each command starts."""

    @property
    def digest(self) -> str:
        """A reference to exactly the image that it runs, or "local"."""

    @property
    def scratch(self) -> str:
        """A folder outside `workdir` for the harness's own files. Commands can reach it."""

    async def run(
        self,
        command: str,
        *,
        timeout: float = COMMAND_SECONDS,
        max_output: int = OUTPUT_BYTES,
        stdin: bytes = b"",
        stop_when_cut: bool = False,
    ) -> CommandResult:
        """Run bash text in a new shell. What it leaves in the background lives on.

        At the timeout, or when the caller is cancelled, it is killed with all that it started.
        """

    async def capture(
        self,
        command: str,
        *,
        timeout: float = PATIENCE_SECONDS,
        max_bytes: int = TRANSFER_BYTES,
        stdin: bytes = b"",
    ) -> bytes:
        """Return the whole stdout of a command that must succeed. Raises CommandError or TooLarge."""

    async def read(self, path: str, *, max_bytes: int = TRANSFER_BYTES) -> bytes:
        """Return a file's bytes. Raises FileNotFoundError for what is no regular file, or TooLarge."""

    async def write(self, path: str, content: bytes) -> None:
        """Create or replace a file, and the folders above it."""

    async def snapshot(self, folder: str = ".", *, max_bytes: int = TRANSFER_BYTES) -> bytes:
        """Return a tar archive of the folder. Raises TooLarge."""

    async def restore(self, snapshot: bytes, folder: str = ".") -> None:
        """Make the folder hold exactly what the archive does."""

    def spawn(self, command: str) -> AbstractAsyncContextManager[Process]:
        """Start bash text to talk to. On leaving, it is killed with all that it started."""

    async def stop_processes(self) -> None:
        """Kill all that earlier commands left running."""
