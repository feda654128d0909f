"""Say what is missing before anything is spent."""

import json
from collections.abc import Collection, Iterable

from markethall.results.errors import InputError
from markethall.sandbox.settings import SandboxSettings

GUESSED_IMAGE_BYTES = 3 * 10**9
"""About what one of SWE-bench's images takes on disk, before the layers that they share."""
_MOST_LOOKUPS = 5
_MOST_NAMED = 3


def require_engine(settings: SandboxSettings, images: Collection[str], *, offline: bool = False) -> list[str]:
    """Raise InputError unless this machine can start these images. Returns notes on what will be pulled.

    With `offline`, no registry is asked whether it has the missing ones.
    """
    if settings.backend == "local":
        return []
    from markethall.sandbox.architecture import architecture_notes
    from markethall.sandbox.engine import engine_info
    from markethall.sandbox.images import image_digest

    engine = engine_info()
    if engine is None:
        raise InputError(
            "no Docker engine answers. Start Docker, and check that `docker info` works for this user, "
            "or point DOCKER_HOST at an engine."
        )
    missing = sorted(name for name in set(images) - engine.images if image_digest(name) is None)
    notes = architecture_notes(set(images) - set(missing), missing)
    if not missing:
        return notes
    _require_pullable(missing, settings, offline)
    note = f"{len(missing)} missing image(s) will be pulled: up to about {_gigabytes(len(missing))} of disk"
    if engine.free_disk_bytes is not None:
        note += f", where {engine.free_disk_bytes / 1e9:,.0f} GB are free"
    return [note + ".", *notes]


def require_allowed(settings: SandboxSettings, models: Iterable[str]) -> None:
    """Code that a model wrote runs on the host only when the user has named that model."""
    refused = sorted(set(models) - set(settings.allow_on_host))
    if settings.backend == "local" and refused:
        raise InputError(
            f"the local back end would run code written by {', '.join(refused)} on this machine, with your "
            f'rights and no isolation. Use the "docker" back end, or accept that by name: '
            f"allow_on_host = {json.dumps(refused)} in the sweep, or --allow-on-host NAME."
        )


def _gigabytes(images: int) -> str:
    return f"{images * GUESSED_IMAGE_BYTES / 1e9:,.0f} GB"


def _require_pullable(missing: list[str], settings: SandboxSettings, offline: bool) -> None:
    from markethall.sandbox.images import pull_obstacle

    if not settings.pull:
        more = f" and {len(missing) - _MOST_NAMED} more" if len(missing) > _MOST_NAMED else ""
        raise InputError(
            f"missing image(s), and pulling is off: {', '.join(missing[:_MOST_NAMED])}{more}. "
            "Build or load them, or allow pulling."
        )
    if offline:
        return
    # Registries count each look-up against a quota, so one image speaks for its publisher.
    by_publisher = {name.rpartition("/")[0]: name for name in reversed(missing)}
    for name in sorted(by_publisher.values())[:_MOST_LOOKUPS]:
        if obstacle := pull_obstacle(name):
            raise InputError(
                f"the image {name} is missing and cannot be pulled: {obstacle}\n"
                "Check its name and the network, log in with `docker login`, or build or load it."
            )
