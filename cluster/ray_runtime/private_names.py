"""Start a Ray node without the parts that we do not use. All reliance on Ray's private names is here.

Ray has no settings for these. Should a later Ray rename one, the patch fails before anything starts.
"""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any
from unittest import mock

from markethall.results.errors import InfrastructureError

_NO_DASHBOARD_AGENT = [
    "--dashboard_agent_command=sh -c cat",  # the raylet must have one; this ends when the raylet does
    "--dashboard_agent_listen_port=-1",
    "--metrics-agent-port=-1",
    "--metrics_export_port=-1",
]
"""The agent has nothing to do, takes seconds to load, and kills the node if that takes over fifteen."""


@contextmanager
def own_sessions() -> Iterator[None]:
    """Ctrl-C signals a whole process group, and would end the workers with their calls in flight.

    So the Ray processes that start within this get groups of their own, which are emptied at its end.
    They still end when this process is killed.
    """
    from ray._private import services

    popen, groups = services.ConsolePopen, []

    def start(*arguments: Any, **options: Any) -> Any:
        process = popen(*arguments, **options, start_new_session=True)
        groups.append(process.pid)
        return process

    try:
        with mock.patch.object(services, "ConsolePopen", start):
            yield
    finally:
        for group in groups:
            with suppress(OSError):
                os.killpg(group, signal.SIGKILL)


@contextmanager
def lean_node(own_address: str) -> Iterator[None]:
    from ray._private import ray_constants, services
    from ray._private.node import Node

    start_process = services.start_ray_process

    def start(command: list[str], process_type: str, *more: Any, **options: Any) -> Any:
        extra = _NO_DASHBOARD_AGENT if process_type == "raylet" else []
        return start_process([*command, *extra], process_type, *more, **options)

    with (
        mock.patch.object(Node, "start_api_server"),  # it probes cloud metadata addresses
        mock.patch.object(Node, "start_monitor"),  # for autoscaling
        mock.patch.object(Node, "start_log_monitor"),
        mock.patch.object(services, "start_ray_process", start),
        # Ray would find its address by asking for the route to a public resolver.
        mock.patch.object(services, "node_ip_address_from_perspective", return_value=own_address),
        # The setting that keeps Ray's other processes on loopback would also forbid this one to join a head.
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", True),
    ):
        try:
            yield
        except Exception as error:  # Ray raises nothing narrower
            raise InfrastructureError(f"Ray could not start: {error}") from None
