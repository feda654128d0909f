"""An agent program at a task: it runs in the task's own image, and its patch is what it leaves behind."""

from dataclasses import replace

from markethall.sandbox import CommandError
from markethall.workloads.agent.loop import Ending
from markethall.workloads.agent.programs.launch import bundle_of
from markethall.workloads.agent.programs.program import Program
from markethall.workloads.agent.programs.session import run_program
from markethall.workloads.host import Host
from markethall.workloads.market.swe.prompts import words
from markethall.workloads.market.swe.workspace import Changes, TaskEnvironment, Workspace
from markethall.workloads.models.spec import Caps


async def attempt_by_program(
    program: Program, environment: TaskEnvironment, caps: Caps, host: Host
) -> tuple[Ending, Changes]:
    """Run the program from the starting tree, and return how it ended and what it changed."""
    task = environment.task
    rules = host.agent.system_for("attempt", words("program-system.md"))
    prompt = f"{rules}\n\n{words('prompt.md', repo=task.repo, issue=task.problem_statement)}\n"
    bundle = await bundle_of(program, environment.settings)
    async with Workspace.open(replace(environment, bundle=bundle)) as workspace:
        ending = await run_program(
            host, workspace.sandbox, program, prompt=lambda: prompt, caps=caps, prelude=workspace.prelude
        )
        try:
            return ending, await workspace.changes(final=True)
        except CommandError:
            # Wrecking the tree must not earn the agent an error, which would spare it a score.
            return replace(ending, flags=(*ending.flags, "unreadable_tree")), Changes()
