"""Run an agent's program for one trial, as `loop.converse` runs a bare model."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

from markethall.results.errors import InfrastructureError, InputError
from markethall.sandbox import CommandError, Sandbox
from markethall.sandbox.runtime import HeadAndTail
from markethall.workloads.agent import journal
from markethall.workloads.agent.loop import Ending
from markethall.workloads.agent.programs.clock import ProgramClock
from markethall.workloads.agent.programs.dialects import dialects_of
from markethall.workloads.agent.programs.gateway import REFUSED, Gateway
from markethall.workloads.agent.programs.launch import Launcher
from markethall.workloads.agent.programs.program import Program
from markethall.workloads.agent.programs.recording import ConversationRecorder
from markethall.workloads.agent.programs.relay import Relay
from markethall.workloads.agent.programs.requests import ProgramRequest
from markethall.workloads.agent.programs.server import ProgramServer
from markethall.workloads.agent.programs.steps import steps_of
from markethall.workloads.agent.programs.stopping import Stop
from markethall.workloads.agent.toolbox import Toolbox
from markethall.workloads.host import Host
from markethall.workloads.models.cleaning import clean_text
from markethall.workloads.models.client import connect
from markethall.workloads.models.messages import Reply
from markethall.workloads.models.metering import Meter
from markethall.workloads.models.pricing import ModelPrice
from markethall.workloads.models.spec import Caps

OUTPUT = "program_output"
"""The attachment that holds the head and the tail of what the program printed."""
EXITED, CRASHED, IDLE = "program_exited", "program_crashed", "program_idle"
IDLE_SECONDS = 1800.0
STARTS_WITHOUT_PROGRESS = 2
_OUTPUT_BYTES = 200_000
_QUOTED_CHARACTERS = 1500
_MOST_REMOVED = 20
_CHECK_SECONDS = 0.25
_NO_TOOLS = "ended without loading its tools from $MARKETHALL_MCP_URL."


@dataclass(frozen=True)
class Tools:
    """Tools that a program gets over MCP. Their state is journalled, so the trial outlives the program."""

    toolbox: Toolbox
    progress: Callable[[], int]
    """A count, such as the shop's day. A program that exits is started again for as long as this grows."""


async def run_program(
    host: Host,
    sandbox: Sandbox,
    program: Program,
    *,
    prompt: Callable[[], str],
    caps: Caps,
    tools: Tools | None = None,
    prelude: str = "",
) -> Ending:
    """Run a program until it exits, a tool ends the trial, or a cap is reached.

    A process cannot resume from a journal. With `tools`, an interrupted trial goes on from their restored
    state, with a new process. Without, it starts afresh, and its earlier calls no longer count for it.

    Args:
        host: What the cluster gave the running trial.
        sandbox: Where to run it. It must have been opened with `launch.bundle_of(program)`.
        program: The program of the host's agent.
        prompt: Gives the text of the prompt file, each time that the program starts.
        caps: The limits on this trial.
        tools: What the program is offered over MCP.
        prelude: Bash text that sets up the program's environment.

    Raises:
        InputError: The program did not start, found no tools, or ended on a request that was refused.
        InfrastructureError: The endpoint gave no reply.
    """
    events = [event for event in map(journal.to_event, host.history) if event]
    stop_reason = None
    if tools:
        steps = steps_of(host.history)
        await tools.toolbox.restore(steps)
        endings = [event.stop_reason for event in events if isinstance(event, journal.Ended)]
        endings += [step.observation.stop_reason or "" for step in steps if step.observation]
        stop_reason = next(filter(None, endings), None)
    elif events:
        host.note(journal.to_entry(journal.Restarted()))
        events = []
    session = _Session(host, sandbox, program, caps, tools, events, prelude)
    stop_reason = stop_reason or await session.run(prompt)
    if not any(isinstance(event, journal.Ended) for event in events):
        host.note(journal.to_entry(journal.Ended(stop_reason)))
    spend = session.spend
    return Ending(stop_reason, spend.calls, spend.usage, spend.cost_usd, session.seconds, session.flags)


