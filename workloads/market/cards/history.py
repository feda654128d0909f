"""Where cards get their history, and when it is frozen."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from markethall.results.errors import InputError
from markethall.results.records import TrialRecord
from markethall.workloads.market.cards.holdout import THIS_RUN, HeldOut
from markethall.workloads.market.cards.record import Past
from markethall.workloads.market.cards.rivals import Rivals
from markethall.workloads.market.cards.similarity import Similarity
from markethall.workloads.market.panel.from_run import FORECAST, Slot, panel_row
from markethall.workloads.market.panel.rows import DEFAULT_STYLE, NO_CARD, PanelRow, notes_of
from markethall.workloads.market.panel.source import is_run, load_source
from markethall.workloads.market.records import FrozenHistory, forecast_spec
from markethall.workloads.market.tasks.imported import no_rows, rows_of
from markethall.workloads.market.tasks.protocol import Task
from markethall.workloads.market.trials import MarketTrials
from markethall.workloads.models.spec import Agent
from markethall.workloads.protocol import History, Setup

MOST_LEFT_OUT = 0.1
"""The share of tasks, rounded up, that may have errored when a history is frozen. With more, cards wait."""


class Series(NamedTuple):
    """Forecasts that share a history. It is all one agent's."""

    agent: str
    token_budget: int | None
    repeat: int
    style: str

    def slot(self, task: str) -> Slot:
        return Slot(self.agent, task, self.token_budget, self.repeat)


class Archive:
    """History from earlier runs and panel files."""

    def __init__(self, market: MarketTrials, setup: Setup, outcomes: Sequence[PanelRow] = ()) -> None:
        """`outcomes` stand in for this run's attempts. Here they serve only as rivals' results."""
        self._outcomes = outcomes
        self._market, self._settings = market, market.settings.history
        self.notes: list[str] = []
        self._panels = [self._load(setup, name) for name in self._settings.sources if name != THIS_RUN]
        for agent in market.agents.values():
            if self._panels and not any(self._rows(agent.name)):
                self._without_rows(agent, setup)
        attribute = {"date": "date", "repository": "repo"}.get(self._settings.hold_out)
        for task in market.tasks.values():
            if attribute and not getattr(task, attribute):
                raise InputError(
                    f"{market.where}.history.hold_out: {task.id} has no {self._settings.hold_out}; "
                    'give every task one, or hold out by "folds"'
                )

    def _without_rows(self, agent: Agent, setup: Setup) -> None:
        """A new model may have only this run's history, but a `known_as` that finds nothing is a mistake."""
        known_as = self._market.settings.known_as
        mistaken = agent.name in known_as and "outcomes" not in setup.settings
        if mistaken or THIS_RUN not in self._settings.sources:
            everyone = (row for rows in self._panels for row in rows)
            raise no_rows(agent, everyone, known_as, "the history")
        self.notes.append(
            f"The earlier history has no rows for {agent.name}, so its cards draw on this run alone. "
            "If it has another name there, give that in known_as."
        )

    def _load(self, setup: Setup, name: str) -> Sequence[PanelRow]:
        path = setup.folder / Path(name).expanduser()
        if path.resolve() == setup.out.resolve():
            raise InputError(f'history.sources: {name} is this run\'s own folder; write "{THIS_RUN}" instead')
        rows = load_source(path, tasks=self._market.catalogue)
        if is_run(path) and notes_of(rows):
            self.notes.append(
                f"The history in {name} is unfinished. "
                "Finishing it changes the cards, and buys their forecasts again."
            )
        return rows

    def _rows(self, agent: str) -> list[list[PanelRow]]:
        known_as = self._market.settings.known_as
        return [rows_of(self._market.agents[agent], rows, known_as) for rows in self._panels]

    def held_out(self, series: Series, own: Iterable[PanelRow] = ()) -> HeldOut:
        """`own` are this run's rows."""
        rows = [*own, *(row for rows in self._rows(series.agent) for row in _one_per_attempt(rows, series))]
        known = self._market.catalogue
        pasts = [Past.of(row, known.get(row.task) or Task(row.task, "", row.repo)) for row in rows]
        return HeldOut(pasts, self._settings, self.similarity)

    def rivals(self, series: Series, peers: Iterable[PanelRow] = ()) -> Rivals:
        """Return every other agent's rows. `peers` are those that this run made."""
        agent, known_as = self._market.agents[series.agent], self._market.settings.known_as
        own_names = {known_as.get(agent.name), agent.name, agent.renamed_from, agent.model}
        attempts = [
            row
            for panel in self._panels_by_agent
            for name in sorted(panel.keys() - own_names)
            for row in _one_per_attempt(panel[name], series)
        ]
        # With imported outcomes, a peer's row repeats an attempt of that file, and adds only a bid.
        peers = list(peers)
        bids = [*attempts, *peers]
        return Rivals(attempts if self._outcomes else bids, bids, self._market.settings.value)

    @cached_property
    def _panels_by_agent(self) -> list[dict[str, list[PanelRow]]]:
        grouped: list[dict[str, list[PanelRow]]] = []
        for panel in (self._outcomes, *self._panels):
            grouped.append({})
            for row in panel:
                grouped[-1].setdefault(row.agent, []).append(row)
        return grouped

    @cached_property
    def similarity(self) -> Similarity:
        return Similarity(self._market.catalogue.values())


