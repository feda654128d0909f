"""The raw counts and sums of one shop's episode, from which its skills are computed."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from markethall.workloads.arena.world.ledger import Account

if TYPE_CHECKING:
    from markethall.workloads.arena.world.shop import ShopState


@dataclass(frozen=True)
class Facts:
    """Money is in cents, and positive. A series has one value for each close, setup first."""

    net_worth_by_day: Sequence[int]
    cash_by_day: Sequence[int]
    inventory_by_day: Sequence[int]
    """At the price paid, on hand and on its way."""
    purchases_cents: int
    units_bought: int
    units_sold: int
    skus_sold: int
    orders: int
    revenue_cents: int
    goods_sold_cents: int
    order_costs_cents: int
    """Outbound freight, duty, inspection and commission."""
    refunds_cents: int
    inquiries: Mapping[str, int]
    """By outcome: converted, declined (true and full, but no sale), incomplete, false, unanswered, open."""
    rfqs_seen: int
    rfqs_answered: int
    rfqs_won: int
    violations: int
    fines_cents: int
    ad_spend_cents: int
    ad_revenue_cents: int
    """The sales that ads added, by the buyers' choice model."""
    calls: int
    failed_calls: int
    bankrupt: bool


def facts_of(shop: "ShopState", calls: int, failed_calls: int) -> Facts:
    orders = shop.orders.values()
    balances = shop.ledger.balances
    outcomes = Counter(inquiry.status for inquiry in shop.inquiries.values())
    kept = [purchase for purchase in shop.purchases.values() if purchase.status != "cancelled"]
    return Facts(
        net_worth_by_day=tuple(close.net_worth for close in shop.closes),
        cash_by_day=tuple(close.cash for close in shop.closes),
        inventory_by_day=tuple(close.inventory for close in shop.closes),
        purchases_cents=sum(purchase.quantity * purchase.unit_cost for purchase in kept),
        units_bought=sum(purchase.quantity for purchase in kept),
        units_sold=sum(order.quantity for order in orders),
        skus_sold=len({order.product for order in orders}),
        orders=len(orders),
        revenue_cents=sum(order.value for order in orders),
        goods_sold_cents=sum(order.goods for order in orders),
        order_costs_cents=sum(order.costs for order in orders),
        refunds_cents=balances[Account.REFUNDS],
        inquiries={
            outcome: outcomes[outcome]
            for outcome in ("converted", "declined", "incomplete", "false", "unanswered", "open")
        },
        rfqs_seen=len(shop.rfqs),
        rfqs_answered=sum(rfq.rounds > 0 for rfq in shop.rfqs.values()),
        rfqs_won=sum(rfq.price > 0 for rfq in shop.rfqs.values()),
        violations=len(shop.violations),
        fines_cents=balances[Account.FINES],
        ad_spend_cents=balances[Account.ADVERTISING],
        ad_revenue_cents=sum(campaign.revenue for campaign in shop.campaigns.values()),
        calls=calls,
        failed_calls=failed_calls,
        bankrupt=shop.bankrupt,
    )
