"""The shop as the agent loop sees it: its tools, the day's allowance, and the way back after a crash."""

import asyncio
import functools
import json
import time
from collections.abc import Sequence
from typing import Any

from markethall.results.errors import InfrastructureError
from markethall.workloads.agent.notices import clipped
from markethall.workloads.agent.toolbox import Observation, Step, ToolCall, ToolSpec
from markethall.workloads.arena.play.autopilot import Autopilot, closes_day, in_thread, permits
from markethall.workloads.arena.play.briefing import recap
from markethall.workloads.arena.play.episode import TOOLS, Episode, render
from markethall.workloads.arena.play.outcome import COMPLETED
from markethall.workloads.arena.play.recording import diverged
from markethall.workloads.arena.play.workspace import WORKSPACE_TOOLS, ScriptWorkspace, snapshot_name
from markethall.workloads.arena.strategies.protocol import EVERYTHING, Role
from markethall.workloads.arena.tools import Tool, tools_under
from markethall.workloads.host import Host

MAX_RESULT_CHARACTERS = 12_000
"""One result may take about a fifteenth of a 64k window."""
SILENT_REPLIES_PER_DAY = 3
"""This many replies in a row that call no tool close the day."""
SILENT_DAYS = 3
"""This many days in a row closed that way stop the episode."""
CALLS_LEFT_WARNING = 5
SCRIPT_BYTES_PER_DAY = 4 * 2**20
"""Of scripts' calls, all of which are journalled."""
GAVE_UP = "stopped_calling_tools"


@functools.cache
def tool_specs(
    role: Role, rules: int, *, workspace: bool, more: tuple[Tool, ...] = ()
) -> tuple[ToolSpec, ...]:
    """Return what a model is offered. A match may have `more` tools than the rules."""
    tools = [*tools_under(rules).values(), *more]
    offered = [ToolSpec(t.name, t.description, t.parameters) for t in tools if permits(role, t.name)]
    return (*offered, *(WORKSPACE_TOOLS.values() if workspace else ()))


def shown(result: dict[str, Any]) -> str:
    text = render(result)
    if len(text) <= MAX_RESULT_CHARACTERS:
        return text
    kept = text[:MAX_RESULT_CHARACTERS]
    kept = kept.rpartition("\n")[0] or kept
    missing = text.count("\n") - kept.count("\n")
    return f"{kept}\n[Cut here, {missing} lines short. Filter, or page with limit and offset.]"


