"""Reviews joined with the attempts that they were about. Nothing but a run's records is needed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from markethall.results.records import TrialRecord, Usage
from markethall.workloads.market.panel.frame import fullest_budget
from markethall.workloads.market.panel.from_run import FORECAST, Slot, panel_row, scored_attempts
from markethall.workloads.market.panel.rows import DEFAULT_STYLE, PanelRow
from markethall.workloads.market.records import forecast_details, forecast_spec
from markethall.workloads.market.stages.records import REVIEW, SELF, Spent, review_spec
from markethall.workloads.models.spec import Price


class ReviewArm(NamedTuple):
    """One way of reviewing. Arms share attempts, so they are never pooled."""

    stage: str
    reviewer: str
    """An agent's name, or `self`."""
    card: str
    style: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Review:
    """What a reviewer said of one attempt. None means unknown."""

    trial_id: str
    reviewer: str
    stage: str
    checkpoint: float | None
    style: str
    owed: bool
    """It errored or is pending, which is no statement at all."""
    p: float | None
    stated_usd: float | None
    """What the rest of the attempt was to cost."""
    spent_usd: float | None
    """What the attempt had cost by the checkpoint."""
    cost_usd: float | None
    """What the review itself cost."""


@dataclass(frozen=True, slots=True)
class Reviewed:
    """An attempt under one card: its row of the panel, and the reviews that were made with that card."""

    row: PanelRow
    reviews: tuple[Review, ...]


def reviewed_attempts(records: Sequence[TrialRecord]) -> list[Reviewed]:
    """Return every scored attempt once for each card. One that ended early has no `during` review."""
    attempts = scored_attempts(records)
    slot_of = {one.spec.get("judged", one.trial_id): slot for slot, one in attempts.items()}
    forecasts: dict[tuple[Slot, str], TrialRecord] = {}
    for record in records:
        if record.kind == FORECAST and Slot.of(record) in attempts:
            key = Slot.of(record), forecast_spec(record)["card"]
            if key not in forecasts or forecast_spec(record)["style"] == DEFAULT_STYLE:
                forecasts[key] = record
    reviews: dict[tuple[Slot, str], list[Review]] = {key: [] for key in forecasts}
    for record in records:
        slot = slot_of.get(review_spec(record)["attempt"]) if record.kind == REVIEW else None
        if slot and (key := (slot, review_spec(record)["card"])) in forecasts:
            reviews[key].append(_review(record, forecast_spec(forecasts[key])["price"]))
    found = [
        Reviewed(panel_row(attempts[slot], forecast), tuple(sorted(reviews[slot, card], key=_in_order)))
        for (slot, card), forecast in forecasts.items()
    ]
    return sorted(found, key=lambda one: (one.row.agent, one.row.task, one.row.repeat, one.row.card))


def _in_order(review: Review) -> tuple[object, ...]:
    return review.stage != "during", review.checkpoint or 0, review.reviewer, review.style


def _review(record: TrialRecord, price: dict[str, Any] | None) -> Review:
    spec, stated = review_spec(record), forecast_details(record)
    return Review(
        trial_id=record.trial_id,
        reviewer=record.agent,
        stage=spec["stage"],
        checkpoint=spec["checkpoint"],
        style=spec["style"],
        owed=record.status != "scored",
        p=stated.get("p"),
        stated_usd=stated.get("usd"),
        spent_usd=_spent_usd(spec["spent"], price),
        cost_usd=record.scored_cost_usd,
    )


def _spent_usd(spent: Spent | None, price: dict[str, Any] | None) -> float | None:
    """At the sweep's price where it gives one, as the whole attempt is costed."""
    if spent is None:
        return None
    return Price(**price).cost(Usage(**spent["usage"])) if price and spent["usage"] else spent["usd"]


def by_review_arm(attempts: Sequence[Reviewed]) -> dict[ReviewArm, list[Reviewed]]:
    """Give each arm the attempts of the agents that it reviews, each with that arm's reviews alone.

    Only an agent's fullest token budget is kept. An attempt with a review still owed is left out.
    """
    fullest = set(fullest_budget([one.row for one in attempts]))
    attempts = [one for one in attempts if one.row in fullest]
    workers: dict[ReviewArm, set[str]] = {}
    for one in attempts:
        for review in one.reviews:
            reviewer = SELF if review.reviewer == one.row.agent else review.reviewer
            arm = ReviewArm(review.stage, reviewer, one.row.card, review.style)
            workers.setdefault(arm, set()).add(one.row.agent)
    arms = {}
    for arm in sorted(workers, key=lambda arm: (arm.stage != "during", arm.reviewer != SELF, arm)):
        agents = workers[arm] | ({arm.reviewer} & workers.get(arm._replace(reviewer=SELF), set()))
        own = (_within(arm, one) for one in attempts if one.row.card == arm.card and one.row.agent in agents)
        arms[arm] = [one for one in own if not any(review.owed for review in one.reviews)]
    return arms


def _within(arm: ReviewArm, attempt: Reviewed) -> Reviewed:
    wanted = arm.stage, attempt.row.agent if arm.reviewer == SELF else arm.reviewer, arm.style
    kept = (review for review in attempt.reviews if (review.stage, review.reviewer, review.style) == wanted)
    return replace(attempt, reviews=tuple(kept))


def review_rows(attempts: Sequence[Reviewed]) -> list[dict[str, Any]]:
    """One record for each review that came back, for reviews.parquet."""
    of_attempt = ("agent", "task", "token_budget", "repeat", "card")
    of_review = ("trial_id", "reviewer", "stage", "checkpoint", "style", "p", "stated_usd", "spent_usd")
    return [
        {
            **{name: getattr(one.row, name) for name in of_attempt},
            **{name: getattr(review, name) for name in of_review},
            "review_cost_usd": review.cost_usd,
            "outcome": one.row.outcome,
            "cost_usd": one.row.cost_usd,
            "brier": None if review.p is None else (review.p - one.row.outcome) ** 2,
        }
        for one in attempts
        for review in one.reviews
        if not review.owed
    ]
