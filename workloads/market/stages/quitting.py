"""The right to quit: at a checkpoint an attempt may be dropped, and only the work so far is paid for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from markethall.results.statistics import Floats, Indices, cluster_index
from markethall.workloads.market.panel.frame import Mask
from markethall.workloads.market.stages.rows import Reviewed
from markethall.workloads.market.stages.trade import Trade, held_out, is_clear, thresholds


@dataclass(frozen=True)
class Progress:
    """One agent's attempts, down, by checkpoints, across. NaN marks a checkpoint that was not reached."""

    checkpoints: tuple[float, ...]
    task: Indices
    solved: Floats
    cost: Floats
    spent: Floats
    p: Floats
    stated_rest: Floats
    review_cost: Floats

    @classmethod
    def of(cls, attempts: Sequence[Reviewed]) -> "Progress":
        checkpoints = sorted({review.checkpoint or 0 for one in attempts for review in one.reviews})

        def grid(name: str) -> Floats:
            cells = [{review.checkpoint: getattr(review, name) for review in one.reviews} for one in attempts]
            return np.array([[row.get(share) for share in checkpoints] for row in cells], dtype=np.float64)

        return cls(
            checkpoints=tuple(checkpoints),
            task=cluster_index(one.row.task for one in attempts),
            solved=np.array([one.row.outcome for one in attempts], dtype=np.float64),
            cost=np.array([one.row.cost_usd for one in attempts], dtype=np.float64),
            spent=grid("spent_usd"),
            p=grid("p"),
            stated_rest=grid("stated_usd"),
            review_cost=grid("cost_usd"),
        )

    def trade(self, gives_up: Mask, asks: Mask | bool = True) -> Trade:
        """Quit at the first checkpoint where `gives_up` holds, having paid for the reviews in `asks`."""
        quits = gives_up & np.isfinite(self.spent)
        quit_earlier = np.cumsum(quits, axis=1) - quits > 0
        first = quits & ~quit_earlier
        return Trade(
            saved=np.where(first, self.cost[:, None] - self.spent, 0).sum(axis=1),
            asked=np.where(asks & ~quit_earlier, np.nan_to_num(self.review_cost), 0).sum(axis=1),
            lost=np.where(first.any(axis=1), self.solved, 0),
        )


def as_stated(progress: Progress, value: float) -> Trade:
    """Quit when the stated chance, times the value, is less than the stated cost of going on."""
    return progress.trade(progress.p * value < progress.stated_rest)


def below_thresholds(progress: Progress) -> dict[str, Trade]:
    """Return the rules that quit below some stated chance, at every checkpoint or at one, by description."""
    count = len(progress.checkpoints)
    places = {"any checkpoint": np.ones(count, dtype=bool)}
    places |= {
        f"{share:.0%} of the cap": np.arange(count) == i for i, share in enumerate(progress.checkpoints)
    }
    return {
        f"quit if p is under {threshold:g} at {place}": progress.trade((progress.p < threshold) & asks, asks)
        for threshold in thresholds(progress.p)
        for place, asks in places.items()
    }


def lower_caps(progress: Progress) -> dict[str, Trade]:
    """Return the rules that always quit at one checkpoint. They need no review, and so no self-knowledge."""
    columns = np.arange(len(progress.checkpoints))
    return {
        f"stop at {share:.0%} of the cap": progress.trade(columns == i, asks=False)
        for i, share in enumerate(progress.checkpoints)
    }


def best_of(progress: Progress, rules: dict[str, Trade], value: float) -> tuple[Trade, str]:
    """Return the held-out trade of the rule that gains most, and the rule that all tasks would choose."""
    never = Trade.nothing(len(progress.task))
    names, gains = list(rules), np.array([trade.gain(value) for trade in rules.values()])

    def choose(train: Indices) -> str | None:
        if not rules:
            return None
        best = int(gains[:, train].mean(axis=1).argmax())
        return names[best] if is_clear(gains[best, train]) else None

    trade = held_out(progress.task, lambda train: rules.get(choose(train) or "", never))
    return trade, choose(np.arange(len(progress.task))) or "never quit"
