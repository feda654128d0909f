"""The `[check]` and `[grade]` sections of a sweep, which call no model."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from markethall.results.errors import InputError
from markethall.results.records import Outcome, Trial, TrialRecord, digest
from markethall.results.settings import parse_settings
from markethall.results.summary import Cell, Column, Summary, Table
from markethall.sandbox.require import require_allowed
from markethall.workloads.host import Host
from markethall.workloads.market.swe.check import PROVEN, check_trial, grading_spec
from markethall.workloads.market.swe.grading import grade_patch
from markethall.workloads.market.swe.loading import load_tasks, subset_ids
from markethall.workloads.market.swe.needs import needs_of
from markethall.workloads.market.swe.predictions import Prediction, read_predictions
from markethall.workloads.market.swe.require import require_sandbox
from markethall.workloads.market.swe.settings import SweSettings, grader
from markethall.workloads.market.swe.task import SweTask, as_bytes
from markethall.workloads.market.swe.workspace import TaskEnvironment
from markethall.workloads.market.tasks.selection import Selection
from markethall.workloads.protocol import Setup, Upcoming, Workload

GOLD = "gold"


class CheckSettings(Selection):
    """The [check] section of a sweep file."""

    split: str = "test"
    sandbox: SweSettings = SweSettings()

    def select(self, tasks: Sequence[SweTask], where: str) -> list[SweTask]:
        chosen = set(self.choose({task.instance_id: task.repo for task in tasks}, subset_ids, where))
        return [task for task in tasks if task.instance_id in chosen]


class GradeSettings(CheckSettings):
    """The [grade] section of a sweep file."""

    predictions: str
    """A file, or "gold"."""
    check: bool = False
    """Prove each task first, and grade no patch for one that is broken."""


class _WithoutAgents(Workload):
    """A workload that none of the sweep's agents plays."""

    _notes: Sequence[str] = ()

    def players(self) -> Iterable[str]:
        return ()

    def plan_notes(self) -> Iterable[str]:
        return self._notes


