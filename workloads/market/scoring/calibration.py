"""How well stated probabilities and costs match what happened."""

import numpy as np

from markethall.results.statistics import Floats, Indices, proportion_interval
from markethall.results.summary import Estimate
from markethall.workloads.market.panel.frame import Frame
from markethall.workloads.market.scoring.records import CostPoint, ReliabilityBin
from markethall.workloads.market.scoring.resampling import TaskDraws, estimate, ratio

BINS = 10
MAX_COST_POINTS = 2000


def bin_of(p: Floats) -> Indices:
    """By multiplying: edges built as i * 0.1 put 0.7 in the wrong bin."""
    return np.minimum(BINS - 1, np.floor(BINS * p)).astype(np.intp)


def base_rate(frame: Frame, draws: TaskDraws) -> Floats:
    """The pass rate over the rows that have a forecast."""
    return draws.mean(frame.task, np.where(np.isnan(frame.p), np.nan, frame.y))


def pass_rate(frame: Frame, draws: TaskDraws) -> Estimate:
    return _rate(draws.mean(frame.task, frame.y), frame.task)


def _rate(rates: Floats, task: Indices) -> Estimate:
    """Where resampling shows no spread (all solved, say) or none can be had, Wilson's interval over tasks."""
    rate, tasks = estimate(rates), len(np.unique(task))
    if rate.value is not None and rate.low == rate.high and tasks > 1:
        return proportion_interval(rate.value * tasks, tasks)._replace(value=rate.value)
    return rate


def calibration(frame: Frame, draws: TaskDraws, pooled_rate: Floats) -> dict[str, Estimate]:
    task, own_rate = frame.task, base_rate(frame, draws)
    brier = draws.mean(task, (frame.p - frame.y) ** 2)
    figures = {
        "mean_p": draws.mean(task, frame.p),
        "overconfidence": draws.mean(task, frame.p - frame.y),
        "brier": brier,
        "brier_skill": 1 - ratio(brier, pooled_rate * (1 - pooled_rate)),
        "brier_skill_own": 1 - ratio(brier, own_rate * (1 - own_rate)),
        **_binned(frame.where(np.isfinite(frame.p)), draws, own_rate),
        "auc": draws.auc(task, frame.p, frame.y),
        "token_ratio": draws.median(task, ratio(frame.stated_cost, frame.cost)),
        "blended_ratio": draws.median(task, ratio(frame.blended_cost, frame.cost)),
        "counted_token_ratio": draws.median(task, ratio(frame.stated_tokens, frame.counted_tokens)),
        "cost_rank_correlation": draws.rank_correlation(task, frame.stated_cost, frame.cost),
        "mean_cost": draws.mean(task, frame.cost),
    }
    return {"pass_rate": pass_rate(frame, draws)} | {name: estimate(one) for name, one in figures.items()}


def _bin_totals(frame: Frame, draws: TaskDraws) -> tuple[Floats, Floats, Floats]:
    """Rows, summed p and passes: one line per draw, one column per bin."""
    bins = bin_of(frame.p)
    rows, stated, passed = (
        draws.totals_by(frame.task, bins, BINS, values) for values in (np.ones(len(bins)), frame.p, frame.y)
    )
    return rows, stated, passed


def _binned(frame: Frame, draws: TaskDraws, rate: Floats) -> dict[str, Floats]:
    """ECE, and Murphy's split of the Brier score over the same ten bins."""
    rows, stated, passed = _bin_totals(frame, draws)
    n = np.where(np.isnan(rate), np.nan, rows.sum(axis=1))
    return {
        "ece": ratio(np.abs(stated - passed).sum(axis=1), n),
        "reliability": ratio(np.nansum(ratio((stated - passed) ** 2, rows), axis=1), n),
        "resolution": ratio(np.nansum(ratio((passed - rows * rate[:, None]) ** 2, rows), axis=1), n),
        "uncertainty": rate * (1 - rate),
    }


def reliability_bins(frame: Frame, draws: TaskDraws) -> list[ReliabilityBin]:
    """The points of a reliability diagram. Empty bins are left out."""
    frame = frame.where(np.isfinite(frame.p))
    rows, stated, passed = _bin_totals(frame, draws)
    points = []
    for i in np.flatnonzero(rows[0]).tolist():
        task = frame.task[bin_of(frame.p) == i]
        rate, low, high = _rate(ratio(passed[:, i], rows[:, i]), task)
        if task.min() == task.max():
            low = high = None
        mean_p = float(stated[0, i] / rows[0, i])
        points.append(ReliabilityBin(bin=i, n=rows[0, i], p=mean_p, pass_rate=rate, low=low, high=high))
    return points


def cost_points(frame: Frame) -> list[CostPoint]:
    """Stated against actual cost: every row that has both, or a seeded sample of a large panel."""
    known = np.flatnonzero(np.isfinite(frame.stated_cost) & np.isfinite(frame.cost))
    shown = np.sort(np.random.default_rng(0).permutation(known)[:MAX_COST_POINTS])
    return [
        CostPoint(
            agent=frame.agents[frame.agent[i]],
            task=frame.tasks[frame.task[i]],
            stated=frame.stated_cost[i],
            actual=frame.cost[i],
            outcome=bool(frame.y[i]),
        )
        for i in shown
    ]
