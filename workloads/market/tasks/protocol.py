"""What the market knows of a task, and the protocol by which a new kind of task plugs in."""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from markethall.results.errors import InputError
from markethall.results.records import Trial, TrialRecord
from markethall.workloads.market.swe.settings import SweSettings
from markethall.workloads.models.spec import Agent, Caps
from markethall.workloads.protocol import Setup

_TITLE_CHARACTERS = 100


@dataclass(frozen=True, slots=True)
class Task:
    """Only what a forecaster or a card may see. The source keeps the solution and the checks."""

    id: str
    statement: str
    repo: str = ""
    """The repository, topic or other group that it belongs to."""
    date: datetime.date | None = None

    @property
    def title(self) -> str:
        return self.statement.strip().partition("\n")[0].strip()[:_TITLE_CHARACTERS]


@dataclass(frozen=True, slots=True)
class KnownSolution:
    """What lets a scripted agent act out a task. No model ever sees it."""

    right: str
    wrong: str = ""
    difficulty: float | None = None
    """From 0 to 1. When left out it is drawn from the task's id."""


@dataclass(frozen=True)
class SourceSetup:
    """What a task source is built from."""

    tasks: str
    """The section's `tasks`: a name, or a path from `folder`."""
    section: Setup
    options: Mapping[str, Any] = field(default_factory=dict)
    sandbox: SweSettings = field(default_factory=SweSettings)
    attempts: bool = True
    """False when the tasks are only read, for forecasts against a panel of outcomes."""

    @property
    def folder(self) -> Path:
        """Where the sweep file is."""
        return self.section.folder


@dataclass(frozen=True)
class Order:
    """One attempt that the market wants made."""

    task: Task
    agent: Agent
    caps: Caps
    repeat: int = 0
    proof: TrialRecord | None = None
    """The task's proof, if it needs one. It is also None in an order made only to estimate the bill."""


class TaskSource:
    """Tasks of one kind, and the trials that attempt them. It lives in the coordinator.

    For tasks that are answered in one reply, subclass `AnswerSource` instead.
    """

    repo_label: ClassVar[str] = "Repository"
    """What a forecast's prompt calls `Task.repo`."""
    scripted_turns: ClassVar[int] = 1
    """The replies that a scripted agent's attempt takes."""
    stages: ClassVar[tuple[str, ...]] = ("before", "during")
    """When its attempts can be forecast. With `after`, name the `work_attachment` too."""
    work_attachment: ClassVar[str] = ""
    """The attachment in which an attempt stores its finished work, such as a patch."""

    def __init__(self, setup: SourceSetup) -> None:
        self.setup = setup

    def tasks(self) -> Sequence[Task]:
        """All of them, in a fixed order. It is called once, and the market makes the selection."""
        raise NotImplementedError

    def scaffold(self) -> str:
        """A few sentences that tell a forecaster how it will work, and what counts as success."""
        raise NotImplementedError

    def program_scaffold(self, agent: Agent) -> str:
        """The same for an agent that has a program. A source that cannot run one leaves this as it is."""
        raise InputError(
            f"agents.{agent.name} is an agent program, which this kind of task cannot be given to. "
            "Name the other agents in this section's `agents`."
        )

    def attempt(self, order: Order) -> Trial:
        """A trial of kind `attempt` that scores 1 or 0. Its details may give the `seconds` it took."""
        raise NotImplementedError

    def solved(self, attempt: TrialRecord) -> bool:
        """Judge a scored attempt. Override it where `attempt` returns some other benchmark's trial."""
        return attempt.score == 1

    def prepare(self, tasks: Sequence[Task], agents: Sequence[Agent]) -> None:
        """Raise InputError if these agents cannot attempt these tasks."""

    def proof(self, task: Task) -> Trial | None:
        """An auxiliary trial that must score 1 before anything is spent on the task, if it needs one."""
        return None

    def fault(self, proof: TrialRecord) -> str:
        """Why a proof that did not score 1 sets its task aside."""
        return proof.stop_reason or "its proof failed"

    def binding(self, caps: Caps) -> Caps:
        """Those of the caps that can end an attempt, and that a forecaster is therefore told."""
        return caps

    def subset(self, name: str) -> Sequence[str] | None:
        """The ids of a named subset, if there is one of that name."""
        return None

    def check_names(self, task: Task) -> Sequence[str]:
        """The names of the hidden checks, shown to forecasters only under `show_test_names`."""
        return ()

    def crib(self, task: Task) -> KnownSolution | None:
        """Return the task's known solution. Without one, the built-in bidders cannot play the task."""
        return None

    def plan_notes(self) -> Sequence[str]:
        """What a user should know before spending."""
        return ()
