"""Start a sandbox, and remove it afterwards."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from markethall.sandbox.keeper import Keeper
from markethall.sandbox.local import LocalRuntime
from markethall.sandbox.runtime import Runtime, to_the_end
from markethall.sandbox.settings import SandboxSettings
from markethall.sandbox.shell import Sandbox


@asynccontextmanager
async def open_sandbox(
    settings: SandboxSettings,
    *,
    image: str | None = None,
    labels: Mapping[str, str] | None = None,
    workdir: str = "/workspace",
    bundle: Path | None = None,
) -> AsyncIterator[Sandbox]:
    """Open a sandbox that is removed on leaving, even when the caller is cancelled while it starts.

    `image` stands in for `settings.image`, and `labels` are a host's. The local back end ignores both,
    and `workdir` too, so find the folder through `Sandbox.workdir`.

    `bundle` is a folder of installed software whose content never changes under its name. Commands find
    it at `Sandbox.bundle`. A container gets a read-only copy, which the engine keeps for the next one.
    """
    runtime: Runtime
    if settings.backend == "local":
        runtime = LocalRuntime(bundle)
    else:
        from markethall.sandbox.container import DockerRuntime

        runtime = DockerRuntime(settings, image or settings.image, labels or {}, workdir, bundle)
    keeper = Keeper(runtime, settings.lifetime_seconds)
    try:
        await keeper.start()
        yield Sandbox(runtime, keeper)
    finally:
        keeper.hang_up()
        await to_the_end(runtime.remove())
