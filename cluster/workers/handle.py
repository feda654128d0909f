"""The coordinator's handle on one Ray worker."""

import time
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from markethall.cluster.workers import protocol
from markethall.cluster.workers.actor import WorkerActor, WorkerConfig

_START_SECONDS = 120.0
"""A new process imports its libraries before it can answer."""


class WorkerHandle:
    """Starts a worker, and carries messages to and from it.

    Commands go out in batches, and one call always waits on the worker to bring its reports back.
    """

    def __init__(
        self, node_id: str, address: str, config: WorkerConfig, keys: protocol.SendKeys, *, computes: bool
    ) -> None:
        self.node_id = node_id
        self.address = address
        self.computes = computes
        """It runs trials that never wait, one after another."""
        self.leases: set[int] = set()
        self.closed = False
        self.heard_at = time.monotonic()
        self.started = False
        self.poll: ray.ObjectRef[Any] | None = None
        self.pushes: list[ray.ObjectRef[Any]] = []
        self._commands: list[protocol.Command] = []
        self._batches = 0
        # Ray must never restart or retry: it would run paid work again without telling us.
        actor_class: Any = ray.remote(WorkerActor)
        self._actor = actor_class.options(
            num_cpus=0,
            max_restarts=0,
            max_task_retries=0,
            scheduling_strategy=NodeAffinitySchedulingStrategy(node_id, soft=False),
        ).remote(config)
        self.send(keys)
        self.flush()

    def send(self, command: protocol.Command) -> None:
        """Hold a command until `flush`, which the coordinator calls only after it has committed."""
        self._commands.append(command)

    def shut_down(self) -> None:
        """Replace the commands that are held with `Shutdown`."""
        self._commands = [protocol.Shutdown()]

    def flush(self) -> None:
        """Deliver the commands that are held, and ask for reports unless a call already waits for them."""
        collect = self.poll is None
        if not collect and not self._commands:
            return
        call = self._actor.exchange.remote(self._batches, self._commands, collect)
        self._batches += 1
        self._commands = []
        if collect:
            self.poll = call
        else:
            self.pushes.append(call)

    def receive(self, call: "ray.ObjectRef[Any]") -> list[protocol.Report]:
        """Take the result of a call that is ready. Raises RayError when the worker is gone."""
        if call == self.poll:
            self.poll = None
        else:
            self.pushes.remove(call)
        reports: list[protocol.Report] = ray.get(call, timeout=_START_SECONDS)
        self.heard_at, self.started = time.monotonic(), True
        return reports

    def silent_for(self, seconds: float) -> bool:
        """Whether the worker has been silent for so long. One that is starting is given longer."""
        return time.monotonic() - self.heard_at > (seconds if self.started else max(seconds, _START_SECONDS))

    def kill(self) -> None:
        """End the worker's process."""
        ray.kill(self._actor)
