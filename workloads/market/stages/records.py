"""What a review keeps in its trial's spec and inputs.

A review is a forecast that is made during or after an attempt, from what the attempt stored.
"""

from typing import Literal, NotRequired, TypedDict, cast

from markethall.results.records import Trial, TrialRecord
from markethall.workloads.market.tasks.protocol import Task

REVIEW = "review"
"""The kind of a review's trial. Its agent is the reviewer."""
SELF = "self"
"""In `reviewers`, the agent that made the attempt."""

Stage = Literal["before", "during", "after"]
AfterStyle = Literal["bug-hunt", "direct"]


class Spent(TypedDict):
    """What an attempt had used at a checkpoint. None is unknown."""

    calls: int
    usage: dict[str, int] | None
    usd: float | None


class ReviewSpec(TypedDict):
    """All that can change a review, apart from the reviewer's settings."""

    version: int
    stage: str
    attempt: str
    """The id of the trial that is reviewed."""
    checkpoint: float | None
    """The share of the attempt's cap, for the stage `during`."""
    spent: Spent | None
    card: str
    style: str
    prompt: str
    """A digest of the whole prompt, card included."""
    wanted: list[str]


class ReviewInputs(TypedDict):
    """What a worker needs to ask for a review. Only a built-in bidder has a `scripted_reply`."""

    system: str
    card: str
    question: str
    task: Task
    work: NotRequired[str]
    """For a user's own bidder, which is given it apart from the question."""
    scripted_reply: NotRequired[str]


def review_spec(review: Trial | TrialRecord) -> ReviewSpec:
    return cast(ReviewSpec, review.spec)
