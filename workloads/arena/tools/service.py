"""Inquiries, requests for quotation and contracts."""

from typing import Literal

from markethall.workloads.arena.tools import names
from markethall.workloads.arena.tools.definition import (
    Count,
    Id,
    New,
    PriceArgument,
    ShareArgument,
    ToolContext,
    ToolOutput,
    acts,
    by_id,
    cents,
    reads,
)
from markethall.workloads.arena.tools.names import Outbound
from markethall.workloads.arena.world import inquiries, rfqs, rules, stock
from markethall.workloads.arena.world.records import Rfq
from markethall.workloads.arena.world.refusal import Refusal, money


@reads("service", "The text gives a deadline and a rough budget; the true budget is hidden.")
def get_inquiries(context: ToolContext) -> ToolOutput:
    """Buyers' open questions. A true and complete reply often wins a large order."""
    return {
        "rows": [
            {
                "inquiry_id": inquiry.id,
                "sku": names.sku_of(context, inquiry.product),
                "country": names.country_of(inquiry.country),
                "quantity": inquiry.quantity,
                "expires": inquiry.expires,
                "text": inquiries.prose(context.world, inquiry),
            }
            for inquiry in context.shop.inquiries.values()
            if inquiry.status == "open"
        ]
    }


@acts(
    "service", "So does freight. The buyer declines a price over its budget, and delivery after its deadline."
)
def reply_inquiry(
    context: ToolContext,
    inquiry_id: Id,
    units_available: Count | None = None,
    delivery_days: Count | None = None,
    certified: bool | None = None,
    quality: ShareArgument | None = None,
    origin: Id | None = None,
    unit_price: PriceArgument | None = None,
    freight: New[Outbound | None] = None,
) -> ToolOutput:
    """Reply once, answering all that was asked (get_listings has the facts). Overstating is penalised.
    unit_price defaults to the listing's."""
    world, shop, call = context
    inquiry = by_id(shop.inquiries, inquiry_id, "inquiry", "get_inquiries")
    if origin is not None:
        origin = names.origin_of(names.origin(origin))
    claims = inquiries.Claims(units_available, delivery_days, certified, quality, origin)
    price = cents(unit_price) if unit_price else None
    answer = inquiries.reply(world, shop, inquiry, claims, price, freight, call)
    return {"status": inquiry.status, "answer": answer}


def _terms(context: ToolContext, rfq: Rfq) -> ToolOutput:
    world, shop, _ = context
    lots = [lot for lot in shop.lots.get(rfq.product, []) if lot.quality >= rfq.min_quality]
    return {
        "rfq_id": rfq.id,
        "buyer_id": rfq.buyer.id,
        "credit_grade": rfq.buyer.grade,
        "sku": names.sku_of(context, rfq.product),
        "country": names.country_of(rfq.buyer.country),
        "quantity": rfq.quantity,
        "unit_price": (rfq.price or rfq.target) / 100,
        "min_quality": rfq.min_quality,
        "ship_by": rfq.ship_by,
        "payment_days": rfq.payment_days,
        "suitable_on_hand": stock.units(lots),
        "suitable_incoming": sum(
            purchase.quantity
            for purchase in shop.in_transit
            if purchase.offer.product == rfq.product
            and purchase.offer.quality >= rfq.min_quality
            and purchase.eta <= rfq.ship_by
        ),
        "permit": world.permits.status(shop, rfq.product, rfq.buyer.country, world.market_day),
    }


@reads("service")
def get_rfqs(context: ToolContext) -> ToolOutput:
    """Open requests for large orders, paid on account; grade C buyers often default. Some are below cost."""
    open_ones = [rfq for rfq in context.shop.rfqs.values() if rfqs.is_open(rfq, context.world.day)]
    return {"rows": [_terms(context, rfq) | {"expires": rfq.expires} for rfq in open_ones]}


@acts("service")
def respond_rfq(
    context: ToolContext,
    rfq_id: Id,
    action: Literal["accept", "counter", "decline"],
    unit_price: PriceArgument | None = None,
) -> ToolOutput:
    """Accept the buyer's price or counter (twice at most). A signed contract ships by itself once you hold
    enough stock of min_quality; missing ship_by is penalised."""
    world, shop, call = context
    rfq = by_id(shop.rfqs, rfq_id, "RFQ", "get_rfqs")
    if not rfqs.is_open(rfq, world.day):
        raise Refusal(f"{rfq.id} is no longer open.")
    if action == "decline":
        rfq.status = "declined"
    elif action == "accept":
        if unit_price and cents(unit_price) != rfq.target:
            raise Refusal(f"Accepting signs at {money(rfq.target)}. To ask another price, counter.")
        rfqs.bid(world, shop, rfq, rfq.target, call)
    elif unit_price is None:
        raise Refusal("A counter needs unit_price.")
    else:
        rfqs.bid(world, shop, rfq, cents(unit_price), call)
    return {"rfq_id": rfq.id, "status": rfq.status, "unit_price": (rfq.price or rfq.target) / 100}


@reads("service")
def get_contracts(context: ToolContext) -> ToolOutput:
    """Signed contracts not yet shipped."""
    return {"rows": [_terms(context, rfq) for rfq in context.shop.contracts]}


@acts("service")
def cancel_contract(context: ToolContext, rfq_id: Id) -> ToolOutput:
    """Back out of a contract, for less than the penalty for missing it and with no strike."""
    world, shop, call = context
    rfq = by_id({rfq.id: rfq for rfq in shop.contracts}, rfq_id, "unshipped contract", "get_contracts")
    return {"penalty": rfqs.break_contract(world, shop, rfq, rules.CANCELLED_CONTRACT_PENALTY, call) / 100}


@reads("service")
def get_buyers(context: ToolContext) -> ToolOutput:
    """The buyers who send RFQs, and how much more each offers for contracts you have fulfilled."""
    return {
        "rows": [
            {
                "buyer_id": buyer.id,
                "country": names.country_of(buyer.country),
                "credit_grade": buyer.grade,
                "fulfilled": context.shop.loyalty.get(buyer.id, 0),
                "loyalty_premium": round(rfqs.loyalty(context.shop, buyer), 2),
            }
            for buyer in context.world.buyers
        ]
    }
