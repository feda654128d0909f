"""The Ray nodes and their workers: where a trial goes, and who has gone silent."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import cast

import ray

from markethall.cluster.sweep.settings import ClusterSettings
from markethall.cluster.workers import protocol
from markethall.cluster.workers.actor import WorkerConfig
from markethall.cluster.workers.handle import WorkerHandle
from markethall.cluster.workers.placement import Node
from markethall.cluster.workers.pool import PoolEvent, Worker, WorkerLost
from markethall.results.health import NodeHealth
from markethall.results.records import Needs

_LIST_NODES_SECONDS = 2.0
_TIDY_SECONDS = 15.0
_LAST_TIDY_SECONDS = 20.0
_AVOID_SECONDS = 30.0
_TRIALS_BEFORE_ANOTHER_WORKER = 64
_BATCH_SECONDS, _BATCH_RANGE = 0.5, (2, 200)
"""A computing worker is kept this much work ahead, within this many trials."""


class RayWorkerPool:
    """The `WorkerPool` of a real run. `pool.py` says what each method promises."""

    def __init__(
        self, settings: ClusterSettings, config: WorkerConfig, keys: protocol.SendKeys, last_lease: int
    ) -> None:
        self._settings = settings
        self._config = config
        self._keys = keys
        self._last_lease = last_lease
        self._nodes: dict[str, Node] = {}
        self._worker_of: dict[int, WorkerHandle] = {}
        """By lease."""
        self._needs_docker = False
        self._list_nodes_at = 0.0
        self._compute_seconds = _BATCH_SECONDS
        self._losses: list[tuple[WorkerHandle, str]] = []
        self._list_nodes()

    @property
    def _workers(self) -> list[WorkerHandle]:
        return [worker for node in self._nodes.values() for worker in node.workers]

    def place(self, needs: Sequence[Needs]) -> WorkerHandle | None:
        """Return a worker with room for the trials, on a node that has their images if there is one."""
        images = {one.image for one in needs if one.image}
        computes, sandbox = all(one.cpu_bound for one in needs), any(one.sandbox for one in needs)
        self._needs_docker |= bool(images)
        now = time.monotonic()

        def preference(node: Node) -> tuple[bool, bool, float]:
            load = sum(len(worker.leases) for worker in node.workers if worker.computes == computes)
            crowding = len(node.sandboxes) if sandbox else load
            return node.avoid_until > now, not all(map(node.has_image, images)), crowding / node.cpus

        for node in sorted(self._nodes.values(), key=preference):
            if node.obstacle(needs, self._settings) is None and (worker := self._pick_worker(node, computes)):
                return worker
        return None

    def obstacles(self, needs: Sequence[Needs]) -> str | None:
        nodes = self._nodes.values()
        if self._needs_docker and not all(node.surveyed for node in nodes):
            return None
        reasons = [f"{node.address}: {node.obstacle(needs, self._settings)}" for node in nodes]
        return "; ".join(reasons) or "the cluster has no node with a CPU"

    def occupy(self, worker: Worker, lease: int, needs: Needs) -> None:
        handle = self._worker_of[lease] = cast(WorkerHandle, worker)
        handle.leases.add(lease)
        self._last_lease = lease
        if needs.sandbox:
            self._nodes[handle.node_id].sandboxes[lease] = needs

    def vacate(self, lease: int, seconds: float) -> None:
        worker = self._worker_of.pop(lease)
        if worker.computes:
            self._compute_seconds += 0.1 * (seconds / len(worker.leases) - self._compute_seconds)
        worker.leases.remove(lease)
        if node := self._nodes.get(worker.node_id):
            node.sandboxes.pop(lease, None)

    def receive(self, seconds: float) -> Iterator[PoolEvent]:
        yield from self._reports(seconds)
        for worker in self._workers:
            allowed = self._settings.batch_seconds if worker.computes else self._settings.lease_seconds
            if worker.silent_for(allowed):
                self._lose(worker, f"it was silent for over {allowed:g} s")
        if time.monotonic() >= self._list_nodes_at:
            self._list_nodes()
        while self._losses:
            worker, reason = self._losses.pop(0)
            yield WorkerLost(list(worker.leases), f"the worker on {worker.address} was lost: {reason}")

    def flush(self) -> None:
        for node in self._nodes.values():
            if self._needs_docker and node.tidying is None and time.monotonic() >= node.tidy_at:
                self._tidy(node)
        for worker in self._workers:
            worker.flush()

    def health(self) -> list[NodeHealth]:
        now, sharing = time.monotonic(), Counter(node.address for node in self._nodes.values())
        return [
            NodeHealth(
                node.address if sharing[node.address] == 1 else f"{node.address}/{node.id[:6]}",
                node.cpus,
                len(node.workers),
                max((now - worker.heard_at for worker in node.workers), default=0.0),
                len(node.sandboxes),
                node.engine.free_disk_bytes if node.engine else None,
            )
            for node in self._nodes.values()
        ]

    def clean_up(self) -> None:
        def is_tidy() -> bool:
            return not any(node.tidying for node in self._nodes.values())

        if self._needs_docker:
            self._wait_until(is_tidy, _LAST_TIDY_SECONDS)  # an order under way spares leases that have ended
            for node in self._nodes.values():
                self._tidy(node)
            self._wait_until(is_tidy, _LAST_TIDY_SECONDS)

    def abandon(self) -> None:
        for worker in self._workers:
            worker.shut_down()
        self._wait_until(lambda: all(worker.closed for worker in self._workers), protocol.CLEAN_UP_SECONDS)

    def _wait_until(self, done: Callable[[], bool], seconds: float) -> None:
        """Keep talking to the workers, and drop their reports, which the coordinator no longer takes."""
        deadline = time.monotonic() + seconds
        while not done() and time.monotonic() < deadline:
            for worker in self._workers:
                worker.flush()
            list(self._reports(0.1))

    def _reports(self, seconds: float) -> Iterator[protocol.TrialReport | protocol.Notice]:
        """Wait up to `seconds` for the first worker to report, then take from all that have."""
        callers = {call: worker for worker in self._workers for call in [worker.poll, *worker.pushes] if call}
        if not callers:
            time.sleep(seconds)
            return
        ready, _ = ray.wait(list(callers), timeout=seconds)
        if ready and len(callers) > 1:
            ready, _ = ray.wait(list(callers), num_returns=len(callers), timeout=0)
        for call in ready:
            worker = callers[call]
            node = self._nodes[worker.node_id]
            if worker not in node.workers:
                continue
            try:
                reports = worker.receive(call)
            except ray.exceptions.RayError as error:
                self._lose(worker, f"its process ended ({type(error).__name__})")
                continue
            for report in reports:
                if isinstance(report, protocol.Tidied):
                    node.engine, node.surveyed, node.tidying = report.engine, True, None
                elif isinstance(report, protocol.ShutdownDone):
                    worker.closed = True
                else:
                    yield report

    def _tidy(self, node: Node) -> None:
        """Have the node remove what ended leases left behind, and describe its engine."""
        node.tidying = next((one for one in node.workers if not one.computes), None) or self._start_worker(
            node
        )
        cache_bytes = int(self._settings.image_cache_gb * 1e9)
        node.tidying.send(protocol.Tidy(frozenset(self._worker_of), self._last_lease, cache_bytes))
        node.tidy_at = time.monotonic() + _TIDY_SECONDS

    def _pick_worker(self, node: Node, computes: bool) -> WorkerHandle | None:
        workers = [worker for worker in node.workers if worker.computes == computes]
        idlest = min(workers, key=lambda worker: len(worker.leases), default=None)
        busy = idlest is None or len(idlest.leases) >= (1 if computes else _TRIALS_BEFORE_ANOTHER_WORKER)
        if busy and len(workers) < (self._settings.workers_per_node or node.cpus):
            return self._start_worker(node, computes=computes)
        fewest, most = _BATCH_RANGE
        batch = min(most, max(fewest, _BATCH_SECONDS / max(self._compute_seconds, 1e-6)))
        return None if idlest is None or (computes and len(idlest.leases) >= batch) else idlest

    def _start_worker(self, node: Node, *, computes: bool = False) -> WorkerHandle:
        node.workers.append(WorkerHandle(node.id, node.address, self._config, self._keys, computes=computes))
        return node.workers[-1]

    def _lose(self, worker: WorkerHandle, reason: str) -> None:
        node = self._nodes[worker.node_id]
        node.workers.remove(worker)
        node.avoid_until = time.monotonic() + _AVOID_SECONDS
        node.tidy_at = self._list_nodes_at = 0.0
        if node.tidying is worker:
            node.tidying = None
        worker.kill()
        self._losses.append((worker, reason))

    def _list_nodes(self) -> None:
        self._list_nodes_at = time.monotonic() + _LIST_NODES_SECONDS
        described = ray.nodes()  # type: ignore[no-untyped-call]
        alive = {node["NodeID"]: node for node in described if node["Alive"] and node["Resources"].get("CPU")}
        for node_id in self._nodes.keys() - alive.keys():
            for worker in list(self._nodes[node_id].workers):
                self._lose(worker, "its node left the cluster")
            del self._nodes[node_id]
        for node_id in sorted(alive.keys() - self._nodes.keys()):
            node = alive[node_id]
            self._nodes[node_id] = Node(
                node_id, node["NodeManagerAddress"], math.ceil(node["Resources"]["CPU"])
            )
