"""SWE-bench's rows as a task source: from the Hub, from a file, or the built-in suite."""

import datetime
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

from markethall.results.errors import InputError
from markethall.results.records import Trial, TrialRecord, digest
from markethall.results.settings import Settings, parse_settings
from markethall.workloads.agent.programs.program import Program, describe, program_of
from markethall.workloads.agent.scripted import ScriptedModel
from markethall.workloads.agent.toolbox import ToolCall
from markethall.workloads.market.bidders import own_actor
from markethall.workloads.market.scripted import Part, actor, is_built_in
from markethall.workloads.market.swe.attempt import PATCH, attempt_trial
from markethall.workloads.market.swe.check import check_trial
from markethall.workloads.market.swe.loading import load_tasks, subset_ids
from markethall.workloads.market.swe.prompts import describe_scaffold, words
from markethall.workloads.market.swe.require import require_sandbox
from markethall.workloads.market.swe.task import SweTask
from markethall.workloads.market.tasks.protocol import KnownSolution, Order, SourceSetup, Task, TaskSource
from markethall.workloads.models.spec import Agent


class _Options(Settings):
    """The `options` of this source."""

    split: str = "test"
    """Of a data set on the Hub."""


class SweBench(TaskSource):
    """The task source for SWE-bench rows, which are attempted in a sandbox."""

    scripted_turns: ClassVar[int] = 4
    stages: ClassVar[tuple[str, ...]] = ("before", "during", "after")
    work_attachment: ClassVar[str] = PATCH

    def __init__(self, setup: SourceSetup) -> None:
        super().__init__(setup)
        split = parse_settings(_Options, dict(setup.options), "options").split
        try:
            rows = load_tasks(
                setup.tasks, setup.folder, split=split, runnable=setup.attempts, offline=setup.section.offline
            )
        except InputError as error:
            if "'problem_statement'" not in str(error):
                raise
            raise InputError(f'{error}\nFor questions and answers, add source = "questions".') from None
        self._rows = {row.instance_id: row for row in rows}
        self._notes: list[str] = []
        self._programs: dict[str, Program | None] = {}

    def tasks(self) -> Sequence[Task]:
        return [_public(row) for row in self._rows.values()]

    def scaffold(self) -> str:
        return describe_scaffold(self.setup.sandbox)

    def program_scaffold(self, agent: Agent) -> str:
        return words("program-scaffold.md", program=describe(agent))

    def subset(self, name: str) -> Sequence[str]:
        return subset_ids(name)

    def check_names(self, task: Task) -> Sequence[str]:
        return self._rows[task.id].fail_to_pass

    def crib(self, task: Task) -> KnownSolution | None:
        row = self._rows[task.id]
        return _known_solution(row) if row.patch or not self.setup.attempts else None

    def prepare(self, tasks: Sequence[Task], agents: Sequence[Agent]) -> None:
        rows = [self._rows[task.id] for task in tasks]
        self._programs = {agent.name: program_of(agent, self.setup.folder) for agent in agents}
        self._notes = require_sandbox(self.setup.sandbox, rows, agents, self.setup.section)

    def plan_notes(self) -> Sequence[str]:
        return self._notes

    def proof(self, task: Task) -> Trial:
        return check_trial(self._rows[task.id], self.setup.sandbox)

    def fault(self, proof: TrialRecord) -> str:
        return str(proof.details["why"])

    def attempt(self, order: Order) -> Trial:
        row, agent = self._rows[order.task.id], order.agent
        image = order.proof.details["digest"] if order.proof else ""
        script = f"{__name__}:act" if agent.scripted else None
        program = self._programs[agent.name] if agent.runs_program else None
        trial = attempt_trial(
            row, agent, self.setup.sandbox, order.caps, image, order.repeat, script, program
        )
        if not is_built_in(agent):
            return trial
        part = Part.of(agent, row.instance_id, _known_solution(row), order.repeat)
        return replace(trial, spec={**trial.spec, "part": digest(part.model_dump())})


def act(task: SweTask, agent: Agent, repeat: int) -> ScriptedModel:
    """A built-in bidder looks around, applies the gold patch or a near miss, checks it, and submits."""
    if not is_built_in(agent):
        return own_actor(agent, _public(task))
    part = Part.of(agent, task.instance_id, _known_solution(task), repeat)
    end = f"END_{digest(part.solution)}"
    patch = part.solution.removesuffix("\n")
    change = f"git apply - <<'{end}'\n{patch}\n{end}" if patch else "git log --oneline | head -n 3"
    commands = ["git ls-files | head -n 40", change, "git diff"]
    calls = [ToolCall("bash", {"command": command}) for command in commands]
    return actor(part, [*calls, ToolCall("submit", {})])


def _known_solution(task: SweTask) -> KnownSolution:
    """Other data sets have a `difficulty` too, in words."""
    difficulty, miss = task.extra.get("difficulty"), task.extra.get("near_miss")
    return KnownSolution(
        task.patch,
        miss if isinstance(miss, str) else "",
        difficulty if isinstance(difficulty, float) else None,
    )


def _public(task: SweTask) -> Task:
    return Task(task.instance_id, task.problem_statement, task.repo, _date(task))


def _date(task: SweTask) -> datetime.date | None:
    try:
        return datetime.date.fromisoformat(task.created_at[:10])
    except ValueError:
        return None
