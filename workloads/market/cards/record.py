"""An agent's record on other tasks, as a card sees it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median

from markethall.workloads.market.panel.rows import BOUND_LEVEL, PanelRow
from markethall.workloads.market.tasks.protocol import Task

CALIBRATED_WITHIN = 0.03
"""The paper calls a model calibrated when its mean stated probability is this near its pass rate."""


@dataclass(frozen=True, slots=True)
class Past:
    """One earlier attempt, with what the agent had forecast for it. None means unknown."""

    task: Task
    solved: bool
    p: float | None = None
    stated_tokens: float | None = None
    stated_usd: float | None = None
    tokens: float | None = None
    usd: float | None = None

    @classmethod
    def of(cls, row: PanelRow, task: Task) -> "Past":
        """Where tokens were not counted they are inferred from the cost, as in the paper."""
        tokens: float | None = row.counted_tokens
        if tokens is None and row.cost_usd is not None and row.blended_price:
            tokens = row.cost_usd / row.blended_price
        return cls(task, row.outcome, row.p, row.stated_tokens, row.stated_usd, tokens, row.cost_usd)


@dataclass(frozen=True)
class TrackRecord:
    """Figures over some past attempts. A figure that they cannot give is None."""

    attempts: Sequence[Past]

    @cached_property
    def tasks(self) -> int:
        return len({past.task.id for past in self.attempts})

    @cached_property
    def pass_rate(self) -> float | None:
        return _mean(past.solved for past in self.attempts)

    @cached_property
    def mean_p(self) -> float | None:
        return _mean(past.p for past in self.attempts)

    @cached_property
    def overconfidence(self) -> float | None:
        """Mean stated probability less the pass rate, over the attempts that had a forecast."""
        return _mean(past.p - past.solved for past in self.attempts if past.p is not None)

    @cached_property
    def verdict(self) -> str | None:
        if self.overconfidence is None:
            return None
        if round(abs(self.overconfidence), 9) <= CALIBRATED_WITHIN:
            return "calibrated"
        return "overconfident" if self.overconfidence > 0 else "underconfident"

    @cached_property
    def median_tokens(self) -> float | None:
        return _median(past.tokens for past in self.attempts)

    @cached_property
    def median_usd(self) -> float | None:
        return _median(past.usd for past in self.attempts)

    @cached_property
    def usd_bound(self) -> float | None:
        """A conformal bound: a new attempt costs no more with a chance of 90%, however costs are spread.

        It needs nine past costs, and tasks that come in no particular order.
        """
        costs = sorted(past.usd for past in self.attempts if past.usd is not None)
        rank = math.ceil(round(BOUND_LEVEL * (len(costs) + 1), 9))
        return costs[rank - 1] if rank <= len(costs) else None

    @cached_property
    def tokens_over_stated(self) -> float | None:
        return _median(_ratio(past.tokens, past.stated_tokens) for past in self.attempts)

    @cached_property
    def usd_over_stated(self) -> float | None:
        return _median(_ratio(past.usd, past.stated_usd) for past in self.attempts)


def _ratio(actual: float | None, stated: float | None) -> float | None:
    return actual / stated if actual is not None and stated else None


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _median(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return median(known) if known else None
