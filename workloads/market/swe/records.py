"""The shapes of what SWE-bench attempts, checks and grades keep in a trial's spec, inputs and details."""

from typing import Any, TypedDict

from markethall.workloads.agent.programs.program import Program
from markethall.workloads.market.swe.settings import SweSettings
from markethall.workloads.market.swe.task import SweTask
from markethall.workloads.models.spec import Caps


class AttemptSpec(TypedDict):
    """All that can change an attempt's patch, apart from the agent's settings."""

    question: str
    digest: str
    """The digest of the image in which the task was proven."""
    scaffold: list[int | str]
    sandbox: dict[str, Any]
    caps: dict[str, Any]
    scripted: str | None


class AttemptInputs(TypedDict):
    """What a worker needs to make an attempt. `scripted` is the import path of a scripted agent's model."""

    task: SweTask
    settings: SweSettings
    caps: Caps
    scripted: str | None
    program: Program | None


class AttemptEnding(TypedDict):
    """How the work ended. It is journalled with the patch, and joins the grade in the attempt's details."""

    stop_reason: str
    seconds: float
    flags: list[str]
    patch_bytes: int
    left_out: list[str]


class GradeDetails(TypedDict):
    """A patch's verdict, and the evidence for it."""

    resolved: bool
    reason: str
    swebench_resolved: bool
    test_exit_code: int | None
    grading_seconds: float
    grader: str
    digest: str | None
    discarded_tests: list[str]
    discarded_runner_files: list[str]
    not_fixed: list[str]
    broken: list[str]
    doubts: list[str]
