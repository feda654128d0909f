"""Suppliers' offers, purchases, quotes and lots."""

from collections.abc import Callable, Sequence
from typing import Literal

from markethall.workloads.arena.tools import names
from markethall.workloads.arena.tools.definition import (
    PAGE,
    Batch,
    Count,
    Id,
    Item,
    New,
    PriceArgument,
    ShareArgument,
    ToolContext,
    ToolOutput,
    Units,
    acts,
    by_id,
    cents,
    page,
    reads,
)
from markethall.workloads.arena.tools.diligence import public_record
from markethall.workloads.arena.tools.names import Ids, Inbound
from markethall.workloads.arena.world import negotiation, rules, sourcing, stock
from markethall.workloads.arena.world.atlas import atlas
from markethall.workloads.arena.world.catalogue import Offer
from markethall.workloads.arena.world.records import Purchase, Quote
from markethall.workloads.arena.world.refusal import Refusal, money

Payment = Literal["cash", "credit"]
_INDEX_DAYS = 7


class OrderLine(Item):
    """One purchase of a basket."""

    offer_id: Id
    quantity: Units


def offer_named(context: ToolContext, offer_id: str) -> Offer:
    return by_id(context.world.catalogue.offers, offer_id, "offer", "get_supplier_catalog")


@reads(
    "sourcing",
    "Rows show the supplier's badge and warning. sort orders each SKU's offers, best first, and per_sku "
    "keeps that many; value is cost over quality.",
)
def get_supplier_catalog(
    context: ToolContext,
    skus: Ids | None = None,
    category: Id | None = None,
    origin: Id | None = None,
    min_quality: ShareArgument = 0,
    limit: Units = PAGE,
    offset: Count = 0,
    unwarned_only: New[bool] = False,
    sort: New[Literal["unit_cost", "quality", "lead_days", "value"] | None] = None,
    per_sku: New[Units | None] = None,
) -> ToolOutput:
    """Suppliers' offers by SKU. Quality (0-1) and lead_days are as advertised, and may be untrue."""
    world, shop, _ = context
    source = None if origin is None else names.origin(origin)

    def cost(offer: Offer) -> int:
        return world.supply.unit_cost(offer, offer.moq, shop.trust(offer.supplier.id))

    orderings: dict[str, Callable[[Offer], float]] = {
        "unit_cost": cost,
        "quality": lambda offer: -offer.quality,
        "lead_days": lambda offer: offer.lead_days,
        "value": lambda offer: cost(offer) / max(offer.quality, 0.01),
    }
    offers = []
    for product in names.products(context, skus, category):
        fit = [
            offer
            for offer in world.catalogue.offers_of[product]
            if offer.quality >= min_quality
            and source in (None, offer.supplier.origin)
            and not (unwarned_only and offer.supplier.warning)
        ]
        offers += (sorted(fit, key=orderings[sort]) if sort else fit)[:per_sku]
    origins = list(atlas().origin_index)

    def row(offer: Offer) -> ToolOutput:
        return {
            "offer_id": offer.id,
            "sku": world.catalogue.products[offer.product].sku,
            "supplier_id": offer.supplier.id,
            "origin": origins[offer.supplier.origin],
            "unit_cost": cost(offer) / 100,
            "moq": offer.moq,
            "stock": world.supply.stock(offer),
            "lead_days": offer.lead_days,
            "quality": offer.quality,
        } | (public_record(offer) if context.tells_more else {})

    return page(offers, row, limit, offset)


def _buy(context: ToolContext, lines: Sequence[sourcing.Line]) -> list[ToolOutput]:
    purchases = sourcing.place(context.world, context.shop, lines, context.call)
    return [
        {
            "purchase_id": purchase.id,
            "sku": purchase.refs.sku,
            "quantity": purchase.quantity,
            "unit_cost": purchase.unit_cost / 100,
            "paid": line.cash / 100,
            "eta": purchase.eta,
        }
        | ({"owed": line.on_credit / 100} if line.on_credit else {})
        | ({"warning": "arrives after the last day"} if purchase.eta > context.world.days else {})
        for purchase, line in zip(purchases, lines, strict=True)
    ]


@acts("sourcing")
def buy_supplier(
    context: ToolContext, offer_id: Id, quantity: Units, freight: Inbound = "sea", payment: Payment = "cash"
) -> ToolOutput:
    """Buy at list price, less for volume and trust. Takes lead_days plus freight; from setup, day 1."""
    line = sourcing.price_line(
        context.world, context.shop, offer_named(context, offer_id), quantity, freight, payment == "credit"
    )
    return _buy(context, [line])[0] | {"cash": context.shop.cash / 100}


@acts("sourcing")
def buy_basket(context: ToolContext, lines: Batch[OrderLine], freight: Inbound = "sea") -> ToolOutput:
    """Several cash purchases at once: all or none."""
    priced = [
        sourcing.price_line(
            context.world,
            context.shop,
            offer_named(context, line["offer_id"]),
            line["quantity"],
            freight,
            False,
        )
        for line in lines
    ]
    return {"rows": _buy(context, priced), "cash": context.shop.cash / 100}


@reads("sourcing")
def get_purchases(
    context: ToolContext, include_past: bool = False, limit: Units = PAGE, offset: Count = 0
) -> ToolOutput:
    """Your purchases in transit, newest first."""

    def row(purchase: Purchase) -> ToolOutput:
        return {
            "purchase_id": purchase.id,
            "day": purchase.day,
            "sku": purchase.refs.sku,
            "offer_id": purchase.offer.id,
            "quantity": purchase.quantity,
            "unit_cost": purchase.unit_cost / 100,
            "eta": purchase.eta,
            "status": purchase.status,
        }

    purchases = list(context.shop.purchases.values()) if include_past else context.shop.in_transit
    return page(purchases[::-1], row, limit, offset)


