"""Production schedules: bids that are curves over token budgets, and an auction over agent and budget."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from markethall.results.summary import Cell, Column, Summary, Table
from markethall.workloads.market.auctions.board import Board, RuleResult, best_above
from markethall.workloads.market.auctions.figures import rule_figures
from markethall.workloads.market.auctions.records import BudgetChoice, RuleFigures, SchedulePoint, Schedules
from markethall.workloads.market.auctions.rules import FULL_INFORMATION, MARKET, every_rule
from markethall.workloads.market.auctions.tables import rules_table
from markethall.workloads.market.panel.frame import Frame, by_arm, check_amount
from markethall.workloads.market.panel.rows import PanelRow
from markethall.workloads.market.scoring.calibration import pass_rate, scored_chances
from markethall.workloads.market.scoring.resampling import TaskDraws, ratio

_SECONDS_PER_HOUR = 3600
_KEPT_RULES = (FULL_INFORMATION, MARKET, "corrected_market", "router", "cascade")

Option = tuple[str, int | None]
"""An agent at a token budget. None is no budget."""


def with_schedules(
    allocation: Summary, rows: Sequence[PanelRow], value: float, *, usd_per_hour: float, arm: str | None
) -> Summary:
    """Add the auction over token budgets to an allocation's summary, if the arm has budgets."""
    budgets = schedules(rows, value, usd_per_hour=usd_per_hour, arm=arm)
    if not budgets.data:
        return allocation
    return replace(
        allocation,
        tables=[*allocation.tables, *budgets.tables],
        data={**allocation.data, "schedules": budgets.data},
        notes=[*allocation.notes, *budgets.notes],
    )


def schedules(
    rows: Sequence[PanelRow], value: float, *, usd_per_hour: float = 0.0, arm: str | None = None
) -> Summary:
    """Empty unless the arm has token budgets. `usd_per_hour` charges the auction for waiting."""
    check_amount("the value of a solved task", value)
    check_amount("the cost of an hour", usd_per_hour, zero_ok=True)
    own = next(iter(by_arm(rows, arm).values()), [])
    if all(row.token_budget is None for row in own):
        return Summary()
    ordered = sorted(
        {(row.agent, row.token_budget) for row in own}, key=lambda one: (one[0], one[1] or np.inf)
    )
    # Each option plays as an agent of its own, under a name that sorts as the options do.
    names = {option: f"{i:06}" for i, option in enumerate(ordered)}
    frame = Frame.of([replace(row, agent=names[row.agent, row.token_budget]) for row in own])
    options = {name: option for option, name in names.items()}
    draws = TaskDraws(len(frame.tasks))
    board = Board.of(_with_waiting(frame, usd_per_hour), value)
    rules = _auction(board, options) if board.frame.tasks else {}
    won = (rules[MARKET].attempts if rules else None) or {}
    found = Schedules(
        points=[_point(options[name], one, draws) for name, one in frame.by_agent().items()],
        falling_share=_falling_share(own),
        value=value,
        usd_per_hour=usd_per_hour,
        tasks=len(board.frame.tasks),
        rules={name: rule.model_copy(update={"attempts": None}) for name, rule in rules.items()},
        chosen=[
            BudgetChoice(agent=options[name][0], token_budget=options[name][1], tasks=tasks)
            for name, tasks in won.items()
        ],
    )
    return Summary(_tables(found), found.to_data(), _notes(found, len(frame.tasks)))


def _point(option: Option, frame: Frame, draws: TaskDraws) -> SchedulePoint:
    figures = {
        "p": draws.mean_within(frame.task, frame.p, 0, 1),
        "brier": draws.mean_within(frame.task, (scored_chances(frame) - frame.y) ** 2, 0, 1),
        "stated_seconds": draws.amount(frame.task, frame.stated_seconds),
        "seconds": draws.amount(frame.task, frame.seconds),
        "seconds_ratio": draws.median(frame.task, ratio(frame.stated_seconds, frame.seconds)),
        "stated_cost": draws.amount(frame.task, frame.stated_cost),
        "cost": draws.amount(frame.task, frame.cost),
    }
    rate = pass_rate(frame, draws)
    return SchedulePoint(agent=option[0], token_budget=option[1], n=len(frame.y), pass_rate=rate, **figures)


def _falling_share(rows: Sequence[PanelRow]) -> dict[str, float]:
    """By agent, the share of schedules that somewhere promise less for a larger budget."""
    curves: dict[tuple[str, str, int], list[float]] = {}
    for row in sorted(rows, key=lambda row: row.token_budget or np.inf):
        if row.p is not None:
            curves.setdefault((row.agent, row.task, row.repeat), []).append(row.p)
    falls: dict[str, list[bool]] = {}
    for (agent, _, _), curve in curves.items():
        if len(curve) > 1:
            falls.setdefault(agent, []).append(any(later < earlier for earlier, later in pairwise(curve)))
    return {agent: sum(each) / len(each) for agent, each in sorted(falls.items())}


def _with_waiting(frame: Frame, usd_per_hour: float) -> Frame:
    if not usd_per_hour:
        return frame
    rate = usd_per_hour / _SECONDS_PER_HOUR
    stated = frame.stated_cost + rate * frame.stated_seconds
    return replace(frame, stated_cost=stated, cost=frame.cost + rate * frame.seconds)


def _auction(board: Board, options: dict[str, Option]) -> dict[str, RuleFigures]:
    """The market over every option, beside markets held to one budget."""
    results: dict[str, RuleResult | None] = {
        name: result for name, result in every_rule(board).items() if name in _KEPT_RULES
    }
    budgets = [options[name][1] for name in board.frame.agents]
    for budget in sorted(set(budgets), key=lambda one: one or np.inf):
        scores = np.where([one == budget for one in budgets], board.scores(), np.nan)
        if np.isfinite(scores).any():
            results[f"market_at:{budget or 'unlimited'}"] = board.result(best_above(scores))
    return rule_figures(board, results)


def _tables(found: Schedules) -> list[Table]:
    won = {(one.agent, one.token_budget): one.tasks for one in found.chosen}
    rows: list[list[Cell]] = [
        [
            point.agent,
            "unlimited" if point.token_budget is None else f"{point.token_budget:,}",
            *(point.n, point.p.value, point.pass_rate, point.brier),
            *(point.stated_seconds.value, point.seconds.value, point.cost.value),
            won.get((point.agent, point.token_budget)),
        ]
        for point in found.points
    ]
    columns = [Column("Agent"), Column("Token budget"), Column("Rows"), Column("Stated p", ".0%")]
    columns += [Column("Pass rate", ".0%"), Column("Brier", ".3f"), Column("Stated seconds", ",.1f")]
    columns += [Column("Seconds", ",.1f"), Column("Cost", "$.4f"), Column("Tasks won", ",.1f")]
    tables = [Table("Production schedules", columns, rows, key="schedules")]
    if found.rules:
        title = f"Choosing agent and budget together, {found.tasks} tasks worth ${found.value:g} each"
        note = "A market_at rule is held to one budget."
        tables.append(rules_table(title, found.rules, note, "budget_choice"))
    return tables


def _notes(found: Schedules, tasks: int) -> list[str]:
    notes = [
        f"{agent} promised less for a larger budget in {share:.0%} of its schedules."
        for agent, share in found.falling_share.items()
        if share
    ]
    if found.tasks < tasks:
        notes.append(
            f"The auction over budgets uses the {found.tasks} of {tasks} tasks that most agents tried."
        )
    return notes
