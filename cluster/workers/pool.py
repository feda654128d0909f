"""All that the coordinator knows of its workers. `ray_pool.py` provides them on Ray."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from markethall.cluster.workers import protocol
from markethall.results.health import NodeHealth
from markethall.results.records import Needs


@dataclass(frozen=True)
class WorkerLost:
    """A worker has died, gone silent or left with its node, and these leases have ended with it."""

    leases: Sequence[int]
    reason: str


PoolEvent = protocol.TrialReport | protocol.Notice | WorkerLost


class Worker(Protocol):
    """One process that runs trials."""

    address: str
    """The address of its node."""

    def send(self, command: protocol.Command) -> None:
        """Hold the command until the pool is flushed, which happens only after a commit."""


class WorkerPool(Protocol):
    """The workers of one run."""

    def place(self, needs: Sequence[Needs]) -> Worker | None:
        """Return a worker with room for all of these trials at once, if there is one now."""

    def obstacles(self, needs: Sequence[Needs]) -> str | None:
        """Say why no node takes these trials, or return None while some node has yet to describe itself."""

    def occupy(self, worker: Worker, lease: int, needs: Needs) -> None:
        """Count a new lease against the room of the worker that `place` returned."""

    def vacate(self, lease: int, seconds: float) -> None:
        """Free the room of a lease that ended after so many seconds."""

    def receive(self, seconds: float) -> Iterator[PoolEvent]:
        """Wait at most so long for an event, and yield all that have come."""

    def flush(self) -> None:
        """Deliver the commands that the workers hold."""

    def health(self) -> list[NodeHealth]:
        """Describe each node."""

    def clean_up(self) -> None:
        """Remove what the run left on the nodes. Every lease has ended."""

    def abandon(self) -> None:
        """Drop the commands that are held, and have every worker cancel its trials and clean up."""
