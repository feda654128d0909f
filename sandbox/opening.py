"""Start a sandbox, and remove it afterwards."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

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
) -> AsyncIterator[Sandbox]:
    """Open a sandbox that is removed on leaving, even when the caller is cancelled while it starts.

    `image` stands in for `settings.image`, and `labels` are a host's. The local back end ignores all
    three keywords, so find the folder through `Sandbox.workdir`.
    """
    runtime: Runtime
    if settings.backend == "local":
        runtime = LocalRuntime()
    else:
        from markethall.sandbox.container import DockerRuntime

        runtime = DockerRuntime(settings, image or settings.image, labels or {}, workdir)
    keeper = Keeper(runtime, settings.lifetime_seconds)
    try:
        await keeper.start()
        yield Sandbox(runtime, keeper)
    finally:
        keeper.hang_up()
        await to_the_end(runtime.remove())