class _Session:
    """One lease's run of a program: its gateway, its tools, its relay and its process."""

    def __init__(
        self,
        host: Host,
        sandbox: Sandbox,
        program: Program,
        caps: Caps,
        tools: Tools | None,
        earlier: Sequence[journal.Event],
        prelude: str,
    ) -> None:
        self.spend = journal.spend_of(earlier)
        self.seconds = self.spend.seconds
        self._host, self._sandbox, self._program, self._caps = host, sandbox, program, caps
        self._tools, self._prelude = tools, prelude
        self._earlier_calls = self.spend.calls
        self._stop, self._clock = Stop(), ProgramClock(self.spend.seconds)
        self._recorder = ConversationRecorder(host, earlier)
        self._output = HeadAndTail(_OUTPUT_BYTES)
        self._launcher = Launcher(sandbox, host.agent, program, prelude)
        self._served = None
        if tools:
            from markethall.workloads.agent.programs.tools import ServedTools  # The MCP library loads slowly.

            self._served = ServedTools(host, tools.toolbox, self._clock, self._stop)

    @property
    def flags(self) -> tuple[str, ...]:
        return tuple(sorted(self._recorder.flags))

    async def run(self, prompt: Callable[[], str]) -> str:
        """Serve the program until it is over and every call is settled. Return the stop reason."""
        async with AsyncExitStack() as stack:
            gateway, server = await self._open_gateway(stack)
            relay = Relay(self._sandbox, self._prelude, await stack.enter_async_context(server.listening()))
            relaying = asyncio.create_task(self._keep_relaying(relay))
            stack.push_async_callback(_cancel, relaying)
            stack.callback(self._stop.cancel_tasks)
            stack.callback(lambda: self._host.attach(OUTPUT, self._printed().encode()))
            starting: list[asyncio.Future[Any]] = [relay.port, relaying]
            await asyncio.wait(starting, return_when=asyncio.FIRST_COMPLETED)
            if relay.port.done():
                await self._keep_running(prompt, server, relay.port.result())
            self.seconds = self._clock.seconds
            await self._stop.finish_tasks()
        if self._stop.fault:
            raise self._stop.fault
        self._recorder.flags.update(f"removed:{name}" for name in sorted(gateway.removed)[:_MOST_REMOVED])
        if gateway.ever_refused:
            self._recorder.flags.add("request_refused")
        return self._judge(self._stop.reason or CRASHED, gateway, server)

    async def _open_gateway(self, stack: AsyncExitStack) -> tuple[Gateway, ProgramServer]:
        host, agent = self._host, self._host.agent
        formats = {dialect: dialect.format_of(agent) for dialect in dialects_of(agent)}
        clients = {
            dialect.name: await stack.enter_async_context(connect(agent, host.api_key, api_format=api_format))
            for dialect, api_format in formats.items()
        }
        # The meter would add up the times of calls that overlap, so our own clock holds that cap.
        meter = Meter(host, self._caps.model_copy(update={"seconds": None}), ModelPrice(agent).at, self.spend)
        gateway = Gateway(host, clients, meter, self._recorder, self._clock, self._stop, self._after_reply)
        return gateway, ProgramServer(formats, gateway, self._served, self._stop, self._before_call)

    async def _keep_relaying(self, relay: Relay) -> None:
        try:
            await relay.run()
        except Exception as error:
            self._stop.fail(error)
        self._stop.because(CRASHED)

    def _before_call(self, request: ProgramRequest) -> None:
        """A preset that begins before it has its tools would be scored on a game that it could not play."""
        if (
            self._served
            and self._program.preset.mcp
            and not self._served.listed
            and request.body.get("tools")
        ):
            self._stop.fail(InfrastructureError("the program began its work before it had loaded its tools"))

    def _after_reply(self, reply: Reply) -> None:
        if self._served:
            self._served.expect(reply)

    async def _keep_running(self, prompt: Callable[[], str], server: ProgramServer, port: int) -> None:
        """Start the program, and with tools start it again after it exits, until something stops."""
        fruitless = 0
        while not self._stop:
            before = self._tools and self._tools.progress()
            if self._served:
                self._served.listed = False
            try:
                with self._clock.waiting():
                    mcp_path = server.mcp_path if self._tools else None
                    command = await self._launcher.prepare(prompt(), port, server.token, mcp_path)
                stop_reason = await self._run_once(command)
            except CommandError:
                if self.spend.calls == self._earlier_calls:
                    raise
                # Wrecking the sandbox must not earn the agent an error, which would spare it a score.
                self._stop.because(CRASHED)
                return
            if self._tools and self._served and self._served.found:
                await self._stop.finish_tasks()
                fruitless = fruitless + 1 if self._tools.progress() == before else 0
                if fruitless < STARTS_WITHOUT_PROGRESS:
                    continue
            self._stop.because(stop_reason)

    async def _run_once(self, command: str) -> str:
        """Run the command until it ends or is stopped. Return why it ended, unless `_stop` has the reason."""
        process = asyncio.create_task(self._sandbox.run(command, timeout=None, output=self._output))
        stopping = asyncio.create_task(self._stop.event.wait())
        try:
            while not process.done() and not self._stop:
                if self._caps.seconds is not None and self._clock.seconds >= self._caps.seconds:
                    self._stop.because("time_cap")
                elif self._clock.idle_seconds >= (self._host.agent.idle_timeout or IDLE_SECONDS):
                    return IDLE
                await asyncio.wait(
                    [process, stopping], timeout=_CHECK_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
            return EXITED if process.done() and process.result().exit_code == 0 else CRASHED
        finally:
            await _cancel(stopping)
            await _cancel(process)

    def _judge(self, stop_reason: str, gateway: Gateway, server: ProgramServer) -> str:
        """Return the stop reason, or raise if the program never had a fair chance to earn a score."""
        without_tools = self._served is not None and not self._served.found
        if without_tools and self.spend.calls and not steps_of(self._host.history) and not gateway.refusal:
            raise self._error(_NO_TOOLS)
        if stop_reason not in (EXITED, CRASHED, IDLE, REFUSED, "time_cap"):
            return stop_reason
        refusal, replies = gateway.refusal, self.spend.calls - self._earlier_calls
        if refusal is not None and (stop_reason not in (EXITED, "time_cap") or not replies):
            if gateway.overflowed and self.spend.calls:
                return "context_overflow"
            raise self._error(f"ended on a request that {refusal}")
        if stop_reason == "time_cap" and self.spend.calls:
            return stop_reason
        if without_tools:
            raise self._error(_NO_TOOLS)
        # A script may keep a shop with no model. One whose calls were all turned away did want its model.
        needs_no_model = stop_reason == EXITED and self._served and not server.last_rejection
        if not replies and not needs_no_model:
            rejected = f" The gateway said: {server.last_rejection}." if server.last_rejection else ""
            raise self._error(f"ended without one reply from its model.{rejected}")
        return stop_reason

    def _error(self, problem: str) -> InputError:
        printed = self._printed().strip()[-_QUOTED_CHARACTERS:]
        ending = f"It printed:\n{printed}" if printed else "It printed nothing."
        return InputError(f"the program of {self._host.agent.name} {problem} {ending}")

    def _printed(self) -> str:
        return clean_text(self._output.joined().decode(errors="replace"))


async def _cancel(task: "asyncio.Task[object]") -> None:
    task.cancel()
    await asyncio.wait([task])
