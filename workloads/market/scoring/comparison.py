"""Arms side by side: paired differences over tasks, corrected for how many are made."""

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from markethall.results.statistics import (
    MIN_TASKS,
    Floats,
    finite,
    minimum_detectable_effect,
    simultaneous_differences,
    too_few,
)
from markethall.results.summary import Summary
from markethall.workloads.market.auctions.allocation import VALUE
from markethall.workloads.market.auctions.board import is_clear_gap
from markethall.workloads.market.auctions.reserve_price import MAX_RESERVE, PENALTY, Terms
from markethall.workloads.market.panel.frame import Frame, by_arm, check_amount, fullest_budget, scripted_note
from markethall.workloads.market.panel.rows import PanelRow, notes_of
from markethall.workloads.market.scoring.comparison_tables import comparison_tables
from markethall.workloads.market.scoring.measures import (
    GAP_CLOSED,
    ROW_METRICS,
    SURPLUS,
    Measures,
    baselines,
)
from markethall.workloads.market.scoring.records import ArmChange, BaselineChange, Comparison, Levels

ASSUMED_SPREAD = 0.085
"""The deviation of one row's Brier difference between arms, when a card moves p by about ten points."""
ASSUMED_CORRELATION = 0.5
"""Between two agents' differences on one task. Both serve only to plan a study that has no data yet."""


class _Contrast(NamedTuple):
    """One paired difference that is yet to be tested, with the labels that its record will carry."""

    labels: dict[str, Any]
    totals: Floats
    sizes: Floats
    """Per task, as `simultaneous_differences` takes them."""


def detectable_brier(tasks: int, agents: int, arms: int) -> float | None:
    """The smallest pooled Brier difference that a planned comparison would find four times in five."""
    spread = ASSUMED_SPREAD * math.sqrt(ASSUMED_CORRELATION + (1 - ASSUMED_CORRELATION) / max(1, agents))
    return minimum_detectable_effect(spread, tasks, comparisons=max(1, arms - 1) * len(ROW_METRICS))


def power_note(tasks: int, agents: int, arms: int) -> str:
    """A sentence for a plan, before anything is spent."""
    effect = detectable_brier(tasks, agents, arms)
    if effect is None:
        return "One task cannot show a difference between arms."
    return (
        f"With {tasks} tasks, the smallest Brier difference between arms that can be detected is about "
        f"{effect:.3f}, if a card moves p by some ten points. The paper's card changed it by 0.014."
    )


def compare(
    rows: Sequence[PanelRow],
    penalty: float = PENALTY,
    max_reserve: float = MAX_RESERVE,
    value: float = VALUE,
    *,
    reference: str | None = None,
    everything: bool = False,
) -> Summary:
    """Compare each arm with the reference arm, on the rows whose forecast was answered in every arm.

    An answer that could not be read stays in, as in `analyze`. `everything` also lists in-sample baselines.
    """
    terms = Terms(penalty, max_reserve)
    check_amount("the value of a solved task", value)
    frames, notes = paired_frames(rows, reference)
    if not frames:
        return Summary(data=Comparison().to_data(), notes=notes)
    first, frame = next(iter(frames.items()))
    arms = {name: Measures.of(own, terms, value) for name, own in frames.items()}
    plain, apart = baselines(frame, terms, value), on_other_attempts(frames)
    against = [
        _row_contrast(frame, arms[arm].pooled["brier"] - plain[name].pooled["brier"], arm=arm, baseline=name)
        for arm in arms
        for name in plain
    ]
    comparison = Comparison(
        reference=first,
        tasks=len(frame.tasks),
        rows=len(frame.y),
        terms={"penalty": penalty, "max_reserve": max_reserve, "value": value},
        arms={
            name: _levels(frame, one, None if name in apart else arms[first]) for name, one in arms.items()
        },
        on_other_attempts=apart,
        baselines={name: _levels(frame, one, arms[first]) for name, one in plain.items()},
        differences=differences(frames, arms),
        brier_against_baselines=[BaselineChange(**one) for one in _tested(against)],
        planned_detectable_brier=detectable_brier(len(frame.tasks), len(frame.agents), len(arms)),
    )
    if len(arms) == 1:
        power = power_note(len(frame.tasks), len(frame.agents), 2)
        notes.append(f"There is one arm, so only baselines are compared. {power}")
    return Summary(comparison_tables(comparison, everything=everything), comparison.to_data(), notes)


