"""Every allocation rule on one panel, against full information."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from markethall.results.statistics import finite
from markethall.results.summary import Cell, Column, Summary, Table
from markethall.workloads.market.auctions.board import GAP_CAUSES, LEAST_GAP, Board, RuleResult
from markethall.workloads.market.auctions.holdout import FOLDS
from markethall.workloads.market.auctions.records import Allocation, RuleFigures, best_first
from markethall.workloads.market.auctions.rules import FULL_INFORMATION, MARKET, every_rule, market
from markethall.workloads.market.panel.frame import (
    Frame,
    by_arm,
    check_amount,
    fullest_budget,
    selection_notes,
)
from markethall.workloads.market.panel.rows import PanelRow, notes_of
from markethall.workloads.market.scoring.resampling import TaskDraws, estimate, ratio

VALUE = 2.0
"""What a solved task is worth, in dollars, where the user names no value."""

Results = Mapping[str, RuleResult | None]


def board_of(rows: Sequence[PanelRow], value: float) -> Board:
    """`rows` are those of one arm."""
    check_amount("the value of a solved task", value)
    return Board.of(Frame.of([row for row in fullest_budget(rows) if not row.forecast_owed]), value)


def allocate(
    rows: Sequence[PanelRow], value: float, *, reserve: float = 0.0, seed: int = 0, arm: str | None = None
) -> Summary:
    """Totals over tasks. `reserve` is the least that the two priced rules must leave the principal."""
    check_amount("the reserve", reserve, zero_ok=True)
    arms = by_arm(rows, arm)
    own = next(iter(arms.values()), [])
    board = board_of(own, value)
    notes = [*notes_of(rows), *selection_notes(arms), *board_notes(own, board)]
    tasks = len(board.frame.tasks)
    rules = rule_figures(board, every_rule(board, reserve, seed)) if tasks else {}
    found = Allocation(rules=rules, value=value, reserve=reserve, tasks=tasks, arm=next(map(str, arms), None))
    if not tasks:
        return Summary(data=found.to_data(), notes=notes)
    note = (
        "Surplus is value times solved, less the cost of every attempt. Gap closed runs from the market "
        "(0%) to full information (100%). Corrected markets, the router and cascades learn from "
        f"{FOLDS} disjoint folds."
    )
    table = rules_table(f"Allocation of {tasks} tasks worth ${value:g} each", rules, note, "allocation")
    return Summary([table, *_payments_table(rules)], found.to_data(), notes)


def auction_gap(rows: Sequence[PanelRow], value: float) -> float | None:
    """Dollars by which the market falls short of full information. Cheap enough to call during a run."""
    board = board_of(next(iter(by_arm(rows).values()), []), value)
    if not board.frame.tasks or np.isnan(board.scores()).all():
        return None
    return float(market(board).gap_split.sum())


def allocation_rows(rows: Sequence[PanelRow], value: float) -> list[dict[str, Any]]:
    """One record per arm, rule and task, for allocations.parquet. `agent` is set if just one attempted."""
    records = []
    for arm, own in by_arm(rows).items():
        board = board_of(own, value)
        for rule, result in every_rule(board).items() if board.frame.tasks else ():
            if result is not None:
                fixed = {"card": arm.card, "style": arm.style, "value": float(value), "rule": rule}
                records += [fixed | record for record in _task_records(board, result)]
    return records


def _task_records(board: Board, result: RuleResult) -> list[dict[str, Any]]:
    names = ("attempts", "solved", "cost", "surplus", *GAP_CAUSES)
    figures = np.column_stack(
        [result.attempts.sum(axis=1), result.solved, result.cost, result.surplus, result.gap_split]
    )
    alone = np.where((result.attempts > 0).sum(axis=1) == 1, result.attempts.argmax(axis=1), -1)
    agents = [*board.frame.agents, None]
    return [
        {"task": task, "agent": agents[agent], **dict(zip(names, line, strict=True)), "payment": finite(paid)}
        for task, agent, line, paid in zip(
            board.frame.tasks, alone.tolist(), figures.tolist(), result.payments.tolist(), strict=True
        )
    ]


def rule_figures(board: Board, results: Results) -> dict[str, RuleFigures]:
    """`results` must hold the market and full information, which the others are measured against."""
    tasks = np.arange(len(board.frame.tasks))
    draws = TaskDraws(len(tasks))

    def total(values: Any) -> Any:
        return draws.total(tasks, values) * np.where(np.isnan(draws.mean(tasks, values)), np.nan, 1)

    unknown = np.full(len(tasks), np.nan)
    ideal, plain = (
        total(one.surplus if (one := results[name]) else unknown) for name in (FULL_INFORMATION, MARKET)
    )
    room = np.where(ideal - plain > LEAST_GAP * board.value * len(tasks), ideal - plain, 0)
    figures = {}
    for name, result in results.items():
        if result is None:
            figures[name] = RuleFigures(attempts={})
            continue
        surplus = total(result.surplus)
        sums = {"solved": total(result.solved), "cost": total(result.cost), "surplus": surplus}
        sums |= {
            "gap": ideal - surplus,
            "gap_closed": ratio(surplus - plain, room),
            "over_market": surplus - plain,
        }
        if np.isfinite(result.payments).all():
            paid = total(result.payments)
            sums |= {"payments": paid, "agent_profit": paid - sums["cost"]}
            sums |= {"principal_profit": board.value * sums["solved"] - paid}
        estimates = {key: estimate(one) for key, one in sums.items()}
        if (solved := float(sums["solved"][0])).is_integer():
            estimates["solved"] = estimates["solved"]._replace(value=int(solved))
        figures[name] = RuleFigures(
            **estimates,
            gap_split=dict(zip(GAP_CAUSES, result.gap_split.sum(axis=0).tolist(), strict=True)),
            attempts=dict(zip(board.frame.agents, result.attempts.sum(axis=0).tolist(), strict=True)),
        )
    return figures


def cost_column(title: str, costs: Iterable[float | None]) -> Column:
    """In cents, unless the tasks are so cheap that the dearest line would then lose its first two digits."""
    dearest = max(filter(None, costs), default=0)
    places = min(6, 1 - math.floor(math.log10(dearest))) if 0 < dearest < 1 else 2
    return Column(title, f"$,.{places}f")


def rules_table(title: str, rules: dict[str, RuleFigures], note: str, key: str = "") -> Table:
    costs = cost_column("Cost", (rule.cost.value for rule in rules.values()))
    columns = [Column("Rule"), Column("Solved", ",.1f"), costs, Column("Surplus", "$,.2f")]
    causes = ("Wrong agent", "Hopeless", "Left solvable", "Excess cost")
    columns += [Column("Gap closed", ".0%"), *(Column(words, "$,.2f") for words in causes)]
    rows: list[list[Cell]] = [
        [name, rule.solved.value, rule.cost.value, rule.surplus, rule.gap_closed, *rule.gap_split.values()]
        for name, rule in best_first(rules).items()
    ]
    return Table(
        title, columns, rows, f"{note} The last four columns split the gap to full information.", key
    )


def _payments_table(rules: Mapping[str, RuleFigures]) -> list[Table]:
    titles = ("Paid to agents", "Agents' profit", "Principal's profit")
    rows: list[list[Cell]] = [
        [name, rule.payments, rule.agent_profit, rule.principal_profit]
        for name, rule in rules.items()
        if rule.payments is not None
    ]
    heads = [Column("Rule"), *(Column(title, "$,.2f") for title in titles)]
    return [Table("Who keeps the surplus", heads, rows, key="surplus_shares")] if rows else []


def board_notes(rows: Sequence[PanelRow], board: Board) -> list[str]:
    """Say what of one arm's rows is not on the board, or cannot bid."""
    frame, tasks = board.frame, len({row.task for row in rows})
    if not frame.tasks:
        reason = "No task has an outcome and an actual cost for every agent, so none can be allocated."
        return [reason] if rows else []
    notes = []
    if absent := sorted({row.agent for row in rows} - set(frame.agents)):
        notes.append(
            f"Left out of allocation for want of actual costs or finished forecasts: {', '.join(absent)}."
        )
    if len(frame.tasks) < tasks:
        notes.append(f"Allocation uses the {len(frame.tasks)} of {tasks} tasks with all results and costs.")
    silent = np.isnan(board.scores())
    if silent.all():
        notes.append(
            "No row has both a probability and a stated cost, so the rules that need bids are left out."
        )
    elif silent.any():
        notes.append(
            f"In allocation, rows with no usable forecast make no bid: {silent.sum()} of {silent.size}."
        )
    if len(board.lot_task) > len(frame.tasks):
        notes.append("Each repeat is allocated apart, and a task counts as the mean of its repeats.")
    return notes
