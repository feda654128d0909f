"""The nodes and their workers: where a trial goes, and who has gone silent."""

import math
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import ray

from markethall.cluster.sweep.settings import ClusterSettings
from markethall.cluster.workers import protocol
from markethall.cluster.workers.actor import WorkerConfig
from markethall.cluster.workers.handle import WorkerHandle
from markethall.cluster.workers.placement import Node
from markethall.results.records import Needs

_ROLL_CALL_SECONDS = 2.0
_TIDY_SECONDS = 15.0
_AVOID_SECONDS = 30.0
_TRIALS_BEFORE_ANOTHER_WORKER = 64
_BATCH_SECONDS, _BATCH_RANGE = 0.5, (2, 200)
"""A computing worker is kept this much work ahead, within this many trials."""


@dataclass(frozen=True)
class Loss:
    link: WorkerHandle
    reason: str


class WorkerPool:
    def __init__(self, settings: ClusterSettings, config: WorkerConfig, keys: protocol.SendKeys) -> None:
        self.nodes: dict[str, Node] = {}
        self.lost = 0
        self.needs_docker = False
        self._settings = settings
        self._config = config
        self._keys = keys
        self._roll_call_at = 0.0
        self._compute_seconds = _BATCH_SECONDS
        self._losses: list[Loss] = []
        self._roll_call()

    @property
    def links(self) -> list[WorkerHandle]:
        return [link for node in self.nodes.values() for link in node.links]

    @property
    def tidying(self) -> bool:
        return any(node.tidying for node in self.nodes.values())

    @property
    def surveying(self) -> bool:
        """Some node has yet to say whether it has Docker."""
        return self.needs_docker and not all(node.surveyed for node in self.nodes.values())

    def place(self, needs: Needs) -> WorkerHandle | None:
        """A worker with room for the trial, on a node that has its image if there is one."""
        self.needs_docker |= needs.image is not None
        now = time.monotonic()

        def preference(node: Node) -> tuple[bool, bool, float]:
            load = sum(len(link.leases) for link in node.links if link.computes == needs.cpu_bound)
            crowding = len(node.sandboxes) if needs.sandbox else load
            return node.avoid_until > now, not node.has_image(needs.image), crowding / node.cpus

        for node in sorted(self.nodes.values(), key=preference):
            if node.obstacle(needs, self._settings) is None and (link := self._worker(node, needs.cpu_bound)):
                return link
        return None

    def obstacles(self, needs: Needs) -> str:
        reasons = [f"{node.address}: {node.obstacle(needs, self._settings)}" for node in self.nodes.values()]
        return "; ".join(reasons) or "the cluster has no node with a CPU"

    def occupy(self, link: WorkerHandle, lease: int, needs: Needs) -> None:
        link.leases.add(lease)
        if needs.sandbox:
            self.nodes[link.node_id].sandboxes[lease] = needs

    def vacate(self, link: WorkerHandle, lease: int, seconds: float) -> None:
        if link.computes and link.leases:
            self._compute_seconds += 0.1 * (seconds / len(link.leases) - self._compute_seconds)
        link.leases.discard(lease)
        if node := self.nodes.get(link.node_id):
            node.sandboxes.pop(lease, None)

    def receive(self, seconds: float) -> Iterator[protocol.TrialReport | protocol.Notice]:
        """Wait up to `seconds` for the first worker to report, then take from all that have."""
        callers = {call: link for link in self.links for call in [link.poll, *link.pushes] if call}
        if not callers:
            time.sleep(seconds)
            return
        ready, _ = ray.wait(list(callers), timeout=seconds)
        if ready and len(callers) > 1:
            ready, _ = ray.wait(list(callers), num_returns=len(callers), timeout=0)
        for call in ready:
            link = callers[call]
            node = self.nodes[link.node_id]
            if link not in node.links:
                continue
            try:
                reports = link.receive(call)
            except ray.exceptions.RayError as error:
                self._lose(link, f"its process ended ({type(error).__name__})")
                continue
            for report in reports:
                if isinstance(report, protocol.Tidied):
                    node.engine, node.surveyed, node.tidying = report.engine, True, None
                elif isinstance(report, protocol.ShutdownDone):
                    link.closed = True
                else:
                    yield report

    def losses(self) -> list[Loss]:
        """The workers that have died, gone silent or left with their node since this was last asked."""
        for link in self.links:
            allowed = self._settings.batch_seconds if link.computes else self._settings.lease_seconds
            if link.silent_for(allowed):
                self._lose(link, f"it was silent for over {allowed:g} s")
        if time.monotonic() >= self._roll_call_at:
            self._roll_call()
        losses, self._losses = self._losses, []
        return losses

    def tidy(self, live_leases: Collection[int], last_lease: int, *, at_once: bool = False) -> None:
        """Have each node remove what ended leases left behind, and describe its engine."""
        if not self.needs_docker:
            return
        now = time.monotonic()
        for node in self.nodes.values():
            if node.tidying is None and (at_once or now >= node.tidy_at):
                node.tidying = next((link for link in node.links if not link.computes), None) or self._hire(
                    node
                )
                cache_bytes = int(self._settings.image_cache_gb * 1e9)
                node.tidying.send(protocol.Tidy(frozenset(live_leases), last_lease, cache_bytes))
                node.tidy_at = now + _TIDY_SECONDS

    def flush(self) -> None:
        for link in self.links:
            link.flush()

    def _worker(self, node: Node, computes: bool) -> WorkerHandle | None:
        links = [link for link in node.links if link.computes == computes]
        idlest = min(links, key=lambda link: len(link.leases), default=None)
        busy = idlest is None or len(idlest.leases) >= (1 if computes else _TRIALS_BEFORE_ANOTHER_WORKER)
        if busy and len(links) < (self._settings.workers_per_node or node.cpus):
            return self._hire(node, computes=computes)
        fewest, most = _BATCH_RANGE
        batch = min(most, max(fewest, _BATCH_SECONDS / max(self._compute_seconds, 1e-6)))
        return None if idlest is None or (computes and len(idlest.leases) >= batch) else idlest

    def _hire(self, node: Node, *, computes: bool = False) -> WorkerHandle:
        node.links.append(WorkerHandle(node.id, self._config, self._keys, computes=computes))
        return node.links[-1]

    def _lose(self, link: WorkerHandle, reason: str) -> None:
        node = self.nodes[link.node_id]
        node.links.remove(link)
        node.avoid_until = time.monotonic() + _AVOID_SECONDS
        node.tidy_at = self._roll_call_at = 0.0
        if node.tidying is link:
            node.tidying = None
        link.kill()
        self.lost += 1
        self._losses.append(Loss(link, f"the worker on {node.address} was lost: {reason}"))

    def _roll_call(self) -> None:
        self._roll_call_at = time.monotonic() + _ROLL_CALL_SECONDS
        described = ray.nodes()  # type: ignore[no-untyped-call]
        alive = {node["NodeID"]: node for node in described if node["Alive"] and node["Resources"].get("CPU")}
        for node_id in self.nodes.keys() - alive.keys():
            for link in list(self.nodes[node_id].links):
                self._lose(link, "its node left the cluster")
            del self.nodes[node_id]
        for node_id in sorted(alive.keys() - self.nodes.keys()):
            node = alive[node_id]
            self.nodes[node_id] = Node(
                node_id, node["NodeManagerAddress"], math.ceil(node["Resources"]["CPU"])
            )
