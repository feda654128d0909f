"""An agent's attempt at a task: the conversation, its patch, and then the grade."""

from typing import cast

from markethall.results.records import Entry, Outcome, Trial, Usage
from markethall.results.records import digest as digest_of
from markethall.sandbox.require import require_allowed
from markethall.workloads import plugins
from markethall.workloads.agent.checks import identity_under
from markethall.workloads.agent.loop import Ending, converse
from markethall.workloads.agent.programs.program import Program
from markethall.workloads.agent.toolbox import Opening
from markethall.workloads.host import Host
from markethall.workloads.market.swe.grading import grade_patch
from markethall.workloads.market.swe.prompts import program_words_digest, words, words_digest
from markethall.workloads.market.swe.records import AttemptEnding, AttemptInputs, AttemptSpec
from markethall.workloads.market.swe.settings import MOST_LISTED, SCAFFOLD_VERSION, SweSettings, grader
from markethall.workloads.market.swe.task import SweTask
from markethall.workloads.market.swe.toolbox import ShellToolbox, shell_tools
from markethall.workloads.market.swe.workspace import Changes, TaskEnvironment
from markethall.workloads.models.spec import Agent, Caps

PATCH = "patch"
_PATCH_STORED = "attempt.patch"
_SMALL_TASK_CALLS, _TYPICAL_CALLS = 8, 40
"""Guesses for estimating bills. A small task is one that carries its own files."""
_TYPICAL_TURN = Usage(input_tokens=700, output_tokens=250)

_FROZEN_ACTOR_NAME = "markethall.workloads.market.sources.swebench:act"
"""How a scripted attempt is marked in its id. It is never imported, and must not follow a move of the code:
a new value would make every stored attempt of a scripted agent run again."""


def attempt_trial(
    task: SweTask,
    agent: Agent,
    settings: SweSettings,
    caps: Caps,
    digest: str,
    repeat: int = 0,
    scripted: str | None = None,
    program: Program | None = None,
) -> Trial:
    """`digest` is from the details of the task's check.

    `scripted` is the `module:function` that, given (task, agent, repeat), makes a scripted agent's model.
    """
    shell = {"command_seconds": settings.command_seconds, "output_bytes": settings.output_bytes}
    spec = AttemptSpec(
        question=task.question_digest,
        digest=digest,
        scaffold=[SCAFFOLD_VERSION, words_digest()],
        sandbox=settings.limits() | shell,
        caps=caps.model_dump(mode="json", exclude_none=True),
        scripted=_FROZEN_ACTOR_NAME if scripted else None,
    )
    if program:
        spec["scaffold"] = [program.digest, program_words_digest()]
        spec["sandbox"] = settings.limits()
    calls = min(_SMALL_TASK_CALLS if task.files else _TYPICAL_CALLS, caps.calls or 10**9)
    return Trial(
        kind="attempt",
        agent=agent.name,
        task=task.instance_id,
        runner=f"{__name__}:run_attempt",
        spec=spec,
        agent_identity=identity_under(agent, caps, "attempt"),
        repeat=repeat,
        inputs=AttemptInputs(task=task, settings=settings, caps=caps, scripted=scripted, program=program),
        needs=settings.needs(task),
        scoring=digest_of([grader(), task.answer_digest, settings.grading()]),
        expected_calls=calls,
        expected_usage=_typical_usage(calls),
        opening="" if agent.runs_program else f"{__name__}:opening",
    )


def opening(trial: Trial) -> Opening:
    """Return the system prompt and the tools that an attempt starts with."""
    seconds = cast(AttemptInputs, trial.inputs)["settings"].command_seconds
    return Opening(words("system.md", seconds=f"{seconds:g}"), shell_tools())


def _typical_usage(calls: int) -> Usage:
    """Each call reads all earlier turns from the cache."""
    turn = _TYPICAL_TURN
    return Usage(
        input_tokens=turn.total * calls,
        cache_read_tokens=turn.total * calls * (calls - 1) // 2,
        output_tokens=turn.output_tokens * calls,
    )


async def run_attempt(trial: Trial, host: Host) -> Outcome:
    inputs, spec = cast(AttemptInputs, trial.inputs), cast(AttemptSpec, trial.spec)
    environment = TaskEnvironment(inputs["task"], inputs["settings"], host.labels, spec["digest"])
    ending = next((entry.data for entry in host.history if entry.kind == _PATCH_STORED), None)
    patch = await host.attachment(PATCH) if ending else None
    if ending is None or patch is None:
        ending, patch = await _work(trial, inputs, host, environment)
    grade = await grade_patch(environment, patch, exact=True)
    host.attach("test_log", grade.log)
    details = {name: value for name, value in ending.items() if name != "stop_reason"}
    details |= {**grade.details(), "network": environment.settings.network}
    return Outcome(ending["stop_reason"], float(grade.resolved), details)


async def _work(
    trial: Trial, inputs: AttemptInputs, host: Host, environment: TaskEnvironment
) -> tuple[AttemptEnding, bytes]:
    """The patch is durable when this returns, so no fault in grading can cost a model call."""
    task, scripted = environment.task, inputs["scripted"]
    if not scripted:
        require_allowed(environment.settings, [trial.agent])
    if program := inputs["program"]:
        from markethall.workloads.market.swe.programs import attempt_by_program

        return await _store_patch(host, *await attempt_by_program(program, environment, inputs["caps"], host))
    async with ShellToolbox.open(environment, host) as toolbox:
        ended = await converse(
            host,
            toolbox,
            system=opening(trial).system,
            prompt=words("prompt.md", repo=task.repo, issue=task.problem_statement),
            caps=inputs["caps"],
            kind=trial.kind,
            model=plugins.load(scripted, "the script")(task, host.agent, trial.repeat) if scripted else None,
        )
        return await _store_patch(host, ended, await toolbox.final_changes())


async def _store_patch(host: Host, ended: Ending, changes: Changes) -> tuple[AttemptEnding, bytes]:
    ending: AttemptEnding = {
        "stop_reason": ended.stop_reason,
        "seconds": round(ended.seconds, 2),
        "flags": list(ended.flags),
        "patch_bytes": len(changes.patch),
        "left_out": list(changes.left_out[:MOST_LISTED]),
    }
    host.attach(PATCH, changes.patch)
    host.note(Entry(_PATCH_STORED, ending))
    await host.flush()
    return ending, changes.patch
