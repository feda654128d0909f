"""The typed records behind the JSON of `market stages`."""

from markethall.results.figures import Figures
from markethall.results.summary import Estimate


class InArm(Figures):
    """Whose attempts a figure is about, and how they were reviewed."""

    agent: str | None
    """None where all agents are taken together."""
    reviewer: str
    card: str
    style: str


class Accuracy(InArm):
    """How good one agent's reviews are at one point of the work."""

    stage: str
    checkpoint: float | None
    n: int
    unreadable: int
    pass_rate: float | None
    mean_p: float | None
    brier: Estimate
    brier_change: Estimate
    """Less the Brier score of the forecast made before the work, on the same attempts."""
    auc: Estimate
    cost_usd: float | None
    """Of one review."""


class RuleTrade(InArm):
    """One rule's totals over tasks, with repeats averaged."""

    rule: str
    policy: str
    """What the rule does, as fitted on all tasks. Its figures are from fits that held their task out."""
    tasks: int
    saved: float
    asked: float
    solves_lost: float
    gain: Estimate


class CurvePoint(InArm):
    """What quitting below one stated chance would have saved, net of the reviews, and lost."""

    threshold: float
    net_saved: float
    solves_lost: float


class Stages(Figures):
    """The result of `market stages`, and the key "stages" of a market's summary."""

    value: float
    accuracy: list[Accuracy]
    quitting: list[RuleTrade]
    quitting_curve: list[CurvePoint]
    own_check: list[RuleTrade]
