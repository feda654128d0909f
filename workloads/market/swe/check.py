"""Prove a task on this cluster: its gold patch must resolve it, and the empty patch must not."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from markethall.results.errors import InfrastructureError
from markethall.results.records import Outcome, Trial, digest
from markethall.workloads.host import Host
from markethall.workloads.market.swe.grading import Grade, HiddenTestsNotInstalled, run_tests
from markethall.workloads.market.swe.needs import needs_of
from markethall.workloads.market.swe.settings import SweSettings, grader
from markethall.workloads.market.swe.task import SweTask, as_bytes
from markethall.workloads.market.swe.workspace import TaskEnvironment

PROVEN = "proven"
_WHY_GOLD_FAILED = {
    "tests_failed": "fails required tests",
    "patch_not_applied": "does not apply",
    "timed_out": "does not finish its tests in time; raise test_seconds",
    "out_of_memory": "is killed while testing; raise memory_mb",
    "log_too_large": "prints too much",
    "no_results": "leaves a log in which no result can be read",
    "log_disagrees": "leaves a log with no failure in it, though the runner failed",
}


def check_trial(task: SweTask, settings: SweSettings) -> Trial:
    """Its score is 1 for a proven task and 0 for one that is set aside.

    Its details hold the image's `digest` and, for a task that is set aside, `why`.
    """
    return Trial(
        kind="check",
        agent="gold",
        task=task.instance_id,
        runner=f"{__name__}:run_check",
        spec=grading_spec(task, settings),
        inputs={"task": task, "settings": settings},
        needs=settings.needs(task),
        scoring=digest(grader()),
        auxiliary=True,
    )


def grading_spec(task: SweTask, settings: SweSettings) -> dict[str, Any]:
    """The user's own image goes by digest. One that we pull goes by name, so eviction changes nothing."""
    image, own = settings.image_for(task), None
    if image:
        from markethall.sandbox.images import own_image_digest

        with suppress(InfrastructureError):  # A coordinator whose workers are elsewhere needs no engine.
            own = own_image_digest(image)
    return {"answer": task.answer_digest, "image": image, "own_image": own, "sandbox": settings.grading()}


async def run_check(trial: Trial, host: Host) -> Outcome:
    environment = TaskEnvironment(trial.inputs["task"], trial.inputs["settings"], host.labels)
    try:
        gold = await run_tests(environment, as_bytes(environment.task.patch))
        host.attach("test_log", gold.log)
        details: dict[str, Any] = {"digest": gold.digest, "network": environment.settings.network}
        details["gold"] = gold.details()
        if not gold.resolved:
            return Outcome(
                "gold_failed", 0.0, details | {"why": _why(gold, environment.task, environment.settings)}
            )
        empty = await run_tests(replace(environment, digest=gold.digest), b"")
    except HiddenTestsNotInstalled as error:
        return Outcome("tests_not_installed", 0.0, {"digest": None, "why": str(error).strip()})
    host.attach("empty_test_log", empty.log)
    details |= {"empty": empty.reason, "seconds": round(gold.seconds + empty.seconds, 2)}
    if empty.resolved:
        return Outcome("empty_passed", 0.0, details | {"why": "its tests pass with no patch"})
    return Outcome(PROVEN, 1.0, details)


def _why(gold: Grade, task: SweTask, settings: SweSettings) -> str:
    why = f"its gold patch {_WHY_GOLD_FAILED[gold.reason]}"
    if failed := [*gold.reading.not_fixed, *gold.reading.broken]:
        why += f" ({failed[0]}{f' and {len(failed) - 1} more' if len(failed) > 1 else ''})"
    if needs := needs_of(task, settings):
        return f"{why}; its tests need {needs[0].what} ({needs[0].remedy})"
    if (
        gold.reason in ("tests_failed", "no_results")
        and not settings.network
        and settings.backend == "docker"
    ):
        why += "; if they need the network, allow it for grading"
    return why
