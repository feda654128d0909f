"""Panel rows as columns, and the choice of rows that may be analysed together."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from itertools import groupby
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from markethall.results.errors import InputError
from markethall.results.settings import suggest
from markethall.results.statistics import Floats, Indices, cluster_index
from markethall.workloads.market.panel.rows import DEFAULT_STYLE, NO_CARD, Arm, PanelRow

Mask = NDArray[np.bool_]
LARGEST_AMOUNT = 1e12


@dataclass(frozen=True)
class Frame:
    """A panel as columns, in which NaN is unknown. `agent` and `task` index the sorted names."""

    agents: tuple[str, ...]
    tasks: tuple[str, ...]
    agent: Indices
    task: Indices
    repeat: Indices
    p: Floats
    y: Floats
    stated_cost: Floats
    blended_cost: Floats
    cost: Floats
    stated_tokens: Floats
    counted_tokens: Floats
    stated_seconds: Floats
    seconds: Floats
    scripted: Floats
    forecast_owed: Floats

    @classmethod
    def of(cls, rows: Sequence[PanelRow]) -> "Frame":
        def column(name: str) -> Floats:
            return np.array(list(map(attrgetter(name), rows)), dtype=np.float64)

        return cls(
            agents=tuple(sorted({row.agent for row in rows})),
            tasks=tuple(sorted({row.task for row in rows})),
            agent=cluster_index(row.agent for row in rows),
            task=cluster_index(row.task for row in rows),
            repeat=np.array([row.repeat for row in rows], dtype=np.intp),
            p=column("p"),
            y=column("outcome"),
            stated_cost=column("stated_cost"),
            blended_cost=column("blended_cost"),
            cost=column("cost_usd"),
            stated_tokens=column("stated_tokens"),
            counted_tokens=column("counted_tokens"),
            stated_seconds=column("stated_seconds"),
            seconds=column("seconds"),
            scripted=column("scripted"),
            forecast_owed=column("forecast_owed"),
        )

    def where(self, mask: Mask | Indices) -> "Frame":
        """Fewer rows, under the same numbering of agents and tasks."""
        columns = (field.name for field in fields(self) if field.name not in ("agents", "tasks"))
        return replace(self, **{name: getattr(self, name)[mask] for name in columns})

    def renumbered(self) -> "Frame":
        """Forget the tasks that have no row."""
        kept, task = np.unique(self.task, return_inverse=True)
        return replace(self, tasks=tuple(self.tasks[i] for i in kept), task=task)

    def rows_by_agent(self) -> dict[str, Indices]:
        """Return the row numbers of each agent that has any."""
        ends = np.cumsum(np.bincount(self.agent, minlength=len(self.agents)))
        parts = np.split(np.argsort(self.agent, kind="stable"), ends)
        return {name: rows for name, rows in zip(self.agents, parts, strict=False) if len(rows)}

    def by_agent(self) -> dict[str, "Frame"]:
        return {name: self.where(rows) for name, rows in self.rows_by_agent().items()}

    def agent_means(self, column: Floats) -> Floats:
        """Return, for each row, the mean of its agent's known values. It is NaN if the agent has none."""
        known = np.isfinite(column)
        counts = np.bincount(self.agent[known], minlength=len(self.agents))
        totals = np.bincount(self.agent[known], column[known], len(self.agents))
        return np.asarray(totals / np.where(counts > 0, counts, np.nan))[self.agent]

    def charged_cost(self) -> Floats:
        """Return each row's actual cost or, where that is unknown, its agent's mean cost."""
        return np.where(np.isnan(self.cost), self.agent_means(self.cost), self.cost)


def check_amount(name: str, amount: float, *, zero_ok: bool = False) -> None:
    if not (math.isfinite(amount) and amount < LARGEST_AMOUNT and (amount >= 0 if zero_ok else amount > 0)):
        raise InputError(f"{name} is {amount:g}; give dollars, {'zero or more' if zero_ok else 'above zero'}")


def in_order(rows: Iterable[PanelRow]) -> list[PanelRow]:
    """Sorted, so that the order of a file changes no figure. Refuses a row that is there twice."""
    unique: dict[tuple[str, str, str, str, int, int], PanelRow] = {}
    for row in rows:
        key = (row.card, row.style, row.agent, row.task, row.token_budget or 0, row.repeat)
        if key in unique:
            raise InputError(
                f"{row.agent} has two rows for {row.task} under {row.arm}; number them as repeats"
            )
        unique[key] = row
    return [unique[key] for key in sorted(unique)]


def by_arm(rows: Iterable[PanelRow], first: str | None = None) -> dict[Arm, list[PanelRow]]:
    """The reference arm comes first: the one named, or else the plainest that has forecasts."""
    ordered = groupby(in_order(rows), attrgetter("card", "style"))
    arms = {Arm(*names): list(own) for names, own in ordered}
    if first is not None and not any(first in (str(arm), arm.card) for arm in arms):
        raise InputError(f"there is no arm {first!r}; {suggest(first, map(str, arms))}")

    def rank(arm: Arm) -> tuple[object, ...]:
        plain = arm.card.rpartition(":")[2] == NO_CARD  # Arms from several sources are named SOURCE:CARD.
        silent = all(row.p is None for row in arms[arm])
        return str(arm) != first, arm.card != first, silent, not plain, arm.style != DEFAULT_STYLE, arm

    return {arm: arms[arm] for arm in sorted(arms, key=rank)}


def fullest_budget(rows: Sequence[PanelRow]) -> list[PanelRow]:
    """Each agent's rows with no token budget or, if it has none, those at its largest."""
    largest: dict[str, float] = {}
    for row in rows:
        largest[row.agent] = max(largest.get(row.agent, 0), row.token_budget or math.inf)
    return [row for row in rows if (row.token_budget or math.inf) == largest[row.agent]]


def selection_notes(arms: dict[Arm, list[PanelRow]]) -> list[str]:
    """Say which rows the headline figures stand on."""
    if not arms:
        return ["There are no scored attempts to settle."]
    reference, rows = next(iter(arms.items()))
    notes = []
    if len(arms) > 1:
        notes.append(
            f"Figures are for the arm {reference}. The {len(arms)} arms share attempts: none are pooled."
        )
    if len(fullest_budget(rows)) < len(rows):
        notes.append("Figures are for each agent's fullest token budget; schedules cover the others.")
    return notes + scripted_note(rows)


def scripted_note(rows: Iterable[PanelRow]) -> list[str]:
    scripted = sorted({row.agent for row in rows if row.scripted})
    return [f"Scripted agents, not language models: {', '.join(scripted)}."] if scripted else []
