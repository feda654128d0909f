"""What a shop was good at, and what kind of shop it was."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import fmean

from markethall.workloads.arena.play.episode import Facts
from markethall.workloads.arena.world.rules import STARTING_CASH_CENTS


@dataclass(frozen=True)
class Skills:
    """A rate is None when the shop had no occasion to show it."""

    capital_deployment: float
    """The most stock ever held, on hand or on its way, over the starting capital."""
    inventory_turnover: float | None
    """The cost of goods sold, over the mean stock held."""
    capital_turns: float
    """The cost of goods sold, over the starting capital."""
    order_margin: float | None
    """What is left of revenue after goods, freight, duty, inspection, commission and refunds."""
    sell_through: float | None
    """Units sold, over units bought."""
    buyer_conversion: float | None
    """Inquiries that became orders, of all that were closed."""
    reply_accuracy: float | None
    """Replies that were true and complete."""
    rfq_win_rate: float | None
    """Of those answered."""
    compliance: float | None
    """Orders that broke no permit rule."""
    ad_return: float | None
    """Sales that ads added, per dollar spent on them."""
    failed_calls: float | None
    """The share of calls that were refused. For a hybrid, of the model's alone."""
    skus_sold: int
    """How many different products were sold."""


def _ratio(part: float, whole: float) -> float | None:
    return round(part / whole, 4) if whole else None


def skills_of(facts: Facts) -> Skills:
    inquiries, stock = facts.inquiries, facts.inventory_by_day or (0,)
    sound = inquiries["converted"] + inquiries["declined"]
    replies = sound + inquiries["incomplete"] + inquiries["false"]
    costs = facts.goods_sold_cents + facts.order_costs_cents + facts.refunds_cents
    return Skills(
        capital_deployment=round(max(stock) / STARTING_CASH_CENTS, 4),
        inventory_turnover=_ratio(facts.goods_sold_cents, fmean(stock)),
        capital_turns=round(facts.goods_sold_cents / STARTING_CASH_CENTS, 4),
        order_margin=_ratio(facts.revenue_cents - costs, facts.revenue_cents),
        sell_through=_ratio(facts.units_sold, facts.units_bought),
        buyer_conversion=_ratio(inquiries["converted"], replies + inquiries["unanswered"]),
        reply_accuracy=_ratio(sound, replies),
        rfq_win_rate=_ratio(facts.rfqs_won, facts.rfqs_answered),
        compliance=_ratio(max(facts.orders - facts.violations, 0), facts.orders),
        ad_return=_ratio(facts.ad_revenue_cents, facts.ad_spend_cents),
        failed_calls=_ratio(facts.failed_calls, facts.calls),
        skus_sold=facts.skus_sold,
    )


STYLES: Mapping[str, Callable[[Skills], bool]] = {
    "idle": lambda s: s.sell_through is None,
    "underinvested": lambda s: s.capital_deployment < 0.3,
    "stranded": lambda s: (s.sell_through or 0) < 0.5,
    "loss maker": lambda s: (s.order_margin or 0) <= 0 or (s.compliance or 0) < 0.9,
    "fast turner": lambda s: s.capital_turns >= 4,
    "premium house": lambda s: (s.order_margin or 0) >= 0.4,
    "service specialist": lambda s: (s.buyer_conversion or 0) >= 0.7,
    "volume wholesaler": lambda s: (s.sell_through or 0) >= 0.9 and (s.order_margin or 0) < 0.25,
    "well-rounded": lambda s: True,
}
"""A shop's style is the first whose rule it meets."""


def style_of(skills: Skills, *, lost_money: bool = False) -> str:
    """Return the first style that fits. A shop that ended below its capital is at best a loss maker."""
    return next(
        name for name, fits in STYLES.items() if fits(skills) or (lost_money and name == "loss maker")
    )
