"""Images for Docker tests. They are built here and kept by tag: nothing is ever pulled."""

import fcntl
import functools
import json
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from support.needs import program, shared

PYTHON_IMAGE = "markethall-test/python-git:1"
QUICK_ROWS = ("pallets__flask-4992", "pallets__flask-4045")
ALL_ROWS_VARIABLE = "MARKETHALL_TEST_ALL_ROWS"


def _run(*command, **options):
    done = subprocess.run([str(part) for part in command], capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command[0]} failed:\n{(done.stdout + done.stderr)[-2000:]}"
    return done.stdout.strip()


@contextmanager
def _one_builder():
    with Path(tempfile.gettempdir(), "markethall-test-images.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@functools.cache
def python_image():
    """The name of a small Debian image with bash, git, patch and python3."""
    with _one_builder():
        if not _run(program("docker"), "images", "-q", PYTHON_IMAGE):
            with tempfile.TemporaryDirectory() as folder:
                root, archive = Path(folder, "root"), Path(folder, "root.tar")
                packages = "--include=git,patch,python3"
                _run(program("debootstrap"), "--variant=minbase", packages, "bookworm", root)
                unneeded = [f"--exclude=./{part}" for part in ("var/cache/apt", "usr/share/doc")]
                _run("tar", "-C", root, *unneeded, "-cf", archive, ".")
                _run("docker", "import", archive, PYTHON_IMAGE)
    return PYTHON_IMAGE


@contextmanager
def derived_image(script, name):
    """An image that is the small one after `script` has run in it. It is removed afterwards."""
    tag = f"markethall-test/{name}:{os.getpid()}"
    container = _run("docker", "create", "--network", "none", python_image(), "bash", "-ec", script)
    try:
        _run("docker", "start", "-a", container)
        image = _run("docker", "commit", container, tag)
    finally:
        _run("docker", "rm", "-f", container)
    try:
        yield tag
    finally:
        _run("docker", "rmi", "-f", image)


@functools.cache
def real_rows(*ids):
    """Real SWE-bench Lite rows whose images exist here: the named ones, else two quick ones.

    With MARKETHALL_TEST_ALL_ROWS=1 the default is all eight.
    """
    builder = shared("swebench/build-images")
    if not shutil.which("micromamba"):
        pytest.skip("micromamba, which builds the real rows' images, is not installed")
    program("debootstrap")
    wanted = ids or (() if os.environ.get(ALL_ROWS_VARIABLE) else QUICK_ROWS)
    with _one_builder(), tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "tasks.jsonl")
        _run(builder, out, *wanted)
        return [json.loads(line) for line in out.read_bytes().splitlines()]


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
