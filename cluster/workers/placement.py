"""A machine of the cluster, and whether it has room for a trial."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from markethall.cluster.sweep.settings import ClusterSettings
from markethall.cluster.workers.protocol import Engine
from markethall.results.records import Needs

if TYPE_CHECKING:
    from markethall.cluster.workers.handle import WorkerHandle

SANDBOXES_PER_CPU = 2
SANDBOX_MEMORY_SHARE = 0.85
"""Of the engine's memory. The rest is left to the workers and the system."""


@dataclass(eq=False)
class Node:
    """One machine, with its workers, its sandboxes and what is known of its Docker engine."""

    id: str
    address: str
    cpus: int
    workers: list["WorkerHandle"] = field(default_factory=list)
    sandboxes: dict[int, Needs] = field(default_factory=dict)
    """By lease."""
    engine: Engine | None = None
    surveyed: bool = False
    """Whether it has described its engine. Until then, `engine` is None even where Docker runs."""
    tidying: "WorkerHandle | None" = None
    tidy_at: float = 0.0
    avoid_until: float = 0.0
    """After a worker is lost here, other nodes are preferred for a while."""

    def obstacle(self, needs: Needs, settings: ClusterSettings) -> str | None:
        """Say why the node cannot take the trial now, if it cannot."""
        if not needs.sandbox:
            return None
        if len(self.sandboxes) >= (settings.sandboxes_per_node or SANDBOXES_PER_CPU * self.cpus):
            return "its sandbox slots are full"
        if needs.image is None:
            return None
        if self.engine is None:
            return "no Docker engine answers there"
        free = self.engine.free_disk_bytes
        if free is not None and free < settings.min_free_disk_gb * 1e9:
            return f"Docker has {free / 1e9:.1f} GB of disk free, under cluster.min_free_disk_gb"
        taken = sum(other.memory_mb for other in self.sandboxes.values())
        if taken + needs.memory_mb > self.engine.memory_mb * (SANDBOX_MEMORY_SHARE if taken else 1):
            return (
                f"its engine's {self.engine.memory_mb} MB leave no room for a sandbox of {needs.memory_mb} MB"
            )
        return None

    def has_image(self, image: str | None) -> bool:
        """Whether the node holds the image, or is already pulling it for another trial."""
        if image is None or self.engine is None:
            return False
        running = any(other.image == image for other in self.sandboxes.values())
        return running or bool({image, f"{image}:latest"} & self.engine.images)
