"""The Docker engine, and the containers of ours that it holds. Every function here blocks."""

import shutil
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import docker
from docker.errors import APIError, DockerException, NotFound
from urllib3.exceptions import HTTPError

from markethall.results.errors import InfrastructureError
from markethall.sandbox.settings import KILL_SECONDS, PATIENCE_SECONDS

LABEL = "markethall"
"""Every container of ours has it, and `markethall.run`, `.trial` and `.lease` when a trial started it."""
_PING_SECONDS = 20
_CONFLICT = 409
_REMOVAL_POLL_SECONDS = 0.05


@dataclass(frozen=True, slots=True)
class EngineInfo:
    """What a Docker engine has to offer: its size and its images."""

    version: str
    cpus: int
    memory_bytes: int
    free_disk_bytes: int | None
    """None when the engine's folder cannot be seen from here, as with an engine in a virtual machine."""
    images: frozenset[str]
    """Every name and digest of the local images. One tagged `latest` is also there without its tag."""


@dataclass(frozen=True, slots=True)
class Container:
    """A container that markethall started, and the lease that it was started for."""

    id: str
    run: str
    trial: str
    lease: str
    state: str
    age_seconds: float


def connect(timeout: float = PATIENCE_SECONDS) -> Any:
    """Return a low-level client of the engine that the environment names."""
    return docker.from_env(timeout=timeout).api


@contextmanager
def engine_faults(action: str) -> Iterator[None]:
    """Turn any failure of the engine into an InfrastructureError that names the action."""
    try:
        yield
    except (DockerException, HTTPError, OSError) as error:
        raise InfrastructureError(f"Docker could not {action}: {explanation(error)}") from None


def explanation(error: Exception) -> str:
    return str(getattr(error, "explanation", None) or error)


def engine_info() -> EngineInfo | None:
    """Describe the engine, or return None when none answers."""
    try:
        with engine_faults("describe itself"), closing(connect(_PING_SECONDS)) as api:
            info, images = api.info(), api.images()
    except InfrastructureError:
        return None
    names = {
        name
        for image in images
        for name in [image["Id"], *(image.get("RepoTags") or ()), *(image.get("RepoDigests") or ())]
        if not name.startswith("<none>")
    }
    names |= {name.removesuffix(":latest") for name in names}
    return EngineInfo(
        info["ServerVersion"], info["NCPU"], info["MemTotal"], free_disk(info), frozenset(names)
    )


def free_disk(info: Mapping[str, Any]) -> int | None:
    try:
        return shutil.disk_usage(info["DockerRootDir"]).free
    except (OSError, KeyError):
        return None


def container_labels(labels: Mapping[str, str]) -> dict[str, str]:
    return {LABEL: "sandbox"} | {f"{LABEL}.{key}": str(value) for key, value in labels.items()}


def containers(run: str | None = None) -> list[Container]:
    """List our containers on this engine, whatever their state: all of them, or one run's."""
    wanted = [f"{LABEL}=sandbox", *([] if run is None else [f"{LABEL}.run={run}"])]
    with engine_faults("list containers"), closing(connect()) as api:
        found = api.containers(all=True, filters={"label": wanted})
    return [
        Container(
            id=row["Id"],
            run=row["Labels"].get(f"{LABEL}.run", ""),
            trial=row["Labels"].get(f"{LABEL}.trial", ""),
            lease=row["Labels"].get(f"{LABEL}.lease", ""),
            state=row["State"],
            age_seconds=time.time() - row["Created"],
        )
        for row in found
    ]


def leftover_containers(older_than: float = PATIENCE_SECONDS) -> list[Container]:
    """List our containers that will never go by themselves, such as one that was created but never started.

    A running container is not among them: it runs only for as long as its owner is heard from.
    """
    return [one for one in containers() if one.state != "running" and one.age_seconds >= older_than]


def remove_all(unwanted: Collection[Container]) -> int:
    with engine_faults("remove containers"), closing(connect()) as api:
        for container in unwanted:
            remove_container(api, container.id)
    return len(unwanted)


def remove_container(api: Any, name: str) -> None:
    """Remove a container and wait until it is gone, even if the engine was already removing it."""
    deadline = time.monotonic() + KILL_SECONDS
    with engine_faults(f"remove the container {name}"):
        while True:
            try:
                api.remove_container(name, v=True, force=True)
                return
            except NotFound:
                return
            except APIError as error:
                if error.status_code != _CONFLICT or time.monotonic() > deadline:
                    raise
            time.sleep(_REMOVAL_POLL_SECONDS)