def paired_frames(
    rows: Sequence[PanelRow], reference: str | None = None
) -> tuple[dict[str, Frame], list[str]]:
    """One frame per arm, with the same agent, task and repeat at each position."""
    notes, arms = list(notes_of(rows)), {}
    for arm, own in by_arm(rows, reference).items():
        answered = [row for row in fullest_budget(own) if not row.forecast_owed]
        if any(row.p is not None for row in answered):
            arms[str(arm)] = {(row.agent, row.task, row.repeat): row for row in answered}
        else:
            notes.append(f"The arm {arm} has no forecasts and is not compared.")
    keys = sorted(set.intersection(*map(set, arms.values()))) if arms else []
    if not keys:
        return {}, [*notes, "No agent and task has a forecast in every arm, so there is nothing to compare."]
    frames = {name: Frame.of([own[key] for key in keys]) for name, own in arms.items()}
    first, anywhere = next(iter(frames.values())), set().union(*arms.values())
    if len(keys) < len(anywhere):
        notes.append(
            f"Arms are compared on the {len(keys)} of {len(anywhere)} rows with a forecast in every arm."
        )
    if absent := sorted({key[0] for key in anywhere} - set(first.agents)):
        notes.append(f"Not in every arm, and so not compared: {', '.join(absent)}.")
    if apart := on_other_attempts(frames):
        notes.append(
            f"The outcomes or actual costs of {', '.join(apart)} are not those of {next(iter(frames))}. "
            "Differences there reflect the attempts as well as the forecasts, and no gap closed is given."
        )
    if silent := {
        name: int(np.isnan(frame.p).sum()) for name, frame in frames.items() if np.isnan(frame.p).any()
    }:
        counts = ", ".join(f"{count} in {name}" for name, count in silent.items())
        notes.append(f"Rows with no forecast make no bid, and are scored at the agent's pass rate: {counts}.")
    if len(first.tasks) < MIN_TASKS:
        notes.append(f"Differences between arms have no interval: {too_few('task', MIN_TASKS)}.")
    return frames, notes + scripted_note(rows)


def on_other_attempts(frames: Mapping[str, Frame]) -> list[str]:
    """Name the arms whose outcomes or actual costs are not the first arm's, as when sources are compared.

    Full information earns another sum on those, so they have no share in the first arm's gap.
    """
    first = next(iter(frames.values()))
    return [
        name
        for name, frame in frames.items()
        if (frame.y != first.y).any() or not np.allclose(frame.cost, first.cost, 1e-9, 0, equal_nan=True)
    ]


def differences(frames: Mapping[str, Frame], arms: Mapping[str, Measures]) -> list[ArmChange]:
    """Each later arm minus the first. The pooled differences are one family, the agents' another."""
    first, *others = arms
    frame, base = frames[first], arms[first]
    groups = {None: np.ones(len(frame.y), dtype=bool)} | {
        name: frame.agent == i for i, name in enumerate(frame.agents)
    }

    def labels(arm: str, agent: str | None, metric: str) -> dict[str, Any]:
        coverage = min(float(np.isfinite(one.p[groups[agent]]).mean()) for one in (frame, frames[arm]))
        return {"arm": arm, "agent": agent, "metric": metric, "coverage": coverage}

    pooled: list[_Contrast] = []
    each: list[_Contrast] = []
    for arm, (agent, mask), metric in product(others, groups.items(), ROW_METRICS):
        new, old = ((one.pooled if agent is None else one.by_agent)[metric] for one in (arms[arm], base))
        contrast = _row_contrast(frame, np.where(mask, new - old, np.nan), **labels(arm, agent, metric))
        (pooled if agent is None else each).append(contrast)
    apart = on_other_attempts(frames)
    for arm in others:
        closed = _gap_closed(arms[arm], None if arm in apart else base)
        by_task = {SURPLUS: arms[arm].surplus - base.surplus, GAP_CLOSED: closed}
        for metric, change in by_task.items():
            sizes = np.isfinite(change).astype(np.float64)
            pooled.append(_Contrast(labels(arm, None, metric), np.nan_to_num(change), sizes))
    return [ArmChange(**one) for one in (*map(_within_the_gap, _tested(pooled)), *_tested(each))]


