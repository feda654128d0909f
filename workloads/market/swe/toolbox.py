"""The two tools of an attempt, and the snapshots from which it resumes."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from markethall.results.errors import InfrastructureError
from markethall.sandbox import CommandError, CommandResult
from markethall.workloads.agent.toolbox import Observation, Step, ToolCall, ToolSpec
from markethall.workloads.agent.transcript import transcript
from markethall.workloads.host import Host
from markethall.workloads.market.swe.prompts import words
from markethall.workloads.market.swe.settings import MOST_LISTED
from markethall.workloads.market.swe.workspace import Changes, TaskEnvironment, Workspace

SNAPSHOT = "workspace"
"""The attachment that holds the patch so far. The loop journals a step with no await after the toolbox
answers, so a snapshot and its step are stored together or not at all."""
IDLE_REPLIES = 3
"""This many replies in a row with no tool call end the attempt."""


def shell_tools() -> Sequence[ToolSpec]:
    """Return the tools as a model is shown them."""
    command = {"command": {"type": "string", "description": words("command")}}
    return (
        ToolSpec("bash", words("bash"), {"type": "object", "properties": command, "required": ["command"]}),
        ToolSpec("submit", words("submit"), {"type": "object", "properties": {}}),
    )


class ShellToolbox:
    """The tools of an attempt: a shell in the task's repository, and a way to submit."""

    def __init__(self, environment: TaskEnvironment, host: Host, stack: AsyncExitStack) -> None:
        self._environment, self._host, self._stack = environment, host, stack
        self._changes = Changes()
        self._idle = 0
        self._workspace: Workspace

    @classmethod
    @asynccontextmanager
    async def open(cls, environment: TaskEnvironment, host: Host) -> AsyncIterator["ShellToolbox"]:
        """The repository is ready, and as the journal left it, before the model is called."""
        async with AsyncExitStack() as stack:
            toolbox = cls(environment, host, stack)
            observed = [step.observation for step in transcript(host.history).steps if step.observation]
            if any(observation.data for observation in observed):
                snapshot = await host.attachment(SNAPSHOT)
                if snapshot is None:
                    raise InfrastructureError("the journal speaks of a snapshot that the run does not hold")
                toolbox._changes = Changes(snapshot)
            await toolbox._new_workspace()
            yield toolbox

    async def _new_workspace(self) -> None:
        await self._stack.aclose()
        self._workspace = await self._stack.enter_async_context(
            Workspace.open(self._environment, self._changes.patch)
        )

    @property
    def tools(self) -> Sequence[ToolSpec]:
        return shell_tools()

    async def execute(self, call: ToolCall) -> Observation:
        self._idle = 0
        if call.name == "submit":
            return Observation(words("submitted"), stop_reason="submitted")
        if call.name != "bash":
            return Observation(words("no_such_tool", name=repr(call.name)))
        command = call.arguments.get("command")
        if not isinstance(command, str) or not command.strip():
            return Observation(words("no_command"))
        return await self._run(command)

    async def _run(self, command: str) -> Observation:
        text = ""
        try:
            text = self._shown(await self._workspace.run(command))
            changes = await self._workspace.changes()
        except CommandError as error:
            # Wrecking the sandbox must not earn the agent an error, which would spare it a score.
            await self._new_workspace()
            return Observation(text + words("undone", cause=error))
        before, self._changes = self._changes, changes
        if newly_left_out := sorted(set(changes.left_out) - set(before.left_out)):
            text += words("left_out", paths=", ".join(newly_left_out[:MOST_LISTED]))
        if changes.patch == before.patch:
            return Observation(text)
        self._host.attach(SNAPSHOT, changes.patch)
        return Observation(text, data={"snapshot_bytes": len(changes.patch)})

    def _shown(self, result: CommandResult) -> str:
        output = result.text.removesuffix("\n")
        if result.timed_out:
            text = words(
                "timed_out", output=output, seconds=f"{self._environment.settings.command_seconds:g}"
            )
        else:
            text = words("ended", output=output, code=result.exit_code)
        return text if output else text.lstrip()

    async def on_text(self, text: str) -> Observation:
        self._idle += 1
        return Observation(
            words("no_call"), stop_reason="no_tool_calls" if self._idle >= IDLE_REPLIES else None
        )

    async def after_turn(self) -> None:
        return None

    def recap(self) -> None:
        return None

    async def restore(self, steps: Sequence[Step]) -> str | None:
        for step in steps:
            if step.given is not None:
                self._idle = self._idle + 1 if isinstance(step.given, str) else 0
        return words("resumed") if any(isinstance(step.given, ToolCall) for step in steps) else None

    async def final_changes(self) -> Changes:
        try:
            return await self._workspace.changes(final=True)
        except CommandError:
            return self._changes
