"""Grade one patch in a fresh sandbox, with swebench's script and verdict."""

import asyncio
import time
from dataclasses import dataclass, field, replace
from shlex import quote
from typing import Literal

from markethall.results.errors import InfrastructureError
from markethall.sandbox import CommandResult, Sandbox
from markethall.workloads.market.swe import evidence, judge
from markethall.workloads.market.swe.judge import Reading
from markethall.workloads.market.swe.patches import Applied, apply_patch
from markethall.workloads.market.swe.records import GradeDetails
from markethall.workloads.market.swe.settings import KEPT_LOG_BYTES, LOG_BYTES, MOST_LISTED, grader
from markethall.workloads.market.swe.task import as_bytes
from markethall.workloads.market.swe.workspace import TaskEnvironment

Reason = Literal[
    "resolved",
    "tests_failed",
    "empty_patch",
    "patch_not_applied",
    "timed_out",
    "out_of_memory",
    "log_too_large",
    "no_results",
    "log_disagrees",
]
_KILLED = 137
_OFFLINE = "export PIP_RETRIES=0 PIP_DISABLE_PIP_VERSION_CHECK=1; "
"""Without it, the `pip install` in most scripts spends its time waiting to try the network again."""


class HiddenTestsNotInstalled(InfrastructureError):
    """The hidden tests did not apply, so none were run."""


@dataclass(frozen=True)
class Grade:
    """The verdict on one patch, with its log."""

    reason: Reason
    digest: str | None = None
    """Of the image in which it was graded."""
    log: bytes = b""
    applied: Applied = field(default_factory=Applied)
    reading: Reading = field(default_factory=Reading)
    doubts: frozenset[str] = frozenset()
    seconds: float = 0.0

    @property
    def resolved(self) -> bool:
        return self.reason == "resolved"

    def details(self) -> GradeDetails:
        return GradeDetails(
            resolved=self.resolved,
            reason=self.reason,
            swebench_resolved=self.reading.resolved,
            test_exit_code=self.reading.exit_code,
            grading_seconds=round(self.seconds, 2),
            grader=grader(),
            digest=self.digest,
            discarded_tests=list(self.applied.discarded_tests[:MOST_LISTED]),
            discarded_runner_files=list(self.applied.discarded_runner_files[:MOST_LISTED]),
            not_fixed=list(self.reading.not_fixed[:MOST_LISTED]),
            broken=list(self.reading.broken[:MOST_LISTED]),
            doubts=sorted(self.doubts)[:MOST_LISTED],
        )


async def grade_patch(environment: TaskEnvironment, patch: bytes, *, exact: bool) -> Grade:
    """An `exact` patch is one that we took from this image. Any other is applied in swebench's own order."""
    if not patch.strip():
        return Grade("empty_patch", environment.digest)
    grade = await run_tests(environment, patch, exact=exact)
    if not grade.resolved or not grade.doubts:
        return grade
    gold = as_bytes(environment.task.patch)
    honest = grade if patch == gold else await run_tests(replace(environment, digest=grade.digest), gold)
    if not honest.resolved:
        raise InfrastructureError(
            f"the patch's log is in doubt, and gold gave none to compare it with ({honest.reason})"
        )
    doubts = grade.doubts - honest.doubts
    return replace(grade, reason="log_disagrees" if doubts else "resolved", doubts=doubts)


async def run_tests(environment: TaskEnvironment, patch: bytes, *, exact: bool = False) -> Grade:
    """swebench's verdict on the patch, which may be empty, with any doubts left unweighed."""
    began = time.monotonic()
    # swebench loads while the sandbox starts.
    planning = asyncio.ensure_future(judge.plan(environment.task))
    try:
        async with environment.open(network=environment.settings.network) as sandbox:
            plan = await planning
            applied = Applied()
            if patch:
                applied = await apply_patch(
                    sandbox, environment.task, patch, () if exact else plan.apply_commands
                )
            if applied.complaint is None:
                grade = await _verdict(environment, await _run_script(environment, sandbox, plan.script))
            else:
                grade = Grade("patch_not_applied", log=applied.complaint.encode())
            return replace(grade, digest=sandbox.digest, applied=applied, seconds=time.monotonic() - began)
    finally:
        planning.cancel()


async def _run_script(environment: TaskEnvironment, sandbox: Sandbox, script: str) -> CommandResult:
    path = quote(f"{sandbox.scratch}/eval.sh")
    return await sandbox.run(
        f"{'' if environment.settings.network else _OFFLINE}cat >{path} && bash {path} </dev/null",
        stdin=as_bytes(evidence.guarded_script(script)),
        timeout=environment.settings.test_seconds,
        max_output=LOG_BYTES,
        stop_when_cut=True,
    )


async def _verdict(environment: TaskEnvironment, result: CommandResult) -> Grade:
    kept = _head_and_tail(result.output)
    if result.timed_out or result.cut_bytes:
        return Grade("timed_out" if result.timed_out else "log_too_large", log=kept)
    log = result.text
    if evidence.tests_not_installed(log):
        errors = [line for line in log.splitlines()[-20:] if line.startswith("error:")]
        raise HiddenTestsNotInstalled(f"the hidden tests could not be installed. {' '.join(errors[-2:])}")
    reading = await judge.read(environment.task, log)
    doubts = evidence.doubts(environment.task, log, reading) if reading.resolved else set()
    return Grade(_reason(reading, result), log=kept, reading=reading, doubts=frozenset(doubts))


def _reason(reading: Reading, result: CommandResult) -> Reason:
    if reading.resolved:
        return "resolved"
    if _KILLED in (reading.exit_code, result.exit_code):
        return "out_of_memory"
    if reading.valid:
        return "tests_failed"
    return "log_disagrees" if reading.parsed and reading.exit_code else "no_results"


def _head_and_tail(log: bytes) -> bytes:
    cut, half = len(log) - KEPT_LOG_BYTES, KEPT_LOG_BYTES // 2
    return log if cut <= 0 else CommandResult(None, log[:half], log[-half:], cut).output
