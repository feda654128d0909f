"""Find, pull and evict images. Every function here blocks.

One small file for each image that we pulled is kept in the user's cache folder. Its time of change is
the image's last use. Only an image with such a file is ever evicted.
"""

import json
import logging
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from docker.errors import APIError, NotFound

from markethall.results.errors import InfrastructureError, InputError
from markethall.results.records import digest
from markethall.sandbox.cache import cache_folder, locked
from markethall.sandbox.engine import connect, engine_faults, explanation, free_disk

UNPACKED_PER_DOWNLOADED = 3.0
"""A guess at how much larger an image is on disk than on the wire."""
SPARE_DISK_BYTES = 2 * 10**9
"""A pull that would leave less than this is stopped."""
PULL_LIMIT_WAITS = (30, 60, 120, 300, *[900] * 26)
"""Seconds between tries while a registry refuses pulls. They outlast Docker Hub's window of six hours."""
_LOG_EVERY_SECONDS = 5
_REFUSED = (400, 401, 403, 404)
_CONFLICT = 409
_PULL_LIMIT = re.compile(r"too ?many ?requests|rate limit", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class PullProgress:
    """How far the download of an image has come."""

    image: str
    downloaded_bytes: int
    total_bytes: int
    """Of the layers announced so far, so it grows at first."""
    disk_bytes: int
    """An estimate of the room that those layers will take."""

    def __str__(self) -> str:
        return (
            f"pulling {self.image}: {self.downloaded_bytes / 1e6:,.0f} of {self.total_bytes / 1e6:,.0f} MB, "
            f"about {self.disk_bytes / 1e9:.1f} GB on disk"
        )


def image_digest(name: str) -> str | None:
    """Return a reference to exactly this local image, or None when it is missing.

    It is `repository@sha256:...` for an image from a registry, which any machine can pull, else its id.
    """
    with engine_faults(f"inspect {name}"), closing(connect()) as api:
        image = _inspect(api, name)
    return None if image is None else _digest_of(image)


def own_image_digest(name: str) -> str | None:
    """Return the digest of an image that the user put here, or None if it is missing or we pulled it.

    So the answer changes when the user changes the image, and not when we pull or evict it.
    """
    with engine_faults(f"inspect {name}"), closing(connect()) as api:
        image = _inspect(api, name)
    return None if image is None or _record(image["Id"]).exists() else _digest_of(image)


def pull_obstacle(name: str) -> str | None:
    """Say why the image could not be pulled, or None. It asks the registry, and downloads nothing."""
    with engine_faults(f"look up {name}"), closing(connect()) as api:
        try:
            api.inspect_distribution(name)
        except APIError as error:
            return None if _PULL_LIMIT.search(str(error)) else explanation(error)
    return None


def ensure_image(
    name: str, progress: Callable[[PullProgress], None] | None = None, *, pull: bool = True
) -> str:
    """Pull the image if it is missing, and return its digest. Progress is also logged, as INFO.

    Raises InputError when there is no such image to be had, and InfrastructureError when a pull breaks
    off or would fill the disk.
    """
    with engine_faults(f"pull {name}"), closing(connect()) as api:
        image = _inspect(api, name)
        if image is None:
            if name.startswith("sha256:"):
                raise InfrastructureError(
                    f"this machine lacks the image {name[:19]}, which was built locally. Copy it to every "
                    "node with `docker save` and `docker load`, or put it in a registry."
                )
            if not pull:
                raise InputError(f"the image {name} is missing, and pulling is off. Build or load it first.")
            with locked(_folder() / f"{digest(name)}.lock"):
                image = _inspect(api, name) or _pull_when_allowed(api, name, progress)
    with suppress(OSError):
        os.utime(_record(image["Id"]))
    return _digest_of(image)


def evict_images(limit_bytes: int, keep: frozenset[str] = frozenset()) -> list[str]:
    """Remove images that we pulled, least lately used first, until the rest fit the limit.

    One that a container uses, or that is named in `keep`, stays. Returns the names of those that went.
    Shared layers count once for each image, so the disk in use is at most the limit.
    """
    with engine_faults("evict images"), closing(connect()) as api:
        ours = list(_pulled(api))
        busy = {container["ImageID"] for container in api.containers(all=True)}
        total = sum(image["Size"] for _, image in ours)
        evicted = []
        for name, image in ours:
            if total <= limit_bytes:
                break
            if image["Id"] not in busy and name not in keep and _remove(api, name, image):
                total -= image["Size"]
                evicted.append(name)
    return evicted


def _inspect(api: Any, name: str) -> Mapping[str, Any] | None:
    try:
        image: Mapping[str, Any] = api.inspect_image(name)
    except NotFound:
        return None
    except APIError as error:
        if error.status_code in _REFUSED:
            raise InputError(f"{name!r} is not the name of an image: {explanation(error)}") from None
        raise
    return image


def _digest_of(image: Mapping[str, Any]) -> str:
    return str(min(image.get("RepoDigests") or [image["Id"]]))


def _folder() -> Path:
    return cache_folder("pulled")


def _record(image_id: str) -> Path:
    return _folder() / f"{digest(image_id)}.json"


class _PullLimitError(Exception):
    """The registry allows no more pulls for now."""


def _pull_when_allowed(
    api: Any, name: str, progress: Callable[[PullProgress], None] | None
) -> Mapping[str, Any]:
    """A pull limit is throttling: it is waited out, and uses up none of a trial's tries."""
    for seconds in PULL_LIMIT_WAITS:
        with suppress(_PullLimitError):
            return _pull(api, name, progress)
        logging.getLogger(__name__).warning(
            "the registry's pull limit holds back %s; trying again in %g s (`docker login` raises the limit)",
            name,
            seconds,
        )
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0:
            if progress:
                progress(PullProgress(name, 0, 0, 0))  # The caller ends the wait by raising.
            time.sleep(min(left, 1))
    raise InfrastructureError(f"the registry's pull limit still holds back {name}; `docker login` raises it")


def _pull(api: Any, name: str, progress: Callable[[PullProgress], None] | None) -> Mapping[str, Any]:
    free = free_disk(api.info())
    before = {image["Id"] for image in api.images()}
    _require_room(name, 0, free)
    log_at = 0.0
    for state in _download(api, name):
        _require_room(name, state.disk_bytes, free)
        if state.total_bytes and time.monotonic() >= log_at:
            logging.getLogger(__name__).info("%s", state)
            log_at = time.monotonic() + _LOG_EVERY_SECONDS
        if progress:
            progress(state)
    image = _inspect(api, name)
    if image is None:
        raise InfrastructureError(f"the pull of {name} ended before the image was whole")
    if image["Id"] not in before:
        draft = _record(image["Id"]).with_suffix(f".{digest(name)}")
        draft.write_text(json.dumps({"name": name, "id": image["Id"]}), encoding="utf-8")
        draft.replace(_record(image["Id"]))
    return image


def _download(api: Any, name: str) -> Iterator[PullProgress]:
    try:
        events = api.pull(name, stream=True, decode=True)
    except APIError as error:
        if _PULL_LIMIT.search(str(error)):
            raise _PullLimitError from None
        if error.status_code in _REFUSED:
            raise InputError(
                f"the image {name} is missing and cannot be pulled: {explanation(error)}\n"
                "Check its name, log in with `docker login`, or build or load it."
            ) from None
        raise
    sizes: dict[str, int] = {}
    done: dict[str, int] = {}
    for event in events:
        if _PULL_LIMIT.search(event.get("error", "")):
            raise _PullLimitError
        if "error" in event:
            raise InfrastructureError(f"the pull of {name} broke off: {event['error']}")
        layer, detail = event.get("id", ""), event.get("progressDetail") or {}
        if event.get("status") == "Downloading":
            done[layer] = detail.get("current", 0)
            sizes[layer] = max(detail.get("total", 0), done[layer])
        elif event.get("status") == "Download complete" and layer in sizes:
            done[layer] = sizes[layer]
        total = sum(sizes.values())
        yield PullProgress(name, sum(done.values()), total, int(total * UNPACKED_PER_DOWNLOADED))


def _require_room(name: str, needed: int, free: int | None) -> None:
    if free is not None and needed + SPARE_DISK_BYTES > free:
        raise InfrastructureError(
            f"pulling {name} needs at least {(needed + SPARE_DISK_BYTES) / 1e9:.1f} GB of disk, and "
            f"{free / 1e9:.1f} GB are free. Free some, then run the same command again."
        )


def _pulled(api: Any) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Yield the images that we pulled and that are still here, least lately used first."""
    records = []
    for path in _folder().glob("*.json"):
        with suppress(OSError, ValueError):
            records.append((path.stat().st_mtime, path, json.loads(path.read_bytes())))
    for _, path, record in sorted(records):
        if image := _inspect(api, record["id"]):
            yield record["name"], image
        else:
            path.unlink(missing_ok=True)


def _remove(api: Any, name: str, image: Mapping[str, Any]) -> bool:
    """Remove an image unless it is in use, or the user has made it theirs by giving it another tag."""
    if not all(name.endswith((tag, tag.removesuffix(":latest"))) for tag in image.get("RepoTags") or ()):
        return False
    try:
        api.remove_image(image["Id"])
    except NotFound:
        pass
    except APIError as error:
        if error.status_code == _CONFLICT:
            return False
        raise
    _record(image["Id"]).unlink(missing_ok=True)
    return True
