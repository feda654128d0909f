"""What a user may set about a sandbox, and the bounds that are ours."""

from typing import Any, Literal

from pydantic import Field

from markethall.results.settings import Settings

COMMAND_SECONDS = 120.0
"""For a command that is given no timeout."""
OUTPUT_BYTES = 16_000
"""Kept of a command's output, half from each end, when no other bound is given."""
TRANSFER_BYTES = 64 * 2**20
"""The largest file, snapshot or line that is read out of a sandbox, when no other bound is given."""
PATIENCE_SECONDS = 300.0
"""For our own work, such as starting a container or copying a file, on a machine under heavy load."""
KILL_SECONDS = 30.0
"""For processes to go once they are killed."""


class SandboxSettings(Settings):
    """A sweep's `sandbox` table: the back end, the image and the limits.

    The local back end enforces none of the limits, and cannot cut off the network.
    """

    backend: Literal["docker", "local"] = "docker"
    """A container, or a temporary folder that isolates nothing."""
    image: str = Field(default="python:3.12-bookworm", min_length=1)
    """For work that has no image of its own. It needs bash, git, tar and Python 3.11 or later."""
    pull: bool = True
    """Pull an image that is missing."""
    memory_mb: int = Field(default=4096, ge=32)
    """Each container's memory."""
    cpus: float = Field(default=2.0, ge=0.01)
    """The most CPUs that it may use."""
    pids: int = Field(default=1024, ge=32)
    """The most processes and threads that it may hold."""
    lifetime_seconds: int = Field(default=300, ge=1)
    """How long it outlives the last sign of life from a frozen owner. A dead owner's ends at once."""
    network: bool = False
    """Give the grading of patches a network. An agent never has one."""
    allow_on_host: tuple[str, ...] = ()
    """The models, by their agents' names, whose code may run on this machine with the local back end."""

    def limits(self) -> dict[str, Any]:
        """Return the limits that can change what a command does, for a trial's identity."""
        names = {"backend"} if self.backend == "local" else {"backend", "memory_mb", "cpus", "pids"}
        return self.model_dump(mode="json", include=names)
