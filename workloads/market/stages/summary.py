"""Score a run's reviews, and replay the two markets that act on them. No model is called."""

from collections.abc import Iterator, Sequence
from typing import TypedDict

import numpy as np

from markethall.results.records import TrialRecord
from markethall.results.statistics import Floats, Indices, cluster_index, finite
from markethall.results.summary import Summary
from markethall.workloads.market.panel.frame import check_amount, scripted_note
from markethall.workloads.market.scoring.resampling import TaskDraws, auc
from markethall.workloads.market.stages import quitting
from markethall.workloads.market.stages.figures import Accuracy, CurvePoint, RuleTrade, Stages
from markethall.workloads.market.stages.own_check import Tries, checked_cascade
from markethall.workloads.market.stages.records import REVIEW
from markethall.workloads.market.stages.rows import (
    ReviewArm,
    Reviewed,
    by_review_arm,
    review_rows,
    reviewed_attempts,
)
from markethall.workloads.market.stages.tables import stage_tables
from markethall.workloads.market.stages.trade import Trade, thresholds


class _Labels(TypedDict):
    """The fields of `figures.InArm`."""

    agent: str | None
    reviewer: str
    card: str
    style: str


def summarise_stages(records: Sequence[TrialRecord], value: float) -> Summary:
    """`records` are those of a [market] section. The summary's data is a `figures.Stages`."""
    check_amount("the value of a solved task", value)
    attempts = reviewed_attempts(records)
    found = Stages(value=value, accuracy=[], quitting=[], quitting_curve=[], own_check=[])
    unpriced: set[str] = set()
    for arm, own in by_review_arm(attempts).items():
        priced = [one for one in own if _is_priced(one)]
        unpriced |= {one.row.agent for one in own if not _is_priced(one)}
        for agent, its in _by_agent(own).items():
            found.accuracy.extend(_accuracy(arm, agent, its))
        if arm.stage == "after":
            found.own_check.extend(_own_check(arm, priced, value))
            continue
        for agent, its in _by_agent(priced).items():
            progress = quitting.Progress.of(its)
            found.quitting.extend(_quitting(_labels(arm, agent), progress, value))
            found.quitting_curve.extend(_curve(_labels(arm, agent), progress))
    notes = scripted_note(one.row for one in attempts)
    if owed := sum(record.kind == REVIEW and record.status != "scored" for record in records):
        notes.append(
            f"{owed} reviews errored or are pending, so their attempts enter no figure of that stage."
        )
    if unpriced:
        notes.append(
            f"Quitting and checking leave out attempts of {', '.join(sorted(unpriced))} whose cost, or whose "
            "review's cost, is unknown."
        )
    return Summary(stage_tables(found), found.to_data(), notes, {"reviews": review_rows(attempts)})


def _is_priced(attempt: Reviewed) -> bool:
    costs = [attempt.row.cost_usd, *(review.cost_usd for review in attempt.reviews)]
    return None not in costs + [review.spent_usd for review in attempt.reviews if review.checkpoint]


def _by_agent(attempts: Sequence[Reviewed]) -> dict[str, list[Reviewed]]:
    """Leave out an agent that has no review among these attempts."""
    agents = sorted({one.row.agent for one in attempts if one.reviews})
    return {agent: [one for one in attempts if one.row.agent == agent] for agent in agents}


def _labels(arm: ReviewArm, agent: str | None) -> _Labels:
    return _Labels(agent=agent, reviewer=arm.reviewer, card=arm.card, style=arm.style)


def _accuracy(arm: ReviewArm, agent: str, attempts: Sequence[Reviewed]) -> Iterator[Accuracy]:
    """A forecast that cannot be read is scored at the pass rate, and is never dropped."""
    pairs = [(one.row, review) for one in attempts for review in one.reviews]
    for checkpoint in sorted({review.checkpoint for _, review in pairs}, key=lambda share: share or 0):
        here = [(row, review) for row, review in pairs if review.checkpoint == checkpoint]
        task = cluster_index(row.task for row, _ in here)
        cells = [(row.outcome, row.p, review.p, review.cost_usd) for row, review in here]
        y, before, p, cost = np.array(cells, dtype=np.float64).T
        draws, read = TaskDraws(int(task.max()) + 1), np.isfinite(p)
        scored, scored_before = (np.where(np.isnan(one), y.mean(), one) for one in (p, before))
        yield Accuracy(
            **_labels(arm, agent),
            stage=arm.stage,
            checkpoint=checkpoint,
            n=int(read.sum()),
            unreadable=int((~read).sum()),
            pass_rate=y.mean(),
            mean_p=finite(p[read].mean()) if read.any() else None,
            brier=draws.mean_within(task, (scored - y) ** 2, 0, 1),
            brier_change=draws.mean_within(task, (scored - y) ** 2 - (scored_before - y) ** 2, -1, 1),
            auc=auc(task, scored, y),
            cost_usd=finite(cost.mean()),
        )


def _quitting(labels: _Labels, progress: quitting.Progress, value: float) -> Iterator[RuleTrade]:
    rules = {
        "fitted": quitting.best_of(progress, quitting.below_thresholds(progress), value),
        "as_stated": (
            quitting.as_stated(progress, value),
            "quit if p times the value is under the rest's cost",
        ),
        "lower_cap": quitting.best_of(progress, quitting.lower_caps(progress), value),
    }
    for rule, (trade, policy) in rules.items():
        yield _totals(labels, rule, policy, trade, progress.task, value)


def _curve(labels: _Labels, progress: quitting.Progress) -> Iterator[CurvePoint]:
    for threshold in thresholds(progress.p):
        trade = progress.trade(progress.p < threshold)
        net_saved, lost = (
            _per_task(progress.task, one).sum() for one in (trade.saved - trade.asked, trade.lost)
        )
        yield CurvePoint(**labels, threshold=threshold, net_saved=net_saved, solves_lost=lost)


def _own_check(arm: ReviewArm, attempts: Sequence[Reviewed], value: float) -> Iterator[RuleTrade]:
    """With one agent and one repeat there is no second try, and so no use for a check."""
    tries = Tries.of(attempts)
    if tries is None or len(tries.agents) < 2:
        return
    agents = list(dict.fromkeys(tries.agents))
    for agent in [*agents, None] if len(agents) > 1 else agents:
        trade, policy = checked_cascade(tries, value, agent)
        yield _totals(_labels(arm, agent), "reviewed", policy, trade, tries.task, value)
    trade, policy = checked_cascade(tries.with_perfect_check(), value)
    policy = policy.replace("p is 1 or more", "it is right")
    yield _totals(_labels(arm, None), "perfect_check", policy, trade, tries.task, value)


def _per_task(task: Indices, values: Floats) -> Floats:
    return np.asarray(np.bincount(task, values) / np.bincount(task), dtype=np.float64)


def _totals(labels: _Labels, rule: str, policy: str, trade: Trade, task: Indices, value: float) -> RuleTrade:
    return RuleTrade(
        **labels,
        rule=rule,
        policy=policy,
        tasks=int(task.max()) + 1,
        saved=_per_task(task, trade.saved).sum(),
        asked=_per_task(task, trade.asked).sum(),
        solves_lost=_per_task(task, trade.lost).sum(),
        gain=trade.total_gain(task, value),
    )
