"""What other agents' results say: how hard a task is, and which contracts an agent's bids would have won."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from markethall.results.statistics import Floats, cluster_index
from markethall.workloads.market.cards.record import Past, TrackRecord
from markethall.workloads.market.panel.rows import PanelRow
from markethall.workloads.market.scoring.rasch import chance_of, fit_ability, fit_rasch
from markethall.workloads.market.tasks.protocol import Task

_DIGITS_KEPT = 6
"""Fitted figures are rounded, so that no machine's arithmetic changes a card."""


@dataclass(frozen=True, slots=True)
class Difficulty:
    """How hard a task is, judged by other agents' attempts alone. None means unknown."""

    agents: int = 0
    """How many of them attempted it."""
    pass_rate: float | None = None
    harder_than: float | None = None
    """The share of tasks whose fitted difficulty is lower, with ties counting half."""
    chance: float | None = None
    """The card's own agent's, from this difficulty and its ability on its held-out tasks."""


@dataclass(frozen=True, slots=True)
class Contract:
    """A held-out task on which the agent bid. The highest p * value - stated cost wins, if it is positive."""

    task: Task
    won: bool
    solved: bool
    p: float
    stated_usd: float
    usd: float | None
    surplus: float | None
    """The value if it solved the task, less its real cost: what the contract earned, or would have."""


class Rivals:
    """The rows of every agent but the card's own."""

    def __init__(self, rows: Sequence[PanelRow], bids: Sequence[PanelRow], value: float) -> None:
        """Outcomes are read from `rows`, and forecasts from `bids`."""
        self._rows, self._bids, self._value = rows, bids, value
        self._position = {task: i for i, task in enumerate(sorted({row.task for row in rows}))}

    def difficulty(self, task: Task, history: TrackRecord) -> Difficulty:
        if task.id not in self._position:
            return Difficulty()
        (solves, tries), fitted, i = self._counts, self._difficulties, self._position[task.id]
        ability = self._ability(history)
        return Difficulty(
            agents=int((tries[i] > 0).sum()),
            pass_rate=float(solves[i].sum() / tries[i].sum()),
            harder_than=float(((fitted < fitted[i]).mean() + (fitted <= fitted[i]).mean()) / 2),
            chance=None if ability is None else round(float(chance_of(ability - fitted[i])), _DIGITS_KEPT),
        )

    def contracts(self, history: TrackRecord) -> list[Contract]:
        """Return the latest first. Tasks with no date go by their ids."""
        bids = (past for past in history.attempts if past.p is not None and past.stated_usd is not None)
        latest = sorted(
            bids, key=lambda past: (past.task.date or datetime.date.min, past.task.id), reverse=True
        )
        return [self._contract(past) for past in latest]

    def _contract(self, past: Past) -> Contract:
        assert past.p is not None and past.stated_usd is not None
        bid = past.p * self._value - past.stated_usd
        won = bid > 0 and bid >= self._best_bids.get(past.task.id, 0)
        surplus = None if past.usd is None else (self._value if past.solved else 0) - past.usd
        return Contract(past.task, won, past.solved, past.p, past.stated_usd, past.usd, surplus)

    @cached_property
    def _best_bids(self) -> dict[str, float]:
        best: dict[str, float] = {}
        for row in self._bids:
            if row.p is not None and row.stated_cost is not None:
                best[row.task] = max(best.get(row.task, 0), row.p * self._value - row.stated_cost)
        return best

    @cached_property
    def _counts(self) -> tuple[Floats, Floats]:
        """Solves and tries, with tasks down and agents across."""
        agent = cluster_index(row.agent for row in self._rows)
        cells = np.array([self._position[row.task] for row in self._rows], dtype=np.intp), agent
        solves, tries = np.zeros((2, len(self._position), agent.max() + 1))
        np.add.at(solves, cells, [row.outcome for row in self._rows])
        np.add.at(tries, cells, 1)
        return solves, tries

    @cached_property
    def _difficulties(self) -> Floats:
        return fit_rasch(*self._counts).difficulty.round(_DIGITS_KEPT)

    def _ability(self, history: TrackRecord) -> float | None:
        known = [past for past in history.attempts if past.task.id in self._position]
        if not known:
            return None
        difficulty = self._difficulties[[self._position[past.task.id] for past in known]]
        return fit_ability(difficulty, np.array([past.solved for past in known], dtype=np.float64))
