"""A cascade whose check is the `after` review: hand in work that is believed in, and else try again.

Nobody here learns a verdict. Work that is handed in earns the value only if it really is right, and work
that was wrongly doubted is thrown away.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from markethall.results.statistics import Floats, Indices, cluster_index
from markethall.workloads.market.stages.rows import Reviewed
from markethall.workloads.market.stages.trade import Trade, held_out, is_clear, thresholds

MOST_TRIES = 3
"""By one agent on one task. Each further try is another of its repeats."""


class Chain(NamedTuple):
    """Tries that are checked, each with the least stated chance that is handed in, and then a last try."""

    checked: tuple[tuple[int, float], ...]
    last: int


@dataclass(frozen=True)
class Tries:
    """Tasks in each repeat, down, by the tries that could be made at them, across."""

    agents: tuple[str, ...]
    """Whose each try is."""
    task: Indices
    solved: Floats
    cost: Floats
    p: Floats
    """A review that could not be read raises no doubt, and counts as 1."""
    review_cost: Floats

    @classmethod
    def of(cls, attempts: Sequence[Reviewed]) -> "Tries | None":
        """Keep the tasks and repeats that every agent has. Return None if there are none."""
        cells = {(one.row.task, one.row.repeat, one.row.agent): one for one in attempts if one.reviews}
        agents = sorted({agent for _, _, agent in cells})
        lots = sorted(lot for lot, count in Counter(key[:2] for key in cells).items() if count == len(agents))
        if not lots:
            return None
        repeats: dict[str, list[int]] = {}
        for task, repeat in lots:
            repeats.setdefault(task, []).append(repeat)
        tries = range(min(MOST_TRIES, *map(len, repeats.values())))
        grid = [
            [cells[task, own[(own.index(repeat) + k) % len(own)], agent] for agent in agents for k in tries]
            for task, repeat in lots
            for own in [repeats[task]]
        ]
        return cls(
            agents=tuple(agent for agent in agents for _ in tries),
            task=cluster_index(task for task, _ in lots),
            solved=np.array([[one.row.outcome for one in row] for row in grid], dtype=np.float64),
            cost=np.array([[one.row.cost_usd for one in row] for row in grid], dtype=np.float64),
            p=np.nan_to_num(np.array([[one.reviews[0].p for one in row] for row in grid], float), nan=1),
            review_cost=np.array(
                [[one.reviews[0].cost_usd for one in row] for row in grid], dtype=np.float64
            ),
        )

    def with_perfect_check(self) -> "Tries":
        return replace(self, p=self.solved, review_cost=np.zeros_like(self.review_cost))

    @cached_property
    def checks(self) -> list[tuple[int, float]]:
        """Every try with every threshold at which some of its work is doubted."""
        return [(i, float(least)) for i in range(len(self.agents)) for least in thresholds(self.p[:, i])[1:]]

    def run(self, chain: Chain) -> tuple[Floats, Floats, Floats]:
        """Return what was solved, spent on attempts and spent on reviews."""
        solved, cost, asked = self.solved[:, chain.last], self.cost[:, chain.last], np.zeros(len(self.task))
        for i, least in reversed(chain.checked):
            handed_in = self.p[:, i] >= least
            solved = np.where(handed_in, self.solved[:, i], solved)
            cost = self.cost[:, i] + np.where(handed_in, 0, cost)
            asked = self.review_cost[:, i] + np.where(handed_in, 0, asked)
        return solved, cost, asked

    def surplus(self, chain: Chain, value: float) -> Floats:
        solved, cost, asked = self.run(chain)
        return value * solved - cost - asked

    def in_words(self, chain: Chain) -> str:
        steps = [f"{self.agents[i]}, if p is {least:g} or more" for i, least in chain.checked]
        return "; else ".join([*steps, self.agents[chain.last]]) + ("" if steps else " alone")


def checked_cascade(tries: Tries, value: float, agent: str | None = None) -> tuple[Trade, str]:
    """Return the held-out trade against the best single agent, and the chain that all tasks would choose.

    With `agent`, only that agent's work is checked, though any agent may make the last try.
    """
    checks = [check for check in tries.checks if agent in (None, tries.agents[check[0]])]

    def fit(train: Indices) -> Trade:
        alone, chain = _fit(tries, checks, train, value)
        (solved, cost, asked), (solved_alone, cost_alone, _) = tries.run(chain), tries.run(alone)
        return Trade(cost_alone - cost, asked, solved_alone - solved)

    _, chosen = _fit(tries, checks, np.arange(len(tries.task)), value)
    return held_out(tries.task, fit), tries.in_words(chosen)


def _fit(tries: Tries, checks: list[tuple[int, float]], train: Indices, value: float) -> tuple[Chain, Chain]:
    """Return the best single try, and the best chain: the best pair, then further checked tries before it."""
    singles = [Chain((), i) for i in range(len(tries.agents))]
    alone = best = singles[int((value * tries.solved - tries.cost)[train].mean(axis=0).argmax())]
    tails = singles
    while longer := _best_in_front(tries, checks, tails, train, value):
        if not is_clear((tries.surplus(longer, value) - tries.surplus(best, value))[train]):
            break
        best, tails = longer, [longer]
    return alone, best


def _best_in_front(
    tries: Tries, checks: list[tuple[int, float]], tails: list[Chain], train: Indices, value: float
) -> Chain | None:
    """Return the best chain that puts one checked try before one of the tails."""
    if not checks:
        return None
    column, least = (np.array(part) for part in zip(*checks, strict=True))
    handed_in = tries.p[train][:, column] >= least
    paid = (tries.cost + tries.review_cost)[train][:, column]
    own = (np.where(handed_in, value * tries.solved[train][:, column], 0) - paid).sum(axis=0)
    after_doubt = np.array([tries.surplus(tail, value)[train] for tail in tails])
    totals = own + np.einsum("tl,lc->tc", after_doubt, (~handed_in).astype(np.float64))
    for totals_before, tail in zip(totals, tails, strict=True):
        totals_before[np.isin(column, [tail.last, *(i for i, _ in tail.checked)])] = -np.inf
    best_tail, best_check = divmod(int(totals.argmax()), len(checks))
    if np.isinf(totals[best_tail, best_check]):
        return None
    return Chain((checks[best_check], *tails[best_tail].checked), tails[best_tail].last)
