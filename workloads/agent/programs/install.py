"""Fetch a preset's wheels, once for each machine. Every function here blocks.

Only wheels are taken, so none of a program's code runs outside a sandbox. They come through pip, from the
index that the user has set, and are never part of markethall itself.
"""

import logging
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from markethall.results.errors import InfrastructureError, InputError
from markethall.results.records import digest
from markethall.sandbox.cache import cache_folder, locked, user_home
from markethall.workloads.agent.programs.presets import Preset, shipped

PACKAGES = "packages"
PYTHON = "python"
"""The names, in an installed preset's folder, of its wheels' folder and of the command of its own Python."""
_UNUSED_LIBRARIES = ("site-packages", "test", "idlelib", "ensurepip", "config-*", "_tkinter*", "*.opt-?.pyc")


def install(preset: Preset, *, for_container: bool) -> Path | None:
    """Return the folder that holds the preset, or None for one with nothing to install."""
    if not preset.requirements:
        return None
    if preset.python and sys.platform != "linux":
        raise InputError(f"{preset.requirements[0]} brings this machine's Python along, so it needs Linux")
    foreign = for_container and sys.platform != "linux"
    machine = platform.machine().replace("arm64", "aarch64")
    target = f"manylinux_2_17_{machine}" if foreign else sysconfig.get_platform()
    python = [sys.version, shipped("python.sh")] if preset.python else None
    name = re.sub(r"[^\w.]+", "-", preset.requirements[0])
    folder = cache_folder("programs") / f"{name}-{digest([preset.requirements, target, python])[:12]}"
    with locked(folder.with_name(f"{folder.name}.lock")):
        if not folder.exists():
            logging.getLogger(__name__).info("fetching %s, once for this machine", preset.requirements[0])
            draft = folder.with_name(f"{folder.name}.draft")
            shutil.rmtree(draft, ignore_errors=True)
            _pip(preset, draft / PACKAGES, ["--platform", target] if foreign else [])
            if preset.python:
                _copy_python(draft)
            draft.rename(folder)
    return folder


def _pip(preset: Preset, target: Path, options: list[str]) -> None:
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--only-binary=:all:"]
    done = subprocess.run(
        [*command, *options, "--target", str(target), "--", *preset.requirements],
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
        env=os.environ | {"HOME": str(user_home()), "PIP_DISABLE_PIP_VERSION_CHECK": "1"},
        check=False,
    )
    if done.returncode:
        said = re.sub(r"//[^/@\s]+@", "//", done.stderr.strip())[-600:]  # An index's URL may hold a password.
        raise InfrastructureError(f"pip could not fetch {preset.requirements[0]}: {said}")


def _copy_python(folder: Path) -> None:
    """Add this machine's Python, with its loader and every library, so that it runs in any image."""
    home, libraries = folder / "interpreter", folder / "libraries"
    standard = Path(sysconfig.get_path("stdlib"))
    copied = home / standard.parent.name / standard.name
    shutil.copytree(standard, copied, ignore=shutil.ignore_patterns(*_UNUSED_LIBRARIES, "sitecustomize.py"))
    (copied / "sitecustomize.py").write_text(
        f"import os, site, sys\nsite.addsitedir(os.path.join(sys.prefix, os.pardir, {PACKAGES!r}))\n"
    )
    executable = Path(sys.executable).resolve()
    (home / "bin").mkdir()
    shutil.copy(executable, home / "bin" / "python")

    # The originals are asked, since a library may be found by its place beside them.
    built_in = [standard / module.relative_to(copied) for module in copied.rglob("*.so")]
    modules = [*built_in, *(folder / PACKAGES).rglob("*.so")]
    needs = subprocess.run(["ldd", executable, *modules], capture_output=True, text=True, check=False).stdout
    libraries.mkdir()
    for name, path in dict(re.findall(r"^\t(\S+) => (/.+) \(0x", needs, re.MULTILINE)).items():
        if not Path(path).is_relative_to(folder):
            shutil.copy(path, libraries / Path(name).name)
    shutil.copy(re.findall(r"(/\S*/ld-[^/\s]+)", needs)[0], libraries / "loader")
    (folder / PYTHON).write_text(shipped("python.sh"))
    (folder / PYTHON).chmod(0o755)
