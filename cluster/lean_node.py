"""Start a Ray node without the parts that we do not use. All reliance on Ray's private names is here.

Ray has no settings for these. Should a later Ray rename one, the patch fails before anything starts.
"""

from collections.abc import Iterator
from contextlib import contextmanager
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
def lean_node(own_address: str) -> Iterator[None]:
    from ray._private import services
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
    ):
        try:
            yield
        except Exception as error:  # Ray raises nothing narrower
            raise InfrastructureError(f"Ray could not start: {error}") from None
