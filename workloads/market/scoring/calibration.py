"""How well stated probabilities and costs match what happened."""

from dataclasses import replace

import numpy as np

from markethall.results.statistics import CONFIDENCE, MIN_TASKS, RESAMPLES, UNKNOWN, Floats, Indices
from markethall.results.summary import Estimate
from markethall.workloads.market.panel.frame import Frame
from markethall.workloads.market.scoring.records import CostPoint, ReliabilityBin
from markethall.workloads.market.scoring.resampling import (
    MIN_OF_EACH_OUTCOME,
    TaskDraws,
    auc,
    count_tasks,
    estimate,
    rank_correlation,
    ratio,
)

BINS = 10
MAX_COST_POINTS = 2000


def bin_of(p: Floats) -> Indices:
    """By multiplying: edges built as i * 0.1 put 0.7 in the wrong bin."""
    return np.minimum(BINS - 1, np.floor(BINS * p)).astype(np.intp)


def scored_chances(frame: Frame) -> Floats:
    """Return the probability that each row is scored on: the stated one, or else its agent's pass rate.

    It stays NaN where the forecast is still owed, and in a panel that has no forecasts at all.
    """
    if np.isnan(frame.p).all():
        return frame.p
    return np.where(np.isnan(frame.p) & (frame.forecast_owed == 0), frame.agent_means(frame.y), frame.p)


def base_rate(frame: Frame, draws: TaskDraws) -> Floats:
    """Return the draws of the pass rate, over the rows whose forecast is not still owed."""
    return draws.mean(frame.task, np.where(frame.forecast_owed == 1, np.nan, frame.y))


def pass_rate(frame: Frame, draws: TaskDraws) -> Estimate:
    return draws.mean_within(frame.task, frame.y, 0, 1)


def calibration(frame: Frame, chances: Floats, draws: TaskDraws, pooled_rate: Floats) -> dict[str, Estimate]:
    """Return some rows' figures, by the names of `AgentScores`. `chances` are their `scored_chances`."""
    task, own_rate, errors = frame.task, base_rate(frame, draws), (chances - frame.y) ** 2
    brier = draws.mean(task, errors)
    skills = {
        "brier_skill": estimate(1 - ratio(brier, pooled_rate * (1 - pooled_rate))),
        "brier_skill_own": estimate(1 - ratio(brier, own_rate * (1 - own_rate))),
    }
    if min(count_tasks(task[frame.y == outcome]) for outcome in (0, 1)) < MIN_OF_EACH_OUTCOME:
        skills = {name: Estimate(skill.value, None, None) for name, skill in skills.items()}
    return {
        "pass_rate": pass_rate(frame, draws),
        "mean_p": draws.mean_within(task, frame.p, 0, 1),
        "overconfidence": draws.mean_within(task, frame.p - frame.y, -1, 1),
        "brier": draws.mean_within(task, errors, 0, 1),
        **skills,
        **_binned(replace(frame, p=chances).where(np.isfinite(chances)), draws),
        "auc": auc(task, chances, frame.y),
        "token_ratio": draws.median(task, ratio(frame.stated_cost, frame.cost)),
        "blended_ratio": draws.median(task, ratio(frame.blended_cost, frame.cost)),
        "counted_token_ratio": draws.median(task, ratio(frame.stated_tokens, frame.counted_tokens)),
        "cost_rank_correlation": rank_correlation(task, frame.stated_cost, frame.cost),
        "mean_cost": draws.amount(task, frame.cost),
    }


def _binned(frame: Frame, draws: TaskDraws) -> dict[str, Estimate]:
    """Return ECE with its test, and Murphy's split of the Brier score over the same ten bins.

    Noise can only raise these figures, so the middle of their resamples would miss a true zero. Each is the
    length of a vector over the bins, which noise can change by no more than the length of the noise itself.
    """
    if not len(frame.y):
        return dict.fromkeys(("ece", "reliability", "resolution", "uncertainty"), UNKNOWN)
    used, bins = np.unique(bin_of(frame.p), return_inverse=True)
    rows, stated, passed = (
        draws.totals_by(frame.task, bins, len(used), values)
        for values in (np.ones(len(bins)), frame.p, frame.y)
    )
    n, tasks = rows.sum(axis=1, keepdims=True), count_tasks(frame.task)
    errors = (stated - passed) / n
    resampled = errors[1:] - errors[0]
    counts, chances = np.bincount(bins), np.clip(stated[0] / rows[0], 0, 1)
    passes = np.random.default_rng(0).binomial(counts, chances, (RESAMPLES, len(used)))
    if_calibrated = (stated[0] - passes) / n[0]

    def noise(weights: Floats | float, order: int) -> Floats:
        """Sorted lengths: the larger of what resampling shows and what independent rows would give."""
        lengths = (np.linalg.norm(one * weights, order, axis=1) for one in (resampled, if_calibrated))
        return np.asarray(np.maximum(*map(np.sort, lengths)))

    def around(length: float, lengths: Floats, power: int) -> Estimate:
        if tasks < MIN_TASKS:
            return Estimate(length**power, None, None)
        reach = float(np.quantile(lengths, CONFIDENCE))
        return Estimate(length**power, max(0.0, length - reach) ** power, min(1.0, length + reach) ** power)

    ece, weights = float(np.abs(errors[0]).sum()), np.sqrt(n[0] / rows[0])
    # Rows that share a task pass and fail together, which only resampling can show.
    null = noise(1.0, 1) if tasks < len(bins) else np.abs(if_calibrated).sum(axis=1)
    spread = (passed[0] - rows[0] * frame.y.mean()) / n[0]
    return {
        "ece": around(ece, noise(1.0, 1), 1),
        "ece_if_calibrated": Estimate(float(null.mean()), None, None),
        "ece_p_value": Estimate((1 + int((null >= ece - 1e-12).sum())) / (1 + RESAMPLES), None, None),
        "reliability": around(float(np.linalg.norm(errors[0] * weights)), noise(weights, 2), 2),
        "resolution": around(float(np.linalg.norm(spread * weights)), noise(weights, 2), 2),
        "uncertainty": _variance(pass_rate(frame, draws)),
    }


def _variance(rate: Estimate) -> Estimate:
    """Return q (1 - q) for a pass rate q, with the range that it takes over the rate's interval."""
    value, low, high = (None if q is None else q * (1 - q) for q in rate)
    if low is None or high is None or rate.low is None or rate.high is None:
        return Estimate(value, None, None)
    return Estimate(value, min(low, high), 0.25 if rate.low <= 0.5 <= rate.high else max(low, high))


def reliability_bins(frame: Frame, draws: TaskDraws) -> list[ReliabilityBin]:
    """The points of a reliability diagram. Empty bins are left out."""
    stated = np.isfinite(frame.p)
    task, p, y = frame.task[stated], frame.p[stated], frame.y[stated]
    bins, points = bin_of(p), []
    for i in np.unique(bins).tolist():
        own = bins == i
        rate, low, high = draws.mean_within(task[own], y[own], 0, 1)
        points.append(ReliabilityBin(bin=i, n=own.sum(), p=p[own].mean(), pass_rate=rate, low=low, high=high))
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
