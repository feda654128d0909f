"""How a command in a sandbox can end: its result, and the errors."""

from dataclasses import dataclass

from markethall.results.errors import InfrastructureError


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
