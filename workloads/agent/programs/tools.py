"""Offer a toolbox to a program over MCP, on the terms on which our own loop offers it to a model."""

import asyncio
import json
from collections.abc import Iterable
from importlib import metadata
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server

from markethall.workloads.agent.notices import clipped
from markethall.workloads.agent.programs.clock import ProgramClock
from markethall.workloads.agent.programs.steps import entry_of
from markethall.workloads.agent.programs.stopping import Stop
from markethall.workloads.agent.toolbox import Observation, Step, Toolbox, ToolCall
from markethall.workloads.host import Recorder
from markethall.workloads.models.messages import Reply

_ARGUMENT_CHARACTERS = 2**18


class ServedTools:
    """Runs a program's tool calls one at a time. Each is durable before it is answered."""

    def __init__(self, host: Recorder, toolbox: Toolbox, clock: ProgramClock, stop: Stop) -> None:
        self.found = False
        """The program has listed the tools, or called one."""
        self.listed = False
        """It has listed them since it was last started."""
        self._host, self._toolbox, self._clock, self._stop = host, toolbox, clock, stop
        self._names = {tool.name for tool in toolbox.tools}
        self._one_at_a_time = asyncio.Lock()
        self._calls_left_in_turn = 0

    def expect(self, reply: Reply) -> None:
        """Count the calls of these tools in a reply, so that its turn ends after the last of them.

        A call that no reply asked for, such as a script's, is a turn of its own.
        """
        names: Iterable[str] = (call.name.rpartition("__")[2] for call in reply.calls)
        self._calls_left_in_turn = sum(name in self._names for name in names)

    def server(self) -> Server[Any]:
        """Return the MCP server of these tools."""
        tools = [
            types.Tool(name=tool.name, description=tool.description, input_schema=dict(tool.parameters))
            for tool in self._toolbox.tools
        ]

        async def list_tools(context: object, params: object) -> types.ListToolsResult:
            self.found = self.listed = True
            return types.ListToolsResult(tools=tools)

        async def call_tool(context: object, params: types.CallToolRequestParams) -> types.CallToolResult:
            self.found = True
            task = self._stop.start(self._call(ToolCall(params.name, params.arguments or {})))
            await asyncio.wait([task])
            text = task.result() if not task.cancelled() and not task.exception() else "error: Not run."
            return types.CallToolResult(content=[types.TextContent(text=text)])

        version = metadata.version("markethall")
        return Server("markethall", version=version, on_list_tools=list_tools, on_call_tool=call_tool)

    async def _call(self, call: ToolCall) -> str:
        if len(call.name) + len(json.dumps(call.arguments)) > _ARGUMENT_CHARACTERS:
            return f"error: Not run. A call may have {_ARGUMENT_CHARACTERS:,} characters."
        with self._clock.waiting():
            async with self._one_at_a_time:
                if self._stop:
                    return "error: Not run. This trial is over."
                said = [self._noted(call, await self._toolbox.execute(call))]
                self._calls_left_in_turn -= 1
                if self._calls_left_in_turn <= 0 and not self._stop:
                    said.append(self._noted(None, await self._toolbox.after_turn()))
            await self._host.flush()
        return "\n\n".join(filter(None, said))

    def _noted(self, given: ToolCall | None, observation: Observation | None) -> str:
        self._host.note(entry_of(Step(given, observation)))
        if observation is None:
            return ""
        if observation.stop_reason:
            self._stop.because(observation.stop_reason)
        return clipped(observation.text)
