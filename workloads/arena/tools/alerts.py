"""What a player should not have to hunt for: what awaits an answer, and what the night changed."""

from collections.abc import Iterable, Sequence

from markethall.workloads.arena.tools import names
from markethall.workloads.arena.tools.definition import ToolContext
from markethall.workloads.arena.world import deliveries, finance, rfqs, rules, sales, stock
from markethall.workloads.arena.world.records import Purchase, SalesOrder

_SHOWN = 12


def abridged(items: Sequence[str]) -> list[str]:
    return [*items[:_SHOWN], f"{len(items) - _SHOWN} more"] if len(items) > _SHOWN else list(items)


def waiting(context: ToolContext) -> dict[str, int]:
    world, shop, _ = context
    inquiries = [inquiry.expires for inquiry in shop.inquiries.values() if inquiry.status == "open"]
    returns = [request.expires for request in shop.open_returns if request.status == "open"]
    messages = [m.expires for m in shop.messages.values() if deliveries.is_open(m, world.day)]
    counts = {
        "inquiries": len(inquiries),
        "rfqs": sum(rfqs.is_open(rfq, world.day) for rfq in shop.rfqs.values()),
        "contracts": len(shop.contracts),
        "returns": len(returns),
        "disputes": sum(request.status == "disputed" for request in shop.open_returns),
        "supplier_messages": len(messages),
        "replies_due_today": (inquiries + returns + messages).count(world.day),
        "debts_due_today": sum(debt.due == world.day for debt in shop.debts.values()),
        "overdue_debts": len(finance.overdue(world.day, shop)),
        "rebates": len(sales.claimable(shop)),
        "news_today": sum(story.published == world.day for story in world.news.stories),
    }
    return {} if world.done else {what: count for what, count in counts.items() if count}


def sold_at_a_loss(orders: Iterable[SalesOrder]) -> list[str]:
    """The worst first."""
    losing = sorted((order for order in orders if profit(order) < 0), key=profit)
    return abridged(list(dict.fromkeys(f"{order.refs.sku}/{order.refs.country}" for order in losing)))


def profit(order: SalesOrder) -> int:
    return order.value - order.goods - order.costs - order.refunded


def below_advertised(delivered: Iterable[Purchase]) -> list[str]:
    return abridged(
        [
            f"{lot.id} ({lot.refs.sku} quality {lot.quality})"
            for lot in delivered
            if lot.offer.quality - lot.quality > rules.SHORTFALL_TOLERANCE
        ]
    )


def duty_changes(context: ToolContext, before: list[list[list[float]]]) -> list[str]:
    """On the routes that the shop's listings have stock for, paused ones too."""
    world, shop, _ = context
    if before == world.duties:
        return []
    changes = {}
    for listing in shop.listings.values():
        category, country = world.catalogue.products[listing.product].category, listing.country
        for origin in {lot.offer.supplier.origin for lot in stock.lots_for(shop, listing)}:
            if change := world.duties[origin][category][country] - before[origin][category][country]:
                changes[origin, country] = change
    return [
        f"{names.origin_of(origin)} to {names.country_of(country)} {change:+.2f}"
        for (origin, country), change in sorted(changes.items())
    ]
