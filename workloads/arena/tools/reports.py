"""What the shop has sold, and what buyers thought."""

from collections.abc import Iterable
from itertools import takewhile
from typing import Literal

from markethall.workloads.arena.tools import names
from markethall.workloads.arena.tools.alerts import profit
from markethall.workloads.arena.tools.definition import (
    PAGE,
    Count,
    ToolContext,
    ToolOutput,
    Units,
    page,
    reads,
)
from markethall.workloads.arena.tools.names import Ids
from markethall.workloads.arena.world import reputation
from markethall.workloads.arena.world.records import SalesOrder


def _since(context: ToolContext, day: int) -> Iterable[SalesOrder]:
    """Newest first."""
    return takewhile(lambda order: order.day >= day, reversed(context.shop.orders.values()))


@reads(
    "core", "The channel is the buyer's segment (value, premium or bulk; see get_rules), inquiry or contract."
)
def get_orders(
    context: ToolContext,
    skus: Ids | None = None,
    since_day: Count = 0,
    limit: Units = PAGE,
    offset: Count = 0,
) -> ToolOutput:
    """Buyers' orders, newest first. Profit is after goods, outbound freight, duty, fees and refunds."""
    wanted = set(names.products(context, skus))

    def row(order: SalesOrder) -> ToolOutput:
        return {
            "order_id": order.id,
            "day": order.day,
            "sku": order.refs.sku,
            "country": order.refs.country,
            "channel": order.channel,
            "quantity": order.quantity,
            "value": order.value / 100,
            "profit": profit(order) / 100,
            "status": order.status,
        }

    return page(
        [order for order in _since(context, since_day) if order.product in wanted], row, limit, offset
    )


@reads("core")
def get_sales_report(
    context: ToolContext,
    by: Literal["sku", "country", "listing", "day", "channel"] = "sku",
    since_day: Count = 0,
    limit: Units = PAGE,
    offset: Count = 0,
) -> ToolOutput:
    """Orders, units, revenue and profit, totalled by group, most profitable first."""
    columns = ("sku", "country") if by == "listing" else (by,)
    groups: dict[tuple[object, ...], list[SalesOrder]] = {}
    for order in _since(context, since_day):
        source = order if by in ("day", "channel") else order.refs
        groups.setdefault(tuple([getattr(source, column) for column in columns]), []).append(order)
    rows: list[ToolOutput] = [
        dict(zip(columns, key, strict=True))
        | {
            "orders": len(orders),
            "units": sum([order.quantity for order in orders]),
            "revenue": sum([order.value for order in orders]) / 100,
            "profit": sum(map(profit, orders)) / 100,
        }
        for key, orders in groups.items()
    ]
    if by != "day":
        rows.sort(key=lambda row: -row["profit"])
    return page(rows, dict, limit, offset)


@reads("core")
def get_reviews(context: ToolContext, limit: Units = PAGE, offset: Count = 0) -> ToolOutput:
    """Your stars (reviews less fading strikes; they sway buyers), and reviews by SKU, worst first."""
    shop = context.shop
    given: dict[int, list[float]] = {}
    for order in shop.orders.values():
        if order.stars is not None:
            given.setdefault(order.product, []).append(order.stars)
    rows: list[ToolOutput] = [
        {
            "sku": names.sku_of(context, product),
            "reviews": len(stars),
            "stars": round(sum(stars) / len(stars), 2),
        }
        for product, stars in given.items()
    ]
    rows.sort(key=lambda row: row["stars"])
    return {"stars": round(reputation.stars(shop), 2), "strikes": round(shop.strikes, 2)} | page(
        rows, dict, limit, offset
    )
