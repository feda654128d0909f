"""`ray start`, with token authentication on and the defaults that contact outside hosts off."""

import os
import socket
from pathlib import Path

from markethall.cluster.ray_runtime.private_names import start_node
from markethall.cluster.ray_runtime.session import (
    LOOPBACK_ONLY,
    OBJECT_STORE_BYTES,
    RAY_ENVIRONMENT,
    route_to,
)
from markethall.results.errors import InputError

_WORKER_PORTS = range(10002, 20000)
"""Ray's defaults."""


def serve_head(host: str, port: int, cpus: int | None, temp_dir: Path | None) -> None:
    """Run a cluster's head node until it is stopped."""
    if port in _WORKER_PORTS:
        raise InputError(
            f"Ray keeps ports {_WORKER_PORTS[0]} to {_WORKER_PORTS[-1]} for its workers; give another --port"
        )
    try:
        with socket.create_server((host, port)) as probe:
            own_address = probe.getsockname()[0]
    except OSError as error:
        raise InputError(
            f"cannot listen on {host}:{port}: {error.strerror}; check --host and --port"
        ) from None
    folder = [f"--temp-dir={temp_dir.resolve()}"] if temp_dir else []
    _serve(["--head", f"--port={port}", "--include-dashboard=false", *folder], own_address, cpus)


def serve_worker(address: str, cpus: int | None) -> None:
    """Run a node that joins the head at `address`, until it is stopped."""
    _serve([f"--address={address}"], route_to(address), cpus)


def _serve(arguments: list[str], own_address: str, cpus: int | None) -> None:
    if not (os.environ.get("RAY_AUTH_TOKEN") or os.environ.get("RAY_AUTH_TOKEN_PATH")):
        raise InputError(
            "set RAY_AUTH_TOKEN to the same long secret on every node; `openssl rand -hex 32` makes one"
        )
    os.environ.update(RAY_ENVIRONMENT, RAY_AUTH_MODE="token")
    # Ray would wait for our workers to be idle, which to its eyes they never are.
    os.environ.setdefault("RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S", "0")
    if own_address.startswith("127."):  # or Ray would take a public address in its place
        os.environ.update(LOOPBACK_ONLY)
    arguments += [f"--node-ip-address={own_address}", f"--object-store-memory={OBJECT_STORE_BYTES}"]
    arguments += ["--num-gpus=0", "--disable-usage-stats", "--block"]
    arguments += ["--no-monitor", "--include-log-monitor=false"]
    if cpus is not None:
        arguments.append(f"--num-cpus={cpus}")
    start_node(arguments, own_address)