@acts("sourcing")
def cancel_purchase(context: ToolContext, purchase_id: Id) -> ToolOutput:
    """Cancel a purchase in transit: free on the day it was made, later for a fee."""
    world, shop, call = context
    purchase = by_id(shop.purchases, purchase_id, "purchase", "get_purchases")
    fee = sourcing.cancel(world, shop, purchase, call, free=purchase.day == world.day)
    return {"fee": fee / 100, "cash": shop.cash / 100}


@reads("sourcing")
def get_lots(
    context: ToolContext, skus: Ids | None = None, limit: Units = PAGE, offset: Count = 0
) -> ToolOutput:
    """Stock on hand lot by lot, with origin, price paid and inspected quality."""

    def row(lot: Purchase) -> ToolOutput:
        return {
            "purchase_id": lot.id,
            "sku": lot.refs.sku,
            "offer_id": lot.offer.id,
            "origin": names.origin_of(lot.offer.supplier.origin),
            "units": lot.remaining,
            "unit_cost": lot.unit_cost / 100,
            "quality": lot.quality,
            "arrived": lot.eta,
        }

    lots = [lot for product in names.products(context, skus) for lot in context.shop.lots.get(product, [])]
    return page(lots, row, limit, offset)


@acts("sourcing")
def liquidate_inventory(
    context: ToolContext, sku: Id, quantity: Units | None = None, purchase_id: Id | None = None
) -> ToolOutput:
    """Sell stock now for 85% of its cost: all of a SKU, or a quantity (oldest first), or one lot."""
    world, shop, call = context
    lots = shop.lots.get(names.product(context, sku), [])
    lots = [lot for lot in lots if purchase_id is None or lot.id == purchase_id.upper()]
    units = stock.units(lots)
    if not units or (quantity or 0) > units:
        raise Refusal(f"You have {units} such units on hand; get_lots shows them.")
    raised = stock.liquidate(world.day, shop, lots, quantity or units, call)
    return {"units": quantity or units, "raised": raised / 100, "cash": shop.cash / 100}


@reads("sourcing")
def get_cost_index(context: ToolContext) -> ToolOutput:
    """Recent factory price levels by origin (1 is normal), cost shocks by category, and closed ports."""
    world = context.world
    recent = world.supply.origin_costs[-_INDEX_DAYS:]
    shocks = enumerate(world.supply.category_costs)
    closed = [story.origin for story in world.news.in_force("port_disruption", world.market_day)]
    return {
        "rows": [
            {"origin": name, "index": [round(day[i], 3) for day in recent], "port_closed": i in closed}
            for name, i in atlas().origin_index.items()
        ],
        "shocks": {names.category_of(i): round(level, 2) for i, level in shocks if level != 1},
    }


def _quote_row(context: ToolContext, quote: Quote) -> ToolOutput:
    return {
        "quote_id": quote.id,
        "offer_id": quote.offer.id,
        "quantity": quote.quantity,
        "unit_price": quote.price / 100,
        "counters_left": rules.QUOTE_ROUNDS - quote.rounds,
        "expires": quote.expires,
        "status": negotiation.status(quote, context.world.day),
    }


@acts("sourcing")
def request_quote(context: ToolContext, offer_id: Id, quantity: Units) -> ToolOutput:
    """Open price talks on an offer; haggle with respond_quote."""
    return _quote_row(
        context, negotiation.request(context.world, context.shop, offer_named(context, offer_id), quantity)
    )


@reads("sourcing")
def get_supplier_quotes(context: ToolContext) -> ToolOutput:
    """Your open quotes."""
    quotes = [
        quote
        for quote in context.shop.quotes.values()
        if negotiation.status(quote, context.world.day) == "open"
    ]
    return {"rows": [_quote_row(context, quote) for quote in quotes]}


@acts("sourcing", "After setup, an order that was countered ships a day later.")
def respond_quote(
    context: ToolContext,
    quote_id: Id,
    action: Literal["counter", "accept", "decline"],
    unit_price: PriceArgument | None = None,
    freight: Inbound = "sea",
    payment: Payment = "cash",
) -> ToolOutput:
    """Counter with unit_price (a few percent off often works; far too low ends talks). Only accept buys."""
    world, shop, _ = context
    quote = by_id(shop.quotes, quote_id, "quote", "get_supplier_quotes")
    if (status := negotiation.status(quote, world.day)) != "open":
        raise Refusal(f"{quote.id} is {status}. Use request_quote or buy_supplier.")
    if action == "accept":
        if unit_price and cents(unit_price) != quote.price:
            raise Refusal(f"Accepting buys at {money(quote.price)}. To bid another price, counter.")
        line = sourcing.price_line(
            world, shop, quote.offer, quote.quantity, freight, payment == "credit", quote.price
        )
        if quote.rounds:
            line = line._replace(days_late=world.rule_set.haggling_days)
        bought = _buy(context, [line])[0]
        quote.status = "accepted"
        return bought | {"cash": shop.cash / 100}
    if action == "decline":
        negotiation.end_talks(world, shop, quote, "declined")
        return _quote_row(context, quote)
    if unit_price is None:
        raise Refusal("A counter needs unit_price.")
    return {"answer": negotiation.counter(world, shop, quote, cents(unit_price))} | _quote_row(context, quote)
