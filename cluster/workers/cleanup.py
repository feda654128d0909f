"""What a node does between trials to keep its Docker engine clean."""

from contextlib import suppress

from markethall.cluster.workers.protocol import Engine, Tidy
from markethall.results.errors import InfrastructureError


def tidy(run_label: str, order: Tidy) -> Engine | None:
    """Carry out a `Tidy` order. What cannot be removed now is tried again at the next one."""
    from markethall.sandbox.engine import containers, engine_info, remove_all
    from markethall.sandbox.images import evict_images

    def ended(lease: str) -> bool:
        return lease.isdecimal() and int(lease) <= order.last_lease and int(lease) not in order.live_leases

    with suppress(InfrastructureError, OSError):
        remove_all([container for container in containers(run_label) if ended(container.lease)])
        evict_images(order.image_cache_bytes)
    info = engine_info()
    return None if info is None else Engine(info.memory_bytes >> 20, info.free_disk_bytes, info.images)