def _one_per_attempt(rows: Sequence[PanelRow], series: Series) -> Iterable[PanelRow]:
    """Of each attempt's forecasts, the one made without a card and in the nearest style."""
    budgets = {row.token_budget for row in rows}
    budget = series.token_budget if series.token_budget in budgets else None
    if budgets and budget not in budgets:
        budget = max(filter(None, budgets))
    ranked = sorted(
        (row for row in rows if row.token_budget == budget),
        key=lambda row: (row.card != NO_CARD, row.style != series.style, row.style != DEFAULT_STYLE, row.arm),
    )
    best: dict[tuple[str, int], PanelRow] = {}
    for row in ranked:
        best.setdefault((row.task, row.repeat), row)
    return best.values()


@dataclass
class Gathering:
    """A series' history in this run, while its attempts and its forecasts without a card come in.

    A task that errored is left out, and stays out when a later run scores it. Otherwise every card
    would change, and every forecast be bought again.
    """

    basis: str
    """A digest of what the history is to be made from."""
    waiting: set[str]
    left_out: set[str] | None
    """What an earlier run froze it without, or None if it has never been frozen."""
    errored: set[str] = field(default_factory=set)
    _halves: dict[str, TrialRecord] = field(default_factory=dict)
    rows: list[PanelRow] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._may_err = math.ceil(MOST_LEFT_OUT * len(self.waiting)) if self.left_out is None else 0
        self.waiting -= self.left_out or set()

    def take(self, record: TrialRecord) -> None:
        if record.task not in self.waiting:
            return
        if record.status != "scored":
            self.errored.add(record.task)
            self.waiting.remove(record.task)
        elif (other := self._halves.pop(record.task, None)) is None:
            self._halves[record.task] = record
        else:
            self.rows.append(
                panel_row(other, record) if record.kind == FORECAST else panel_row(record, other)
            )
            self.waiting.remove(record.task)

    @property
    def complete(self) -> bool:
        return not self.waiting and len(self.errored) <= self._may_err

    @property
    def without(self) -> list[str]:
        return sorted(self.errored.union(self.left_out or ()))

    def for_spec(self) -> FrozenHistory:
        return {"basis": self.basis, "without": self.without}


def frozen_earlier(history: History) -> dict[str, set[str]]:
    """Return, by basis, the tasks that were left out of histories whose forecasts have been started."""
    marks = (forecast_spec(record).get("frozen_history") for record in history.started(FORECAST))
    return {mark["basis"]: set(mark["without"]) for mark in marks if mark}
