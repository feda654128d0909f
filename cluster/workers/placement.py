"""A machine of the cluster, and whether it has room for a trial."""

from collections.abc import Sequence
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

    def obstacle(self, needs: Sequence[Needs], settings: ClusterSettings) -> str | None:
        """Say why the node cannot take all of these trials now, if it cannot.

        Unless the sweep sets the number of slots, a node that has no sandbox has slots for any one group.
        """
        boxes = [one for one in needs if one.sandbox]
        if not boxes:
            return None
        slots = settings.sandboxes_per_node or max(SANDBOXES_PER_CPU * self.cpus, len(boxes))
        if len(boxes) > slots:
            return f"{len(boxes)} sandboxes must run together, and cluster.sandboxes_per_node is {slots}"
        if len(self.sandboxes) + len(boxes) > slots:
            return "its sandbox slots are full"
        if all(one.image is None for one in boxes):
            return None
        if self.engine is None:
            return "no Docker engine answers there"
        free = self.engine.free_disk_bytes
        if free is not None and free < settings.min_free_disk_gb * 1e9:
            return f"Docker has {free / 1e9:.1f} GB of disk free, under cluster.min_free_disk_gb"
        taken = sum(other.memory_mb for other in self.sandboxes.values())
        wanted = sum(one.memory_mb for one in boxes)
        if taken + wanted > self.engine.memory_mb * (SANDBOX_MEMORY_SHARE if taken else 1):
            what = "a sandbox" if len(boxes) == 1 else f"{len(boxes)} sandboxes, with a total"
            return f"its engine's {self.engine.memory_mb} MB leave no room for {what} of {wanted} MB"
        return None

    def has_image(self, image: str | None) -> bool:
        """Whether the node holds the image, or is already pulling it for another trial."""
        if image is None or self.engine is None:
            return False
        running = any(other.image == image for other in self.sandboxes.values())
        return running or bool({image, f"{image}:latest"} & self.engine.images)
