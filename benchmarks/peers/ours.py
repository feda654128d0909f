"""The work as a markethall workload, plugged in by the sweep file that `contenders.py` writes."""

from collections.abc import Iterable, Sequence

import work

from markethall.results.records import Outcome, Trial, TrialRecord
from markethall.workloads.agent.loop import converse
from markethall.workloads.agent.toolbox import Observation, Step, ToolCall, ToolSpec
from markethall.workloads.models.spec import Caps
from markethall.workloads.protocol import Host, Workload


class Records(Workload):
    def propose(self, finished: Sequence[TrialRecord]) -> Iterable[Trial]:
        settings = self.setup.settings
        spec = {"tools": settings["tools"], "result_bytes": settings["result_bytes"]}
        for episode in range(0 if finished else settings["episodes"]):
            for name, agent in self.setup.agents.items():
                yield Trial("episode", name, work.prompt(episode), "ours:play", spec, agent.identity())


class Shop:
    def __init__(self, tools: int, result_bytes: int) -> None:
        self.tools = [ToolSpec(work.tool_name(i), work.DESCRIPTION, work.PARAMETERS) for i in range(tools)]
        self._result_bytes = result_bytes

    async def execute(self, call: ToolCall) -> Observation:
        return Observation(work.result(**call.arguments, size=self._result_bytes))

    async def on_text(self, text: str) -> Observation:
        return Observation("", "finished")

    async def after_turn(self) -> None:
        return None

    def recap(self) -> None:
        return None

    async def restore(self, steps: Sequence[Step]) -> None:
        return None


async def play(trial: Trial, host: Host) -> Outcome:
    ending = await converse(host, Shop(**trial.spec), system=work.SYSTEM, prompt=trial.task, caps=Caps())
    return Outcome(ending.stop_reason, float(ending.calls))
