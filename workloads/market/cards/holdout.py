"""Which part of an agent's history the card for a task may use. It never includes the task itself."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from pydantic import Field

from markethall.results.records import digest
from markethall.results.settings import Settings
from markethall.workloads.market.cards.record import Past, TrackRecord
from markethall.workloads.market.cards.rivals import Contract, Difficulty, Rivals
from markethall.workloads.market.cards.similarity import Similarity
from markethall.workloads.market.tasks.protocol import Task

THIS_RUN = "this-run"


class HistorySettings(Settings):
    """Where cards get their history, and how each task is kept out of its own."""

    sources: tuple[str, ...] = Field(default=(THIS_RUN,), min_length=1)
    """`this-run`, run folders and panel files."""
    hold_out: Literal["folds", "repository", "date", "leave-one-out"] = "folds"
    """Or `repository`, `date` or `leave-one-out`."""
    folds: int = Field(default=5, ge=2)
    """How many folds."""
    seed: int = 0
    """Seeds the folds."""


@dataclass(frozen=True)
class CardContext:
    """All that a card is written from."""

    task: Task
    history: TrackRecord
    """The agent's held-out attempts."""
    _similarity: Similarity
    _rivals: Rivals | None = None

    @cached_property
    def difficulty(self) -> Difficulty:
        """How hard other agents found the task."""
        return self._known_rivals().difficulty(self.task, self.history)

    @cached_property
    def contracts(self) -> list[Contract]:
        """The agent's bids on its held-out tasks, against other agents' bids, the latest first."""
        return self._known_rivals().contracts(self.history)

    def _known_rivals(self) -> Rivals:
        if self._rivals is None:
            raise LookupError("a function that reads other agents' results must have `needs_rivals = True`")
        return self._rivals

    @cached_property
    def repo(self) -> TrackRecord:
        """Those in the task's own repository."""
        return TrackRecord([past for past in self.history.attempts if past.task.repo == self.task.repo != ""])

    @cached_property
    def similar(self) -> list[Past]:
        """Those whose statement shares words with the task's, the most alike first."""
        scored = [
            (self._similarity.between(self.task.id, past.task.id), past) for past in self.history.attempts
        ]
        return [past for score, past in sorted(scored, key=lambda pair: -pair[0]) if score > 0]


class HeldOut:
    """One agent's history, cut for each task."""

    def __init__(self, attempts: Iterable[Past], settings: HistorySettings, similarity: Similarity) -> None:
        self._settings = settings
        self._similarity = similarity
        ordered = sorted(attempts, key=lambda past: past.task.id)
        self._attempts = [(self._group(past.task), past) for past in ordered]
        self._records: dict[str, TrackRecord] = {}

    def context(self, task: Task, rivals: Rivals | None = None) -> CardContext:
        group = self._group(task)
        if group not in self._records:
            self._records[group] = TrackRecord(
                [past for other, past in self._attempts if self._apart(other, group)]
            )
        return CardContext(task, self._records[group], self._similarity, rivals)

    def _group(self, task: Task) -> str:
        """A fold depends on the task's id alone, so that adding tasks moves none to another fold."""
        match self._settings.hold_out:
            case "folds":
                return str(int(digest([self._settings.seed, task.id]), 16) % self._settings.folds)
            case "repository":
                return task.repo
            case "date":
                return task.date.isoformat() if task.date else ""
            case "leave-one-out":
                return task.id

    def _apart(self, other: str, own: str) -> bool:
        """An attempt whose repository or date is unknown cannot be shown to be apart, and is left out."""
        return other != "" and (other < own if self._settings.hold_out == "date" else other != own)
