"""The fitted cascade: whom to try, in what order and when to stop, learnt from past tasks.

Past tasks serve as samples of how hard a new one may be. Each failure shifts belief to the harder samples,
so the next agent is chosen for the tasks that the earlier ones fail, and not for its average.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from markethall.results.statistics import Floats, Indices
from markethall.workloads.market.auctions.board import TIE, Board
from markethall.workloads.market.auctions.checks import Check, Order, cells_of
from markethall.workloads.market.auctions.records import PolicyStep
from markethall.workloads.market.scoring.rasch import fit_rasch

MODEL_WEIGHT = 0.5
"""A sample's chance is this much the Rasch model's, and the rest its raw outcome.

Raw outcomes alone overfit the few tasks left after some failures. The model alone misses that some agents
fail together.
"""
MOST_TRIES = 4
"""By one agent on one task. It can make no more than the panel has repeats."""


@dataclass(frozen=True)
class _Samples:
    """Past lots, down, by the tries that could be made, across."""

    agent: Indices
    """Whose each try is. All first tries come before all second ones."""
    chance: Floats
    cost: Floats
    value: float
    check: Check

    @classmethod
    def of(cls, board: Board, past: Indices, check: Check) -> "_Samples":
        y, repeats, agents = board.grid(board.frame.y), np.bincount(board.lot_task), len(board.frame.agents)
        every_try = list(range(agents)) * min(MOST_TRIES, int(repeats.min()))
        cells = cells_of(board, past, every_try)
        tasks, sample = np.unique(board.lot_task[past], return_inverse=True)
        tries = np.repeat(repeats[tasks, None], agents, axis=1).astype(np.float64)
        modelled = fit_rasch(board.per_task(y)[tasks] * tries, tries).chances()[sample]
        first, *retries = np.hsplit(y[cells], len(every_try) // agents)
        smoothed = MODEL_WEIGHT * modelled + (1 - MODEL_WEIGHT) * first
        chance = np.hstack([smoothed, *_retry_chances(first, retries)])
        return cls(cells[1], chance, board.grid(board.frame.cost)[cells], board.value, check)

    @property
    def agents(self) -> int:
        return int(self.agent.max()) + 1

    def surplus(self, tries: list[int]) -> float:
        """Return the mean surplus of making these tries in this order."""
        chance = self.chance[:, tries]
        earned = self.value * chance - self.cost[:, tries] - self.check.bills(len(tries))
        return float((self.check.reach(chance) * earned).sum()) / len(chance)

    def greedy(self) -> list[int]:
        """Take the try that earns most for its chance of ending the cascade, while any is worth its cost.

        With a free and certain check, that is the try with the highest chance per dollar.
        """
        tries: list[int] = []
        weight, agents = np.ones(len(self.chance)), self.agents
        is_next = np.arange(len(self.agent)) < agents
        while weight.sum() > TIE:
            chance, cost = (
                np.einsum("l,lt->t", weight / weight.sum(), one) for one in (self.chance, self.cost)
            )
            worthwhile = is_next & (self.value * chance - cost > TIE)
            if not worthwhile.any():
                break
            ends = np.maximum(TIE, chance + self.check.false_pass * (1 - chance))
            best = int(
                np.where(worthwhile, (self.value * chance - cost - self.check.cost) / ends, -np.inf).argmax()
            )
            tries.append(best)
            is_next[best] = False
            is_next[best + agents : best + agents + 1] = True
            weight = weight * (1 - self.chance[:, best])
        return tries

    def improved(self, tries: list[int]) -> list[int]:
        """Drop tries while that loses nothing, as when a cheap agent solves only what the next would have.

        The best single agent is also considered, since a dear check may leave no cascade worth having.
        """
        while tries:
            shorter = [self.renumbered(tries[:i] + tries[i + 1 :]) for i in range(len(tries))]
            best = max(shorter, key=self.surplus)
            if self.surplus(best) < self.surplus(tries) - TIE:
                break
            tries = best
        alone = [int((self.value * self.chance - self.cost)[:, : self.agents].mean(axis=0).argmax())]
        return max(tries, alone, key=self.surplus)

    def renumbered(self, tries: list[int]) -> list[int]:
        """Return the same order of agents, with each one's tries counted again from its first."""
        order = [int(self.agent[one]) for one in tries]
        return [agent + self.agents * order[:i].count(agent) for i, agent in enumerate(order)]


def _retry_chances(first: Floats, retries: list[Floats]) -> Iterator[Floats]:
    """Given the outcomes of each round of tries, yield each retry's chance once the earlier ones have failed.

    Only repeats can show whether an agent's luck changes, so the model has no say. A sample in which the
    agent had already passed shows nothing of that, and takes the agent's rate on the other samples.
    """
    failed = first == 0
    for outcome in retries:
        usual = (failed & (outcome == 1)).sum(axis=0) / np.maximum(1, failed.sum(axis=0))
        yield np.where(failed, outcome, usual)
        failed = failed & (outcome == 0)


def fit_order(board: Board, past: Indices, check: Check) -> Order:
    """Return the order that the past lots call for. It is empty if no try is worth its cost."""
    samples = _Samples.of(board, past, check)
    return [int(samples.agent[one]) for one in samples.improved(samples.greedy())]


def policy(board: Board, check: Check) -> list[PolicyStep]:
    """Return the cascade that all of the board's tasks call for, with what each step did on those tasks."""
    lots = np.arange(len(board.lot_task))
    order = fit_order(board, lots, check)
    if not order:
        return []
    cells = cells_of(board, lots, order)
    y, cost = board.grid(board.frame.y)[cells], board.grid(board.frame.cost)[cells]
    reach = check.reach(y)
    return [
        PolicyStep(
            agent=board.frame.agents[agent],
            reached=made.mean(),
            pass_rate=np.average(y[:, i], weights=made) if made.any() else None,
            cost=np.average(cost[:, i], weights=made) if made.any() else None,
        )
        for i, (agent, made) in enumerate(zip(order, reach.T, strict=True))
    ]
