"""A task's tree in a sandbox: setting it up, and reading what an agent has made of it."""

import io
import re
import tarfile
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from shlex import quote

from markethall.results.errors import InfrastructureError
from markethall.sandbox import CommandResult, Sandbox, TooLarge, open_sandbox
from markethall.workloads.market.swe.patches import apply_whole
from markethall.workloads.market.swe.scripts import script
from markethall.workloads.market.swe.settings import (
    NEW_FILE_BYTES,
    PATCH_BYTES,
    SETUP_SECONDS,
    WORKDIR,
    SweSettings,
)
from markethall.workloads.market.swe.task import SweTask, as_bytes

_CACHE = re.compile(r"(^|/)(__pycache__|\.pytest_cache)/|\.pyc$")


@dataclass(frozen=True)
class TaskEnvironment:
    """Where a task runs."""

    task: SweTask
    settings: SweSettings
    labels: Mapping[str, str]
    digest: str | None = None
    """The exact image. None takes whichever bears the task's image name."""
    bundle: Path | None = None
    """The installed agent program that is to work there."""

    @asynccontextmanager
    async def open(self, *, network: bool = False) -> AsyncIterator[Sandbox]:
        """A new sandbox that holds the starting tree."""
        settings = self.settings.model_copy(update={"network": network})
        image = self.digest or self.task.image
        async with open_sandbox(
            settings, image=image, labels=self.labels, workdir=WORKDIR, bundle=self.bundle
        ) as sandbox:
            if self.task.files:
                await sandbox.restore(_archive(self.task.files))
                await sandbox.capture(script("start", sandbox))
            yield sandbox


def _archive(files: Mapping[str, str]) -> bytes:
    # Dated in the past, or Python would take the bytecode of a file edited in the same second for current.
    written = int(time.time()) - 60
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for path, text in files.items():
            content, member = as_bytes(text), tarfile.TarInfo(path)
            member.size, member.mtime = len(content), written
            member.mode = 0o755 if text.startswith("#!") else 0o644
            tar.addfile(member, io.BytesIO(content))
    return archive.getvalue()


@dataclass(frozen=True)
class Changes:
    """What an agent has changed, as a patch against the starting tree."""

    patch: bytes = b""
    left_out: tuple[str, ...] = ()
    """New files that are too large, that git ignores, or that are in a repository of their own."""


class Workspace:
    """The agent's copy of the repository. Its patch against the starting tree is also its snapshot."""

    def __init__(self, sandbox: Sandbox, settings: SweSettings) -> None:
        self.sandbox, self._settings = sandbox, settings

    @classmethod
    @asynccontextmanager
    async def open(cls, environment: TaskEnvironment, snapshot: bytes = b"") -> AsyncIterator["Workspace"]:
        async with environment.open() as sandbox:
            if not environment.task.files:
                await sandbox.capture(script("start", sandbox), timeout=SETUP_SECONDS)
            activate = "" if environment.task.files else "yes"
            commits = int(await sandbox.capture(script("watch", sandbox, activate=activate)))
            if commits != 1:
                raise InfrastructureError(
                    f"the agent's repository holds {commits} commits, and must hold one"
                )
            if snapshot and (complaint := await apply_whole(sandbox, snapshot)) is not None:
                raise InfrastructureError(f"the agent's files could not be restored: {complaint}")
            yield cls(sandbox, environment.settings)

    @property
    def prelude(self) -> str:
        """Bash text that gives a shell the task's own environment."""
        return f"source {quote(f'{self.sandbox.scratch}/variables')}"

    async def run(self, command: str) -> CommandResult:
        return await self.sandbox.run(
            f"{self.prelude}; {command}",
            timeout=self._settings.command_seconds,
            max_output=self._settings.output_bytes,
        )

    async def changes(self, *, final: bool = False) -> Changes:
        """Raises CommandError when the agent has left the tree unreadable, or changed too much."""
        if final:
            await self.sandbox.stop_processes()
        for largest in NEW_FILE_BYTES:
            command = script("changes", self.sandbox, largest=largest, list_ignored="yes" if final else "")
            try:
                listed, _, patch = (await self.sandbox.capture(command, max_bytes=PATCH_BYTES)).partition(
                    b"\0"
                )
            except TooLarge:
                continue
            names = (name.removeprefix("./") for name in listed.decode(errors="replace").splitlines())
            return Changes(patch, tuple(name for name in names if not _CACHE.search(name)))
        raise TooLarge(f"the changes come to more than {PATCH_BYTES // 2**20} MB")
