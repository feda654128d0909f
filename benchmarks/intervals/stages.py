"""Simulated reviews, during and after an attempt. Without an effect, they know nothing of its outcome."""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from intervals.claims import Claim, Interval, Study
from markethall.results.statistics import Floats
from markethall.workloads.market.scoring.resampling import TaskDraws, estimate
from markethall.workloads.market.stages import quitting
from markethall.workloads.market.stages.own_check import Tries, checked_cascade

VALUE, REVIEW_COST = 2.0, 0.01


def _reviews(luck: np.random.Generator, solved: Floats, effect: bool) -> Floats:
    insight = 2 * solved - 1 if effect else 0
    return expit(luck.normal(0.5, 1, solved.shape) + insight).round(1)


def stages(luck: np.random.Generator, tasks: int, effect: bool) -> Iterator[Claim]:
    task = np.arange(tasks)
    draw, ease = luck.logistic(size=(tasks, 2)), luck.normal(0, 1, (tasks, 1))
    solved = (draw < ease + np.arange(2)).astype(np.float64)
    cost, p = luck.lognormal([-1.5, -0.5], 0.5, (tasks, 2)), _reviews(luck, solved, effect)
    change = (p[:, 0] - solved[:, 0]) ** 2 - (0.8 - solved[:, 0]) ** 2
    yield Interval("change in Brier score", "", estimate(TaskDraws(tasks).mean(task, change)))

    so_far, asked = cost[:, 1:] / 4, np.full((tasks, 1), REVIEW_COST)
    progress = quitting.Progress((0.25,), task, solved[:, 1], cost[:, 1], so_far, p[:, 1:], 3 * so_far, asked)
    tries = Tries(("a", "b"), task, solved, cost, p, np.full(p.shape, REVIEW_COST))
    trades = {
        "quitting as stated": quitting.as_stated(progress, VALUE),
        "quitting by a fitted rule": quitting.best_of(progress, quitting.below_thresholds(progress), VALUE)[
            0
        ],
        "cascade with its own check": checked_cascade(tries, VALUE)[0],
    }
    for figure, trade in trades.items():
        yield Interval(figure, "", trade.total_gain(task, VALUE))


STUDIES = {"stages": Study("Reviews and rules that act on them", "task", 60, stages)}