def _within_the_gap(record: dict[str, Any]) -> dict[str, Any]:
    """No arm closes more than the whole gap."""
    if record["metric"] != GAP_CLOSED or record["high"] is None:
        return record
    (low, high), most = record["uncorrected"], max(1.0, record["value"])
    return record | {"high": min(record["high"], most), "uncorrected": [low, min(high, most)]}


def _row_contrast(frame: Frame, change: Floats, **labels: Any) -> _Contrast:
    known = np.isfinite(change)
    task, tasks = frame.task[known], len(frame.tasks)
    totals, sizes = np.bincount(task, change[known], tasks), np.bincount(task, minlength=tasks)
    return _Contrast(labels, totals.astype(np.float64), sizes.astype(np.float64))


def _gap_closed(arm: Measures, base: Measures | None) -> Floats:
    """Return values by task whose mean is the share of the gap closed, and whose spread is that share's.

    They are NaN unless `base`, the reference market on the same attempts, has a clear gap to close.
    """
    if base is None:
        return np.full(len(arm.market_gap), np.nan)
    gained = base.market_gap - arm.market_gap
    known = np.isfinite(gained)
    if not is_clear_gap(base.market_gap[known], base.value):
        return np.full(len(gained), np.nan)
    gap = base.market_gap[known].mean()
    share = gained[known].mean() / gap
    return np.asarray(share + (gained - share * base.market_gap) / gap, dtype=np.float64)


def _tested(family: Sequence[_Contrast]) -> list[dict[str, Any]]:
    """A difference in ECE keeps its value alone: chance gives each arm an ECE of its own size."""
    if not family:
        return []
    untested = np.array([one.labels.get("metric") == "ece" for one in family])
    totals = np.column_stack([one.totals for one in family])
    sizes = np.column_stack([one.sizes for one in family])
    results = simultaneous_differences(np.where(untested, 0, totals), np.where(untested, 0, sizes))
    records = [
        {
            **contrast.labels,
            **result.estimate._asdict(),
            "p_value": result.p_value,
            "detectable": result.detectable,
            "uncorrected": None if result.alone.low is None else [result.alone.low, result.alone.high],
        }
        for contrast, result in zip(family, results, strict=True)
    ]
    for i in np.flatnonzero(untested & sizes.any(axis=0)):
        records[i]["value"] = float(totals[:, i].sum() / sizes[:, i].sum())
    return records


def _levels(frame: Frame, arm: Measures, base: Measures | None) -> Levels:
    def mean(values: Floats) -> float | None:
        known = values[np.isfinite(values)]
        return finite(known.mean()) if len(known) else None

    pooled = {name: mean(arm.pooled[name]) for name in ROW_METRICS}
    agents = {
        agent: {name: mean(arm.by_agent[name][frame.agent == i]) for name in ROW_METRICS} | {GAP_CLOSED: None}
        for i, agent in enumerate(frame.agents)
    }
    of_market = {SURPLUS: mean(arm.surplus), GAP_CLOSED: mean(_gap_closed(arm, base))}
    return Levels(pooled=pooled | of_market, agents=agents)
