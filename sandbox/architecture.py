"""Whether an engine can run an image that was built for another kind of processor. Everything here blocks."""

import re
import uuid
from collections.abc import Collection
from contextlib import closing
from typing import Any

from docker.errors import APIError

from markethall.results.errors import InputError
from markethall.sandbox.engine import connect, container_labels, engine_faults, remove_container
from markethall.sandbox.settings import PATIENCE_SECONDS

_DOCKER_NAMES = {"x86_64": "amd64", "aarch64": "arm64"}
_IN_A_NAME = re.compile(r"sweb\.eval\.(x86_64|arm64)\.")
"""SWE-bench's images carry their architecture in their names, so it is known before they are pulled."""
_emulated: set[str] = set()
"""The architectures that this process has seen its engine emulate."""


def require_runnable(api: Any, image: str) -> str | None:
    """Return a local image's architecture if it is emulated. Raise InputError if it cannot run at all."""
    own, theirs = _architecture(api.info()), _architecture(api.inspect_image(image))
    if not own or theirs in (own, ""):
        return None
    if theirs not in _emulated and not _starts(api, image):
        raise InputError(
            f"the image {image} is built for {theirs}, and this {own} machine cannot run it. "
            f"Use an {theirs} machine, or turn on emulation in Docker."
        )
    _emulated.add(theirs)
    return theirs


def architecture_notes(present: Collection[str], missing: Collection[str]) -> list[str]:
    """Check the images that are here, and say which of all of them need emulation."""
    with engine_faults("check the images' architecture"), closing(connect()) as api:
        own = _architecture(api.info())
        foreign = [theirs for image in sorted(present) if (theirs := require_runnable(api, image))]
    named = (_DOCKER_NAMES.get(match[1], match[1]) for match in map(_IN_A_NAME.search, missing) if match)
    foreign += [theirs for theirs in named if own and theirs != own]
    if not foreign:
        return []
    return [
        f"{len(foreign)} image(s) are built for {foreign[0]}, and need emulation on this {own} machine. "
        "That is several times slower, so commands and tests may run out of time."
    ]


def _architecture(described: Any) -> str:
    name = described.get("Architecture") or ""
    return _DOCKER_NAMES.get(name, name)


def _starts(api: Any, image: str) -> bool:
    name = f"markethall-{uuid.uuid4().hex[:16]}"
    config = {
        "Image": image,
        "Entrypoint": ["bash", "-c", ":"],
        "Cmd": [],
        "Labels": container_labels({}),
        "HostConfig": {"NetworkMode": "none", "CapDrop": ["ALL"]},
    }
    api.create_container_from_config(config, name)
    try:
        api.start(name)
        return bool(api.wait(name, timeout=PATIENCE_SECONDS)["StatusCode"] == 0)
    except APIError:
        return False
    finally:
        remove_container(api, name)
