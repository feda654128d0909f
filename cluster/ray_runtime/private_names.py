"""Every use of Ray's private names, for the things that Ray has no setting for.

A patch whose target has moved can fail silently, and Ray would then contact outside hosts. So each function
here first checks that Ray is of the minor version that was tested.
"""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from unittest import mock

from markethall.results.errors import InfrastructureError, InputError

TESTED_RAY = "2.61"

_NO_DASHBOARD_AGENT = [
    "--dashboard_agent_command=sh -c cat",  # the raylet must have one; this ends when the raylet does
    "--dashboard_agent_listen_port=-1",
    "--metrics-agent-port=-1",
    "--metrics_export_port=-1",
]
"""The agent has nothing to do, and kills its node if a busy machine takes over 15 seconds to load it."""


def check_version() -> None:
    """Raise InputError unless the installed Ray is of the tested minor version."""
    import ray

    if not ray.__version__.startswith(f"{TESTED_RAY}."):
        raise InputError(
            f"Ray {ray.__version__} is installed, and markethall can keep only Ray {TESTED_RAY} from "
            f"contacting outside hosts; run `pip install 'ray~={TESTED_RAY}.0'`"
        )


def init_local(folder: Path, **options: Any) -> None:
    """Start a Ray of our own on loopback, with its logs and sockets in `folder`."""
    import ray
    from ray._private.node import Node

    with (
        _contained_node("127.0.0.1"),
        # One machine needs no autoscaler, and workers send their own logs. `ray.init` has no such settings.
        mock.patch.object(Node, "start_monitor"),
        mock.patch.object(Node, "start_log_monitor"),
    ):
        ray.init("local", _temp_dir=str(folder), **options)


def init_joined(address: str, own_address: str, **options: Any) -> None:
    """Join a cluster. Without `own_address`, Ray would ask for the route to a public resolver."""
    import ray

    check_version()
    ray.init(address, _node_ip_address=own_address, **options)


def start_node(arguments: list[str], own_address: str) -> None:
    """Run `ray start` in this process, where the patches apply to it."""
    from ray.scripts.scripts import start

    with _contained_node(own_address):
        start.main(arguments, "markethall node")


@contextmanager
def quiet_driver() -> Iterator[None]:
    """Have Ray read the environment again, and keep it from printing a worker's death to stdout."""
    check_version()
    from ray._raylet import AuthenticationTokenLoader, Config  # type: ignore[attr-defined]

    Config.initialize("")
    AuthenticationTokenLoader.instance().reset_cache()
    with mock.patch("ray._private.worker.print_to_stdstream", lambda *_, **__: None):
        yield


@contextmanager
def own_sessions() -> Iterator[None]:
    """Give the Ray processes that start within this block process groups of their own, and then empty them.

    Ctrl-C signals a whole process group, and would end the workers with their calls in flight. They still
    end when this process is killed.
    """
    check_version()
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
def _contained_node(own_address: str) -> Iterator[None]:
    """Keep a node that starts within this block from contacting anything outside the cluster."""
    check_version()
    from ray._private import ray_constants, services
    from ray._private.node import Node

    start_process = services.start_ray_process

    def start(command: list[str], process_type: str, *more: Any, **options: Any) -> Any:
        extra = _NO_DASHBOARD_AGENT if process_type == "raylet" else []
        return start_process([*command, *extra], process_type, *more, **options)

    with (
        mock.patch.object(Node, "start_api_server"),  # it probes cloud metadata addresses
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
