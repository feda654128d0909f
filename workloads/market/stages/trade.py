"""What acting on reviews saves and loses, and how a rule is chosen without seeing its own tasks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from markethall.results.statistics import Floats, Indices
from markethall.workloads.market.auctions.holdout import splits
from markethall.workloads.market.panel.frame import Mask

MOST_THRESHOLDS = 20


@dataclass(frozen=True)
class Trade:
    """How a rule differs from doing without it, for each attempt or task."""

    saved: Floats
    """Dollars less that were spent on attempts."""
    asked: Floats
    """Dollars spent on reviews."""
    lost: Floats
    """Solves given up. It is negative where the rule solves more."""

    @classmethod
    def nothing(cls, size: int) -> "Trade":
        return cls(np.zeros(size), np.zeros(size), np.zeros(size))

    def gain(self, value: float) -> Floats:
        return self.saved - self.asked - value * self.lost


def held_out(task: Indices, fit: Callable[[Mask], Trade]) -> Trade:
    """Return each entry's trade under a rule that was fitted on other tasks, averaged over seeded splits.

    `fit` is given the entries that it may learn from, and returns its rule's trade on all of them.
    """
    total, count = np.zeros((3, len(task))), 0
    for fold_of_task in splits(int(task.max()) + 1):
        count += 1
        for fold in np.unique(fold_of_task):
            own = fold_of_task[task] == fold
            if not own.all():
                trade = fit(~own)
                total[:, own] += np.array([trade.saved, trade.asked, trade.lost])[:, own]
    return Trade(*total / count)


def is_clear(gains: Floats) -> bool:
    """Say whether a mean gain is above its own standard error. A rule that gains less is not taken up."""
    return len(gains) > 1 and bool(gains.mean() > gains.std(ddof=1) / np.sqrt(len(gains)) + 1e-12)


def thresholds(stated: Sequence[float] | Floats) -> Floats:
    """Return thresholds worth trying. They are stated values, since a model may use only 0.9 to 0.99."""
    known = np.asarray(stated, dtype=np.float64)
    known = known[np.isfinite(known)]
    if len(distinct := np.unique(known)) <= MOST_THRESHOLDS:
        return distinct
    return np.unique(np.quantile(known, np.linspace(0, 1, MOST_THRESHOLDS), method="lower"))
