"""What acting on reviews saves and loses, and how a rule is chosen without seeing its own tasks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from markethall.results.statistics import Floats, Indices, resample_counts
from markethall.results.summary import Estimate
from markethall.workloads.market.auctions.holdout import splits
from markethall.workloads.market.scoring.resampling import TaskDraws, scaled

MOST_THRESHOLDS = 20
REFITS = 10


@dataclass(frozen=True)
class Trade:
    """How a rule differs from doing without it, for each attempt or task."""

    saved: Floats
    """Dollars less that were spent on attempts."""
    asked: Floats
    """Dollars spent on reviews."""
    lost: Floats
    """Solves given up. It is negative where the rule solves more."""
    refits: tuple["Trade", ...] = ()
    """For a rule that was fitted: its trade after each of some fits to resampled tasks."""

    @classmethod
    def nothing(cls, size: int) -> "Trade":
        return cls(np.zeros(size), np.zeros(size), np.zeros(size))

    def gain(self, value: float) -> Floats:
        return self.saved - self.asked - value * self.lost

    def total_gain(self, task: Indices, value: float) -> Estimate:
        """Return the gain over all tasks. Its interval allows for a solve that is won or lost unseen."""
        gain, *refits = (
            np.bincount(task, one.gain(value)) / np.bincount(task) for one in (self, *self.refits)
        )
        swing, tasks = max(value, float(np.abs(gain).max())), len(gain)
        lines = np.array(refits) if refits else None
        return scaled(TaskDraws(tasks).mean_within(np.arange(tasks), gain, -swing, swing, lines), tasks)


def held_out(task: Indices, fit: Callable[[Indices], Trade]) -> Trade:
    """Return each entry's trade under a rule that was fitted on other tasks, averaged over seeded splits.

    `fit` is given the entries that it may learn from, and returns its rule's trade on all of them.
    """
    entries, tasks = np.arange(len(task)), int(task.max()) + 1

    def on_split(fold_of_task: Indices, history: Indices) -> Floats:
        found = np.zeros((3, len(task)))
        for fold in np.unique(fold_of_task):
            own = fold_of_task[task] == fold
            if len(train := history[~own[history]]):
                trade = fit(train)
                found[:, own] = np.array([trade.saved, trade.asked, trade.lost])[:, own]
        return found

    folds = list(splits(tasks))
    counts = resample_counts(tasks, resamples=REFITS).astype(np.intp)
    refits = (on_split(fold, np.repeat(entries, drawn[task])) for fold, drawn in zip(cycle(folds), counts))
    saved, asked, lost = np.mean([on_split(fold, entries) for fold in folds], axis=0)
    return Trade(saved, asked, lost, tuple(Trade(*one) for one in refits))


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
