"""A small workload for testing the cluster: the model adds numbers, one call a turn, and scores their sum."""

import asyncio
import json
import os
import zlib
from pathlib import Path

from markethall.results.errors import InfrastructureError
from markethall.results.records import Needs, Outcome, Trial, Usage, digest
from markethall.results.summary import Column, Summary, Table
from markethall.workloads.agent.loop import converse
from markethall.workloads.agent.toolbox import Observation, ToolSpec
from markethall.workloads.models.spec import Caps
from markethall.workloads.protocol import Workload
from support.endpoint import Says

ADD = ToolSpec("add", "Add a number.", {"type": "object", "properties": {"number": {"type": "integer"}}})
TESTS_ON_PATH = {"PYTHONPATH": str(Path(__file__).parents[1])}


def number(task, turn):
    return zlib.crc32(f"{task} {turn}".encode()) % 1000


def right_score(task, turns):
    return sum(number(task, turn) for turn in range(turns))


def adder(asked, **how):
    if "ping" in asked.tools:
        return Says(calls=[("ping", {"word": "hi"})]) if asked.turn == 0 else "pong"
    return Says(calls=[("add", {"number": number(asked.prompt, asked.turn)})], **how)


def section(**settings):
    lines = [f"{key} = {json.dumps(value)}" for key, value in settings.items()]
    return "\n".join(["[counting]", 'workload = "support.counting:Counting"', *lines, ""])


class Counting(Workload):
    """Settings: tasks, turns, guess, sandbox, scoring, and faults: a folder of files named TASK.KIND.

    With `groups`, a list of lists of agents, each task is played by each list as a group, a turn at a time.
    """

    def propose(self, finished):
        settings = self.setup.settings
        guess = settings["turns"] * settings.get("guess", True)
        for task in range(0 if finished else settings["tasks"]):
            for name, group, place in self._members(task):
                agent = self.setup.agents[name]
                yield Trial(
                    kind="sum",
                    agent=name,
                    task=f"task-{task}",
                    runner="support.counting:count",
                    spec={"turns": settings["turns"], **place},
                    agent_identity=agent.identity(),
                    inputs=settings,
                    needs=Needs(sandbox=settings.get("sandbox", False), cpu_bound=agent.scripted),
                    scoring=settings.get("scoring", ""),
                    expected_calls=guess,
                    expected_usage=Usage(100 * guess, 0, 0, 10 * guess),
                    group=group,
                )

    def _members(self, task):
        if self.setup.settings.get("alone", "groups" not in self.setup.settings):
            yield from ((name, "", {}) for name in self.setup.agents)
        for names in self.setup.settings.get("groups", ()):
            for place, name in enumerate(names):
                yield name, digest([task, names]), {"with": names, "place": place}

    def summarise(self, records):
        total = sum(record.score for record in records if record.status == "scored")
        rows = [{"task": record.task, "score": record.score} for record in records]
        return Summary(
            [Table("Sums", [Column("Total")], [[total]])], {"total": total}, datasets={"sums": rows}
        )


class Adding:
    tools = (ADD,)

    def __init__(self, turns):
        self.turns, self.numbers = turns, []

    async def execute(self, call):
        self.numbers.append(call.arguments["number"])
        return Observation("added", "done" if len(self.numbers) == self.turns else None)

    async def on_text(self, text):
        return Observation("", "gave_up")

    async def after_turn(self):
        return None

    def recap(self):
        return None

    async def restore(self, steps):
        self.numbers = [step.given.arguments["number"] for step in steps if hasattr(step.given, "arguments")]


async def count(trial, host):
    turns = trial.spec["turns"]
    if trial.group:
        await host.shared.setdefault("all here", asyncio.Barrier(len(trial.spec["with"]))).wait()
    if host.agent.scripted:
        return Outcome("done", right_score(trial.task, turns))
    adding = Adding(turns)
    ending = await converse(host, adding, system="Add.", prompt=trial.task, caps=Caps())
    for fault in Path(trial.inputs.get("faults", os.devnull)).glob(f"{trial.task}.*"):
        await host.flush()
        await meet(fault, host)
    return Outcome(ending.stop_reason, sum(adding.numbers), {"pid": os.getpid()})


async def meet(fault, host):
    if fault.suffix == ".infrastructure":
        raise InfrastructureError("the sandbox did not start")
    if fault.suffix == ".bug":
        raise ZeroDivisionError(f"oops, with {host.api_key}")
    if fault.suffix == ".exit":
        fault.unlink()
        os._exit(1)
    if fault.suffix == ".hang":
        await asyncio.sleep(200)