class CheckWorkload(_WithoutAgents):
    """Proves each task: its gold patch must resolve it, and the empty patch must not."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        settings = parse_settings(CheckSettings, setup.settings, "check")
        self._sandbox = settings.sandbox
        self._tasks = settings.select(
            load_tasks(settings.tasks, setup.folder, split=settings.split, offline=setup.offline), "check"
        )
        self._notes = require_sandbox(settings.sandbox, self._tasks, (), setup)

    def propose(self, finished: Sequence[TrialRecord]) -> Iterable[Trial]:
        # Here the proofs are the measurements.
        trials = () if finished else (check_trial(task, self._sandbox) for task in self._tasks)
        return [replace(trial, auxiliary=False) for trial in trials]

    def summarise(self, records: Sequence[TrialRecord]) -> Summary:
        results: list[dict[str, Any]] = [
            {
                "instance_id": record.task,
                "status": record.status,
                "proven": record.stop_reason == PROVEN if record.status == "scored" else None,
                "reason": record.stop_reason,
                "why": record.error or record.details.get("why"),
                "digest": record.details.get("digest"),
            }
            for record in sorted(records, key=lambda record: record.task)
        ]
        words = {True: "proven", False: "set aside"}
        rows = [[r["instance_id"], words.get(r["proven"], r["status"]), r["why"] or ""] for r in results]
        proven = sum(result["proven"] is True for result in results)
        columns = [Column("Task"), Column("Result"), Column("Why")]
        table = Table("Task checks", columns, rows, f"{proven} of {len(results)} proven.")
        return Summary([table], {"results": results})


class GradeWorkload(_WithoutAgents):
    """Grades patches that were made elsewhere."""

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._settings = settings = parse_settings(GradeSettings, setup.settings, "grade")
        tasks = load_tasks(settings.tasks, setup.folder, split=settings.split, offline=setup.offline)
        if settings.predictions == GOLD:
            predictions = [Prediction(task.instance_id, GOLD, as_bytes(task.patch)) for task in tasks]
        else:
            predictions = read_predictions(setup.folder / Path(settings.predictions).expanduser())
            require_allowed(settings.sandbox, {prediction.agent for prediction in predictions})
        self._predictions: dict[str, list[Prediction]] = defaultdict(list)
        for prediction in predictions:
            self._predictions[prediction.instance_id].append(prediction)
        chosen = settings.select(tasks, "grade")
        if not (settings.ids or settings.repos or settings.subset or settings.sample):
            settings.require_known(
                self._predictions, {task.instance_id for task in tasks}, settings.predictions
            )
        self._tasks = {task.instance_id: task for task in chosen if task.instance_id in self._predictions}
        if not self._tasks:
            raise InputError(
                f"{settings.predictions} has no patch for any of the chosen tasks; loosen a filter"
            )
        self._without_patch = len(chosen) - len(self._tasks)
        self._unchecked = {
            name for name, task in self._tasks.items() if settings.check or needs_of(task, settings.sandbox)
        }
        self._notes = require_sandbox(settings.sandbox, list(self._tasks.values()), (), setup)

    def propose(self, finished: Sequence[TrialRecord]) -> Iterable[Trial]:
        if not finished:
            return [trial for name in self._tasks for trial in self._first_trials(name)]
        checks = [record for record in finished if record.kind == "check" and record.status == "scored"]
        self._unchecked -= {check.task for check in checks}
        return [trial for check in checks if check.score for trial in self._gradings(check.task)]

    def _first_trials(self, name: str) -> Iterable[Trial]:
        if name in self._unchecked:
            return [check_trial(self._tasks[name], self._settings.sandbox)]
        return self._gradings(name)

    def upcoming(self) -> Iterable[Upcoming]:
        counts = Counter(one.agent for task in self._unchecked for one in self._predictions[task])
        return [Upcoming(Trial("grade", agent, "", "", {}), count) for agent, count in counts.items()]

    def _gradings(self, name: str) -> Iterable[Trial]:
        task, sandbox = self._tasks[name], self._settings.sandbox
        spec = grading_spec(task, sandbox) | {"grader": grader()}
        for prediction in self._predictions[name]:
            yield Trial(
                kind="grade",
                agent=prediction.agent,
                task=name,
                runner=f"{__name__}:run_grade",
                spec=spec | {"patch": digest(prediction.patch.hex())},
                inputs={"task": task, "settings": sandbox, "patch": prediction.patch},
                needs=sandbox.needs(task),
            )

    def summarise(self, records: Sequence[TrialRecord]) -> Summary:
        checks = {record.task: record for record in records if record.kind == "check"}
        graded = {(record.task, record.agent): record for record in records if record.kind == "grade"}
        results = [
            _result(prediction, graded.get((task, prediction.agent)), checks.get(task))
            for task in sorted(self._tasks)
            for prediction in sorted(self._predictions[task], key=lambda prediction: prediction.agent)
        ]
        notes = [f"{self._without_patch} of the tasks have no prediction."] if self._without_patch else []
        return Summary([_patch_table(results), _agent_table(results)], {"results": results}, notes)


async def run_grade(trial: Trial, host: Host) -> Outcome:
    environment = TaskEnvironment(trial.inputs["task"], trial.inputs["settings"], host.labels)
    grade = await grade_patch(environment, trial.inputs["patch"], exact=False)
    host.attach("patch", trial.inputs["patch"])
    host.attach("test_log", grade.log)
    return Outcome(
        grade.reason, float(grade.resolved), {**grade.details(), "network": environment.settings.network}
    )


def _result(prediction: Prediction, record: TrialRecord | None, check: TrialRecord | None) -> dict[str, Any]:
    """Only a scored patch is resolved or not."""
    result = {"instance_id": prediction.instance_id, "agent": prediction.agent, "resolved": None}
    if record:
        return result | {"status": record.status, "error": record.error, **record.details}
    if check and check.score == 0:
        return result | {"status": "set_aside", "error": check.details["why"]}
    if check and check.status == "errored":
        return result | {"status": "errored", "error": check.error}
    return result | {"status": "pending", "error": None}


def _patch_table(results: Sequence[dict[str, Any]]) -> Table:
    rows = []
    for result in results:
        discarded = [*result.get("discarded_tests", ()), *result.get("discarded_runner_files", ())]
        remark = result["error"] or (f"discarded {', '.join(discarded)}" if discarded else "")
        outcome = result.get("reason", result["status"]).replace("_", " ")
        rows.append([result["instance_id"], result["agent"], outcome, remark])
    return Table("Patches", [Column(title) for title in ("Task", "Agent", "Result", "Remark")], rows)


def _agent_table(results: Sequence[dict[str, Any]]) -> Table:
    tallies: dict[str, Counter[bool | None]] = defaultdict(Counter)
    for result in results:
        tallies[result["agent"]][result["resolved"]] += 1
    columns = [Column(title) for title in ("Agent", "Resolved", "Unresolved", "Not graded")]
    rows: list[list[Cell]] = [
        [agent, tally[True], tally[False], tally[None]] for agent, tally in sorted(tallies.items())
    ]
    return Table("Totals", columns, rows)
