"""A cascade played out: agents try in a fixed order, and a check after each try says whether to go on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from markethall.results.errors import InputError
from markethall.results.statistics import Floats, Indices
from markethall.workloads.market.auctions.board import GAP_CAUSES, Board, RuleResult
from markethall.workloads.market.auctions.holdout import History
from markethall.workloads.market.panel.frame import check_amount

Order = Sequence[int]
"""Agents, by their columns on the board. One that is listed again makes another try."""


@dataclass(frozen=True)
class Check:
    """What tells a cascade that a try has failed. It never rejects good work, and the last try needs none."""

    cost: float = 0.0
    false_pass: float = 0.0
    """The chance that it passes bad work, which is then handed in and earns nothing."""

    def __post_init__(self) -> None:
        check_amount("the cost of a check", self.cost, zero_ok=True)
        if not 0 <= self.false_pass <= 1:
            raise InputError(f"the false-pass rate is {self.false_pass:g}; give a chance from 0 to 1")

    def reach(self, chance: Floats) -> Floats:
        """Given each try's chance of success, tries across, return the chance that each is made."""
        reach = np.ones_like(chance)
        reach[:, 1:] = np.cumprod((1 - chance[:, :-1]) * (1 - self.false_pass), axis=1)
        return reach

    def bills(self, tries: int) -> Floats:
        """Return what the check adds to the cost of each of so many tries."""
        return np.where(np.arange(tries) < tries - 1, self.cost, 0.0)


FREE_AND_CERTAIN = Check()


def later_repeat(board: Board, lots: Indices, steps: int | Indices) -> Indices:
    """Return the lots of the same tasks that are so many repeats on, going round. They serve as retries."""
    repeats = np.bincount(board.lot_task)
    first, count = (np.cumsum(repeats) - repeats)[board.lot_task[lots]], repeats[board.lot_task[lots]]
    return np.asarray(first + (lots - first + steps) % count, dtype=np.intp)


def cells_of(board: Board, lots: Indices, order: Order) -> tuple[Indices, Indices]:
    """Return the index into the board's grids of each try at each lot: lots down, tries across."""
    earlier_tries = np.array([list(order[:i]).count(agent) for i, agent in enumerate(order)], dtype=np.intp)
    return later_repeat(board, lots[:, None], earlier_tries), np.array(order, dtype=np.intp)


def run_cascade(
    board: Board, history: History, choose: Callable[[Indices], Order], check: Check
) -> RuleResult:
    """Play in each fold the order that `choose` makes of the other folds' lots.

    The luck of the check is averaged over, so a task may be solved in part.
    """
    y, cost = board.grid(board.frame.y), board.grid(board.frame.cost)
    best, solvable = np.maximum(0, board.true_scores().max(axis=1)), (y == 1).any(axis=1)
    attempts, bounds, split = np.zeros(y.shape), np.zeros((len(y), 2)), np.zeros((len(y), len(GAP_CAUSES)))
    solved, spent = np.zeros((2, len(y)))
    wrong_agent, hopeless, left_solvable, excess_cost = split.T
    for past, lots in history.folds(board.lot_task):
        order = choose(past) if len(past) else ()
        if not order:
            left_solvable[lots] = best[lots]
            continue
        cells, bills = cells_of(board, lots, order), check.bills(len(order))
        reach = check.reach(y[cells])
        np.add.at(attempts, (lots[:, None], cells[1]), reach)
        solved[lots] = (reach * y[cells]).sum(axis=1)
        spent[lots] = (reach * (cost[cells] + bills)).sum(axis=1)
        surplus_if_solved = board.value - np.cumsum(cost[cells] + bills, axis=1)
        excess_cost[lots] = (reach * y[cells] * (best[lots, None] - surplus_if_solved)).sum(axis=1)
        lost_by_failing = best[lots] - (board.value * solved[lots] - spent[lots]) - excess_cost[lots]
        wrong_agent[lots] = np.where(solvable[lots], lost_by_failing, 0)
        hopeless[lots] = np.where(solvable[lots], 0, lost_by_failing)
        bounds[lots] = _surplus_bounds(board, cells, reach, bills)
    per_lot = (attempts, solved, spent, board.value * solved - spent, split, np.full(len(y), np.nan), bounds)
    return RuleResult(*map(board.per_task, per_lot))


def _surplus_bounds(board: Board, cells: tuple[Indices, Indices], reach: Floats, bills: Floats) -> Floats:
    """At best, a try with no outcome passed, and no other try at its lot was needed."""
    earned = board.value * board.grid(board.frame.y)[cells] - bills
    cheapest, dearest = (grid[cells] for grid in board.cost_bounds)
    least, most = ((reach * (earned - cost)).sum(axis=1) for cost in (dearest, cheapest))
    if_passed = np.where((reach > 0) & board.no_outcome[cells], board.value - cheapest, -np.inf).max(axis=1)
    return np.column_stack([least, np.maximum(most, if_passed)])
