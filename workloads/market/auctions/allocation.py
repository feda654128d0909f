"""Every allocation rule on one panel, against full information."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np

from markethall.results.errors import InputError
from markethall.results.statistics import MIN_TASKS, Indices, cluster_index, finite, too_few
from markethall.results.summary import Summary
from markethall.workloads.market.auctions.board import GAP_CAUSES, Board, RuleResult
from markethall.workloads.market.auctions.ceilings import ceilings
from markethall.workloads.market.auctions.checks import FREE_AND_CERTAIN, Check
from markethall.workloads.market.auctions.figures import rule_figures
from markethall.workloads.market.auctions.fitted import policy
from markethall.workloads.market.auctions.records import Allocation, PolicyStep
from markethall.workloads.market.auctions.rules import every_rule, market
from markethall.workloads.market.auctions.tables import allocation_tables
from markethall.workloads.market.panel.frame import by_arm, check_amount, selection_notes
from markethall.workloads.market.panel.gaps import frame_with_gaps
from markethall.workloads.market.panel.rows import PanelRow, errored_of, notes_of

VALUE = 2.0
"""What a solved task is worth, in dollars, where the user names no value."""

HoldOut = Literal["folds", "repository"]


def board_of(own: Sequence[PanelRow], value: float, panel: Sequence[PanelRow] = ()) -> Board:
    """`own` are the rows of one arm. The `panel` that they came from adds that arm's errored attempts."""
    check_amount("the value of a solved task", value)
    return Board.of(frame_with_gaps(own, panel), value)


def allocate(
    rows: Sequence[PanelRow],
    value: float,
    *,
    reserve: float = 0.0,
    seed: int = 0,
    arm: str | None = None,
    hold_out: HoldOut = "folds",
    everything: bool = False,
    check: Check = FREE_AND_CERTAIN,
) -> Summary:
    """Totals over tasks. `reserve` is the least that the two priced rules must leave the principal.

    The summary's data is an `Allocation`. `everything` lists the rules that the tables leave out by default.
    """
    check_amount("the reserve", reserve, zero_ok=True)
    arms = by_arm(rows, arm)
    own = next(iter(arms.values()), [])
    board = board_of(own, value, rows)
    notes = [*notes_of(rows), *selection_notes(arms), *board_notes(own, board)]
    tasks = len(board.frame.tasks)
    given = {"value": value, "reserve": reserve, "arm": next(map(str, arms), None), "hold_out": hold_out}
    given |= {"check_cost": check.cost, "false_pass": check.false_pass}
    if not tasks:
        return Summary(data=Allocation(rules={}, tasks=0, **given).to_data(), notes=notes)
    groups = _repositories([*own, *errored_of(rows)], board) if hold_out == "repository" else None
    rules = rule_figures(board, every_rule(board, reserve, seed, group_of_task=groups, check=check))
    steps = policy(board, check) if tasks > 1 else None
    notes += _policy_notes(steps)
    found = Allocation(rules=rules, tasks=tasks, ceilings=ceilings(board), policy=steps, **given)
    return Summary(allocation_tables(found, everything=everything), found.to_data(), notes)


def _policy_notes(steps: Sequence[PolicyStep] | None) -> Iterator[str]:
    if steps == []:
        yield "No try is worth its cost at this value, so the fitted cascade makes none."
    elif steps and len({step.agent for step in steps}) < len(steps):
        yield "The fitted cascade retries an agent, which full information cannot, so it may beat that."


def _repositories(rows: Sequence[PanelRow], board: Board) -> Indices:
    """Number each task's repository."""
    repo_of = {row.task: row.repo for row in rows if row.repo}
    if unknown := [task for task in board.frame.tasks if task not in repo_of]:
        raise InputError(f"--hold-out repository: {unknown[0]} has no repository; add a repo column")
    groups = cluster_index(repo_of[task] for task in board.frame.tasks)
    if not groups.max():
        raise InputError("--hold-out repository: all tasks are of one repository, which leaves no history")
    return groups


def auction_gap(rows: Sequence[PanelRow], value: float) -> float | None:
    """Dollars by which the market falls short of full information, on the tasks that all have finished.

    It is cheap enough to call during a run.
    """
    own = next(iter(by_arm(rows).values()), [])
    board = Board.of(frame_with_gaps(own, ()), value, whole_only=True)
    if not board.frame.tasks or np.isnan(board.scores()).all():
        return None
    return float(market(board).gap_split.sum())


def allocation_rows(rows: Sequence[PanelRow], value: float) -> list[dict[str, Any]]:
    """One record per arm, rule and task, for allocations.parquet. `agent` is set if just one attempted."""
    records = []
    for arm, own in by_arm(rows).items():
        board = board_of(own, value, rows)
        for rule, result in every_rule(board, refit=False).items() if board.frame.tasks else ():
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


def board_notes(rows: Sequence[PanelRow], board: Board) -> Iterator[str]:
    """Say what of one arm's rows is not on the board, is filled in, or cannot bid."""
    frame, tasks = board.frame, {row.task for row in rows}
    if not frame.tasks:
        if rows and all(row.cost_usd is None for row in rows):
            yield "No row has an actual cost, so no task can be allocated. `market analyze` needs none."
        elif rows:
            yield "No task was tried by most of the agents that have actual costs, so none can be allocated."
        return
    if absent := sorted({row.agent for row in rows} - set(frame.agents)):
        yield f"Left out of allocation for want of actual costs: {', '.join(absent)}."
    kept = len(frame.tasks)
    if left := len(tasks - set(frame.tasks)):
        yield (f"Allocation uses the {kept} of {kept + left} tasks that most agents tried.")
    if board.no_outcome.any() or board.no_cost.any():
        yield (
            f"Of {board.no_cost.size:,} attempts in allocation, {board.no_outcome.sum():,} with no outcome "
            f"count as failures, and {board.no_cost.sum():,} with no cost are charged the agent's mean. The "
            "bounds take each outcome either way, and each cost from zero to the agent's dearest."
        )
    silent = np.isnan(board.scores())
    if silent.all():
        yield "No row has both a probability and a stated cost, so the rules that need bids are left out."
    elif silent.any():
        yield f"In allocation, rows with no usable forecast make no bid: {silent.sum()} of {silent.size}."
    if len(board.lot_task) > len(frame.tasks):
        yield "Each repeat is allocated apart, and a task counts as the mean of its repeats."
    if len(frame.tasks) < MIN_TASKS and not silent.all():
        yield f"No share of the gap closed is given: {too_few('task', MIN_TASKS)}."