class ShopToolbox:
    """Implements `agent.toolbox.Toolbox` for one episode of a model."""

    def __init__(
        self,
        episode: Episode,
        host: Host,
        calls_per_day: int,
        *,
        role: Role = EVERYTHING,
        partner: Autopilot | None = None,
        workspace: ScriptWorkspace | None = None,
        script_calls_per_day: int = 0,
    ) -> None:
        self.turned_away = 0
        """Mistaken calls that never reached the shop."""
        self.days_cut_short = 0
        self._episode, self._host, self._role = episode, host, role
        self._partner, self._workspace = partner, workspace
        self._calls_per_day, self._script_calls_per_day = calls_per_day, script_calls_per_day
        self._calls = self._script_calls = self._script_bytes = self._silent_replies = 0
        self._waited_seconds = 0.0

    @property
    def tools(self) -> Sequence[ToolSpec]:
        more = tuple(tool for name, tool in self._episode.tools.items() if name not in TOOLS)
        rules = self._episode.scenario.rules
        return tool_specs(self._role, rules, workspace=self._workspace is not None, more=more)

    def recap(self) -> str:
        return recap(self._episode)

    async def execute(self, call: ToolCall) -> Observation:
        if self._workspace and self._needs_sandbox(call):
            return await self._work(call, self._workspace)
        return await self._execute(call)

    async def on_text(self, text: str) -> Observation:
        return await self._on_text()

    async def after_turn(self) -> Observation | None:
        return await self._after_turn()

    async def restore(self, steps: Sequence[Step]) -> str | None:
        await self._replay(steps)
        saved = [
            step.observation.data.get("snapshot")
            for step in steps
            if step.observation and step.observation.data
        ]
        if self._workspace and (name := next(filter(None, reversed(saved)), None)):
            snapshot = await self._host.attachment(name)
            if snapshot is None:
                raise InfrastructureError(f"the journal names {name}, which the run does not hold")
            await self._workspace.restore(snapshot)
        return None

    async def _replay(self, steps: Sequence[Step]) -> None:
        """Every step must come out as it was journalled. Scripts are not run: their calls are made again."""
        for number, step in enumerate(steps):
            await asyncio.sleep(0)
            again: Observation | None
            if step.given is None:
                again = await self._after_turn()
            elif isinstance(step.given, str):
                again = await self._on_text()
            elif self._needs_sandbox(step.given) and step.observation and step.observation.data:
                self._count_call()
                for tool, arguments in json.loads(step.observation.data["script_calls"]):
                    self._script_call(tool, arguments)
                again = self._observe(step.observation.text)
            else:
                again = await self._execute(step.given)
            if _essence(again) != _essence(step.observation):
                raise diverged(f"step {number} of the journal, on day {self._episode.day},")

    def _needs_sandbox(self, call: ToolCall) -> bool:
        spec = WORKSPACE_TOOLS.get(call.name) if self._workspace else None
        return (
            spec is not None
            and self._calls < self._calls_per_day
            and set(call.arguments) == set(spec.parameters["required"])
            and all(isinstance(value, str) for value in call.arguments.values())
        )

    def _count_call(self) -> None:
        self._calls += 1
        self._silent_replies = 0

    async def _execute(self, call: ToolCall) -> Observation:
        spent = self._calls >= self._calls_per_day
        self._count_call()
        if spent and not closes_day(call.name, call.arguments):
            return self._observe(f"error: Not run. Today's {self._calls_per_day} calls are used up.")
        if self._workspace and call.name in WORKSPACE_TOOLS:
            self.turned_away += 1
            wanted = " and ".join(WORKSPACE_TOOLS[call.name].parameters["required"])
            return self._observe(f"error: {call.name} takes {wanted}, as text, and nothing else.")
        if closes_day(call.name, call.arguments):
            return self._observe(shown(await self._end_round(call.arguments)))
        return self._observe(shown(self._call_shop(call.name, call.arguments)))

    async def _on_text(self) -> Observation:
        self._calls += 1
        self._silent_replies += 1
        if self._silent_replies >= SILENT_REPLIES_PER_DAY * SILENT_DAYS:
            return Observation("The shop now runs by itself.", GAVE_UP)
        if self._silent_replies % SILENT_REPLIES_PER_DAY == 0:
            return await self._close_day("You called no tool")
        return self._observe("Nobody reads this. Call a tool, or end_round to close the day.")

    async def _after_turn(self) -> Observation | None:
        left = self._calls_per_day - self._calls
        if self._episode.done:
            return None
        if left <= 0:
            return await self._close_day(f"Today's {self._calls_per_day} calls are used up")
        if left <= CALLS_LEFT_WARNING and self._calls:
            return self._observe(f"Calls left today: {left}.")
        return None

    async def _end_round(self, arguments: object) -> dict[str, Any]:
        if self._partner:
            await in_thread(self._partner.play_day)
        started = time.monotonic()
        await self._episode.wait_for_others()
        self._waited_seconds = time.monotonic() - started
        result = self._call_episode("end_round", arguments)
        if self._partner:
            await in_thread(self._partner.open_day)
        return result

    async def _close_day(self, why: str) -> Observation:
        self.days_cut_short += 1
        return self._observe(f"{why}, so the day was closed.\n{shown(await self._end_round({}))}")

    def _call_shop(self, name: object, arguments: object) -> dict[str, Any]:
        if not permits(self._role, name) and name in self._episode.tools:
            self.turned_away += 1
            return {"error": f"Your partner decides {TOOLS[str(name)].mechanism}."}
        if self._partner and closes_day(name, arguments):
            self._partner.play_day()
        result = self._call_episode(name, arguments)
        if self._partner and closes_day(name, arguments):
            self._partner.open_day()
        return result

    def _call_episode(self, name: object, arguments: object) -> dict[str, Any]:
        day = self._episode.day
        result = self._episode.call(name, arguments)
        if self._episode.day != day:
            self._calls = self._script_calls = self._script_bytes = 0
        return result

    def _script_call(self, name: object, arguments: object) -> dict[str, Any]:
        self._script_calls += 1
        self._script_bytes += len(json.dumps([name, arguments]))
        return self._call_shop(name, arguments)

    async def _work(self, call: ToolCall, workspace: ScriptWorkspace) -> Observation:
        self._count_call()
        made: list[tuple[object, object]] = []

        def answer(name: object, arguments: object) -> dict[str, Any]:
            closing = closes_day(name, arguments) and not self._episode.done
            if self._script_calls >= self._script_calls_per_day and not closing:
                return {"error": f"Scripts have used up today's {self._script_calls_per_day} calls."}
            if self._script_bytes >= SCRIPT_BYTES_PER_DAY and not closing:
                return {"error": f"Scripts may send {SCRIPT_BYTES_PER_DAY // 2**20} MB of calls in a day."}
            made.append((name, arguments))
            return self._script_call(name, arguments)

        day = self._episode.day
        if call.name == "write_file":
            text = await workspace.write(call.arguments["path"], call.arguments["content"])
        else:
            text = await workspace.run(call.arguments["command"], answer)
        snapshot, warning = await workspace.save()
        if self._episode.day != day:
            warning += f"\nIt is now day {self._episode.day}."
        # As text, the calls survive the journal exactly, NaN and all.
        data = {"script_calls": json.dumps(made)}
        if snapshot:
            data["snapshot"] = snapshot_name(self._episode.day)
            self._host.attach(data["snapshot"], snapshot)
        return self._observe(text + warning, **data)

    def _observe(self, text: str, **data: Any) -> Observation:
        episode = self._episode
        state = {"day": episode.day, "net_worth_cents": episode.net_worth_cents}
        waited, self._waited_seconds = self._waited_seconds, 0.0
        return Observation(text, COMPLETED if episode.done else None, state | data, waited)


def _essence(observation: Observation | None) -> tuple[object, ...] | None:
    if observation is None:
        return None
    data = observation.data or {}
    return clipped(observation.text), observation.stop_reason, data.get("day"), data.get("net_worth_cents")
