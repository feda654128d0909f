"""The typed records behind the JSON of `market allocate`, and of a whole settlement.

docs/market.md defines each figure.
"""

from pydantic import SkipValidation

from markethall.results.figures import Figures
from markethall.results.statistics import UNKNOWN
from markethall.results.summary import Estimate
from markethall.workloads.market.auctions.board import GAP_CAUSES
from markethall.workloads.market.scoring.records import Analysis, Comparison


class RuleFigures(Figures):
    """One rule's totals over all tasks. They are unknown for a rule that the panel cannot support."""

    optional_keys = ("payments", "agent_profit", "principal_profit", "attempts", "surplus_bounds")

    solved: SkipValidation[Estimate] = UNKNOWN
    """A whole count stays an integer in JSON."""
    cost: Estimate = UNKNOWN
    surplus: Estimate = UNKNOWN
    surplus_bounds: list[float] | None = None
    """The least and the most that the surplus could be. It is given only if outcomes or costs are missing."""
    gap: Estimate = UNKNOWN
    gap_closed: Estimate = UNKNOWN
    over_market: Estimate = UNKNOWN
    payments: Estimate | None = None
    """This and the two profits are given only by rules that set a price."""
    agent_profit: Estimate | None = None
    principal_profit: Estimate | None = None
    gap_split: dict[str, float | None] = dict.fromkeys(GAP_CAUSES)
    attempts: dict[str, float] | None = None
    """How many tasks each agent attempted."""


def best_first(rules: dict[str, RuleFigures]) -> dict[str, RuleFigures]:
    """The rules that have a surplus, from the highest down."""
    surplus = {name: rule.surplus.value for name, rule in rules.items() if rule.surplus.value is not None}
    return {name: rules[name] for name in sorted(surplus, key=lambda name: -round(surplus[name], 9))}


def main_rules(rules: dict[str, RuleFigures]) -> dict[str, RuleFigures]:
    """The rules that are shown by default, best first. Of the single agents, that is only the best."""
    ordered = best_first(rules)
    singles = [name for name in ordered if name.startswith("only:")]
    left_out = {"corrected_p_only", "corrected_cost_only", "parallel", *singles[1:]}
    return {name: rule for name, rule in ordered.items() if name not in left_out}


class Ceilings(Figures):
    """The surplus that the best single try and the best cascade could expect, under a stated assumption."""

    one_try: float
    cascade: float
    assumption: str


class PolicyStep(Figures):
    """One try of the fitted cascade."""

    agent: str
    reached: float
    """The share of tasks that get this far."""
    pass_rate: float | None
    cost: float | None
    """This and the pass rate are on the tasks that get this far."""


class Allocation(Figures):
    """The result of `market allocate`."""

    rules: dict[str, RuleFigures]
    value: float
    reserve: float
    tasks: int
    arm: str | None = None
    hold_out: str = "folds"
    ceilings: Ceilings | None = None
    check_cost: float = 0.0
    false_pass: float = 0.0
    policy: list[PolicyStep] | None = None
    """The fitted cascade, learnt from all tasks. It is empty if no try is worth its cost."""


class SchedulePoint(Figures):
    """What one agent stated and delivered at one token budget. None is no budget."""

    agent: str
    token_budget: int | None
    n: int
    pass_rate: Estimate
    p: Estimate
    brier: Estimate
    stated_seconds: Estimate
    seconds: Estimate
    seconds_ratio: Estimate
    stated_cost: Estimate
    cost: Estimate


class BudgetChoice(Figures):
    """How many tasks the market gave to one agent at one token budget."""

    agent: str
    token_budget: int | None
    tasks: float


class Schedules(Figures):
    """The production schedules of a panel with token budgets, and the auction over agent and budget."""

    points: list[SchedulePoint]
    falling_share: dict[str, float]
    value: float
    usd_per_hour: float
    tasks: int
    rules: dict[str, RuleFigures]
    chosen: list[BudgetChoice]


class Settlement(Analysis):
    """The data of a summary of the kind "market": an analysis, with the other parts under their names."""

    allocation: Allocation
    comparison: Comparison | None = None
    schedules: Schedules | None = None
