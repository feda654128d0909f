"""The settings and bounds of attempts and grading."""

from functools import cache
from importlib.metadata import version
from typing import Any

from pydantic import Field, PositiveFloat

from markethall.results.records import Needs
from markethall.sandbox import SandboxSettings
from markethall.workloads.market.swe.task import SweTask

GRADER_VERSION = 1
"""Raise it with any change that can turn a verdict."""
SCAFFOLD_VERSION = 1
"""Raise it with any change to what an agent can do or see, other than in the templates."""

WORKDIR = "/testbed"
PATCH_BYTES = 16 * 2**20
NEW_FILE_BYTES = (4 * 2**20, 256 * 2**10, 32 * 2**10)
"""A larger new file is left out of a patch. The next bound is tried when the whole patch is too large."""
LOG_BYTES = 64 * 2**20
"""Tests that print more are stopped, and the patch fails."""
KEPT_LOG_BYTES = 2 * 2**20
"""Of a longer log, the run keeps the head and the tail. The verdict comes from all of it."""
SETUP_SECONDS = 1800
"""For rebuilding a repository, which reads every file in it."""
PARSER_CPU_SECONDS = 120
"""Some of swebench's parsers take quadratic time on a long line."""
MOST_LISTED = 20
"""Of the names in any list in a trial's details."""


class SweSettings(SandboxSettings):
    """`network` is for grading only. An agent's own sandbox never has one."""

    command_seconds: PositiveFloat = 120.0
    """For each of an agent's commands."""
    output_bytes: int = Field(default=12_000, ge=200, le=2**20)
    """How much of a command's output the agent is shown."""
    test_seconds: PositiveFloat = 1800.0
    """For a task's whole test script. It is swebench's own default."""

    def image_for(self, task: SweTask) -> str | None:
        return None if self.backend == "local" else task.image or self.image

    def needs(self, task: SweTask) -> Needs:
        image = self.image_for(task)
        return Needs(sandbox=True, image=image, memory_mb=self.memory_mb if image else 0)

    def grading(self) -> dict[str, Any]:
        """The settings that can turn a verdict."""
        return self.limits() | {"network": self.network, "test_seconds": self.test_seconds}


def grader() -> str:
    return f"{GRADER_VERSION}/swebench-{_swebench_version()}"


@cache
def _swebench_version() -> str:
    return version("swebench")
