"""Score stated 90% bounds on cost: how often they hold, and a proper rule that a loose bound cannot game."""

from collections.abc import Sequence

import numpy as np

from markethall.results.figures import Figures
from markethall.results.statistics import Floats, cluster_index
from markethall.results.summary import Cell, Column, Estimate, Summary, Table
from markethall.workloads.market.auctions.tables import cost_column
from markethall.workloads.market.panel.frame import by_arm, fullest_budget
from markethall.workloads.market.panel.rows import BOUND_LEVEL, PanelRow
from markethall.workloads.market.scoring.resampling import TaskDraws


class BoundScore(Figures):
    """One agent's stated bounds in one arm."""

    arm: str
    agent: str
    n: int
    coverage: Estimate
    pinball_loss: Estimate
    mean_bound: float


def pinball_loss(bound: Floats, cost: Floats) -> Floats:
    """Return the loss in dollars. Its expectation is least when the bound is the cost's true 90% quantile."""
    return np.where(cost > bound, BOUND_LEVEL * (cost - bound), (1 - BOUND_LEVEL) * (bound - cost))


def score_bounds(rows: Sequence[PanelRow]) -> Summary:
    """The summary is empty if no row states a bound. Otherwise its data has the key "cost_bounds"."""
    scores = []
    for arm, own in by_arm(row for row in rows if row.stated_usd_bound is not None).items():
        costed = [row for row in fullest_budget(own) if row.cost_usd is not None]
        for agent in sorted({row.agent for row in costed}):
            scores.append(_score(str(arm), agent, [row for row in costed if row.agent == agent]))
    if not scores:
        return Summary()
    columns = [
        *map(Column, ("Agent", "Arm", "Rows")),
        cost_column("Mean bound", (one.mean_bound for one in scores)),
        Column("Held", ".0%"),
        cost_column("Pinball loss", (one.pinball_loss.value for one in scores)),
    ]
    lines: list[list[Cell]] = [
        [one.agent, one.arm, one.n, one.mean_bound, one.coverage, one.pinball_loss] for one in scores
    ]
    note = (
        "An honest bound holds 90% of the time. The loss is 0.9 of each dollar over the bound, and 0.1 of "
        "each dollar under it: lower is better. Brackets: 95% over tasks."
    )
    table = Table("Stated bounds on cost", columns, lines, note, "cost_bounds")
    return Summary([table], {"cost_bounds": [one.to_data() for one in scores]})


def _score(arm: str, agent: str, rows: Sequence[PanelRow]) -> BoundScore:
    task = cluster_index(row.task for row in rows)
    bound, cost = np.array([(row.stated_usd_bound, row.cost_usd) for row in rows], dtype=np.float64).T
    draws = TaskDraws(int(task.max()) + 1)
    return BoundScore(
        arm=arm,
        agent=agent,
        n=len(rows),
        coverage=draws.mean_within(task, (cost <= bound).astype(np.float64), 0, 1),
        pinball_loss=draws.amount(task, pinball_loss(bound, cost)),
        mean_bound=bound.mean(),
    )
