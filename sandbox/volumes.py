"""Give containers a folder of installed software without mounting a folder of the host.

The folder is copied once into a Docker volume, which every container then shares and none can write to.
An agent program is several hundred megabytes, too much to copy for each trial. Every function here blocks.
"""

import io
import tarfile
import tempfile
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from docker.errors import NotFound

from markethall.sandbox.cache import locked
from markethall.sandbox.engine import LABEL, connect, engine_faults, remove_container

MOUNT_POINT = "/opt/markethall"
_WHOLE = ".whole"
"""The last file to be copied, so a copy that was interrupted is made again."""
_BUNDLE_LABEL = {LABEL: "bundle"}


def mount_of(folder: Path, *, read_only: bool = True) -> dict[str, Any]:
    """Describe the mount of a folder's volume. The engine creates the volume if it is missing."""
    return {
        "Type": "volume",
        "Source": f"markethall-{folder.name}",
        "Target": MOUNT_POINT,
        "ReadOnly": read_only,
        "VolumeOptions": {"NoCopy": True, "Labels": _BUNDLE_LABEL},
    }


def fill(api: Any, folder: Path, container: str, config: Mapping[str, Any]) -> None:
    """Copy the folder into its volume, unless that is done. `container` was made from `config`, to use it."""
    with locked(folder.with_name(f"{folder.name}.lock")):
        if _is_whole(api, container):
            return
        # The engine writes to a volume only through a container. This one is never started.
        name, writable = f"{container}-copy", {"Mounts": [mount_of(folder, read_only=False)]}
        api.create_container_from_config({**config, "HostConfig": config["HostConfig"] | writable}, name)
        try:
            with tempfile.TemporaryFile(dir=folder.parent) as archive:
                with tarfile.open(fileobj=archive, mode="w") as tar:
                    tar.add(folder, ".", filter=_owned_by_root)
                    tar.addfile(tarfile.TarInfo(_WHOLE), io.BytesIO())
                archive.seek(0)
                api.put_archive(name, MOUNT_POINT, archive)
        finally:
            remove_container(api, name)


def _is_whole(api: Any, container: str) -> bool:
    try:
        content, _ = api.get_archive(container, f"{MOUNT_POINT}/{_WHOLE}")
    except NotFound:
        return False
    return bool(b"".join(content))


def _owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """A container's root has no capabilities, so it could not read another user's private file."""
    member.uid = member.gid = 0
    return member


def remove_unused() -> int:
    """Remove our volumes that no container uses, and return how many went."""
    with engine_faults("remove volumes"), closing(connect()) as api:
        unused = api.volumes({"label": f"{LABEL}=bundle", "dangling": True})["Volumes"] or []
        for volume in unused:
            api.remove_volume(volume["Name"])
    return len(unused)
