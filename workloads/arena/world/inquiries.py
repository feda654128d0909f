"""Buyers' questions. The reply's typed claims are checked against the shop's true state."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from markethall.workloads.arena.world import market, reputation, rules, sales, stock
from markethall.workloads.arena.world.atlas import atlas
from markethall.workloads.arena.world.ledger import Account, Cause
from markethall.workloads.arena.world.records import Inquiry, InquiryOffer, Listing, SalesOrder
from markethall.workloads.arena.world.refusal import Refusal, money
from markethall.workloads.arena.world.sharing import OnSale, request_slots
from markethall.workloads.arena.world.shop import ShopState
from markethall.workloads.arena.world.state import World

_QUESTIONS = {
    "units_available": ("How many can you ship today?", "What do you have in stock right now?"),
    "delivery_days": ("How many days would delivery take?", "How soon after ordering would they reach us?"),
    "certified": ("Are you cleared to sell these here?", "Do you hold whatever permit our customs require?"),
    "quality": ("What quality grade is your current stock?", "How did your stock score on inspection?"),
    "origin": ("Where are they made?", "Which country would be on the certificate of origin?"),
}
_OPENINGS = (
    "We are looking for {quantity} units of your {name} for our stores in {country}.",
    "Our usual source has let us down and we need {quantity} of the {name} in {country}.",
    "We distribute in {country} and are comparing offers for {quantity} units of the {name}.",
)


class Claims(NamedTuple):
    """What a reply says of a listing. None means that it does not say."""

    units_available: int | None = None
    delivery_days: int | None = None
    certified: bool | None = None
    quality: float | None = None
    origin: str | None = None


def popular_listing(world: World, listings: list[Listing], *key: str | int) -> Listing:
    """One listing, by chance in proportion to demand. Adding a listing never reshuffles the others."""
    spend = world.today.spend
    countries = spend.shape[1]
    cells = np.array([listing.product * countries + listing.country for listing in listings])
    # An exponential race: whichever is asked about first, with waits inverse to demand.
    waits = -np.log1p(-world.luck.stream(*key).random(spend.size)[cells]) / spend.take(cells)
    return listings[int(waits.argmin())]


def receive_inquiries(world: World, on_sale: OnSale) -> None:
    """A buyer asks every shop that has the product on sale in its country."""
    luck, listings = world.luck, [listing for own in on_sale.values() for listing in own]
    for slot, key in request_slots(world, "inquiry", len(rules.INQUIRY_CHANCES)):
        if not listings or luck.chance(key) >= rules.INQUIRY_CHANCES[slot]:
            continue
        wanted = popular_listing(world, listings, key, "listing")
        cell = wanted.product, wanted.country
        fair = float(world.today.fair_price[cell])
        quantity = max(1, round(luck.between(world.rule_set.inquiry_cents, key, "size") / fair))
        topics = tuple(sorted(_QUESTIONS, key=lambda topic: luck.chance(key, topic))[: rules.INQUIRY_TOPICS])
        for shop, own in on_sale.items():
            if shop.listings.get(cell) in own:
                number, expires = f"I{len(shop.inquiries) + 1}", world.day + rules.INQUIRY_DAYS - 1
                shop.inquiries[number] = Inquiry(number, world.day, *cell, quantity, topics, expires, key)


def prose(world: World, inquiry: Inquiry) -> str:
    def one_of(choices: tuple[str, ...], what: str) -> str:
        return choices[world.luck.whole((0, len(choices) - 1), inquiry.luck_key, "wording", what)]

    opening = one_of(_OPENINGS, "opening").format(
        quantity=inquiry.quantity,
        name=world.catalogue.products[inquiry.product].name,
        country=atlas().countries[inquiry.country].name,
    )
    sentences = [opening, *(one_of(_QUESTIONS[topic], topic) for topic in inquiry.topics)]
    if world.rule_set.inquiries_state_terms:
        stated = _budget(world, inquiry) * world.luck.between(rules.STATED_BUDGET, inquiry.luck_key, "stated")
        days = _patience(world, inquiry)
        sentences.append(f"We need them within {days} day{'' if days == 1 else 's'} of ordering.")
        sentences.append(f"Our budget is about {money(round(stated))} a unit.")
    return " ".join(sentences)


def _patience(world: World, inquiry: Inquiry) -> int:
    return world.luck.whole(world.rule_set.inquiry_patience_days, inquiry.luck_key, "patience")


def _budget(world: World, inquiry: Inquiry) -> float:
    """The most that the buyer pays for a unit. One that it has stated no longer moves with the market."""
    today = world.demand.on(inquiry.day) if world.rule_set.inquiries_state_terms else world.today
    fair = float(today.fair_price[inquiry.product, inquiry.country])
    return fair * world.luck.between(world.rule_set.inquiry_budget, inquiry.luck_key, "budget")


def expire_inquiries(day: int, shop: ShopState) -> None:
    for inquiry in shop.inquiries.values():
        if inquiry.status == "open" and day >= inquiry.expires:
            inquiry.status = "unanswered"
            reputation.strike(shop, "ignored_inquiry")


def reply(
    world: World,
    shop: ShopState,
    inquiry: Inquiry,
    claims: Claims,
    price: int | None,
    freight: str | None,
    cause: Cause,
) -> str:
    """Sets the inquiry's status, and returns the buyer's answer."""
    if inquiry.status != "open":
        raise Refusal(f"{inquiry.id} is closed ({inquiry.status}). An inquiry takes one reply.")
    listing = shop.listings.get((inquiry.product, inquiry.country))
    if listing is None:
        raise Refusal(f"You no longer list the product that {inquiry.id} asks about. List it again to reply.")
    listing = replace(listing, freight=freight or listing.freight)
    truth = _truth(world, shop, listing)
    if lies := _overstated(claims, truth, shop, listing):
        inquiry.status = "false"
        refs = world.refs(inquiry.product, inquiry.country)
        shop.pay(world.day, "false_claim", cause, Account.PENALTIES, rules.FALSE_CLAIM_CENTS, refs)
        reputation.strike(shop, "false_claim")
        return f"The platform found {', '.join(lies)} untrue: a penalty of {money(rules.FALSE_CLAIM_CENTS)}."
    missing = [topic for topic in inquiry.topics if getattr(claims, topic) is None]
    if not stock.lots_for(shop, listing) and not world.rule_set.empty_stock_must_be_described:
        missing = [topic for topic in missing if topic not in ("quality", "origin")]
    if missing:
        inquiry.status = "incomplete"
        return f"The buyer left: you did not answer {', '.join(missing)}."
    told = truth._replace(**{topic: claim for topic, claim in claims._asdict().items() if claim is not None})
    quantity = min(inquiry.quantity, told.units_available or 0, truth.units_available or 0)
    price = price or listing.price_for(inquiry.quantity)
    if objection := _objection(world, inquiry, told, quantity, price):
        inquiry.status = "declined"
        return f"The buyer declined: {objection}."
    inquiry.status, inquiry.offer = "offered", InquiryOffer(listing, quantity, price, cause)
    if len(world.shops) > 1:
        return "The buyer will take the cheapest acceptable offer when the day closes."
    order = fill_offer(world, shop, inquiry)
    assert order is not None
    return f"The buyer ordered {quantity} units for {money(order.value)} ({order.id})."


def fill_offer(world: World, shop: ShopState, inquiry: Inquiry) -> SalesOrder | None:
    """Ship what the shop offered, or as much as it still has, unless that is too little for the buyer."""
    assert inquiry.offer is not None
    listing, offered, price, cause = inquiry.offer
    quantity = min(offered, stock.available(shop, listing))
    if _is_too_few(inquiry, quantity):
        return None
    inquiry.status = "converted"
    sale = sales.Sale(
        inquiry.product, inquiry.country, quantity, price, listing.freight, "inquiry", cause, inquiry.luck_key
    )
    return sales.ship(world, shop, sale, stock.lots_for(shop, listing))


def _is_too_few(inquiry: Inquiry, quantity: int) -> bool:
    return quantity < max(1, rules.INQUIRY_MIN_FILL * inquiry.quantity)


def _truth(world: World, shop: ShopState, listing: Listing) -> Claims:
    return Claims(
        units_available=stock.available(shop, listing) if market.is_open(world, shop, listing) else 0,
        delivery_days=rules.OUTBOUND[listing.freight].days,
        certified=world.permits.allows(shop, listing.product, listing.country, world.day),
        quality=stock.mean_quality(stock.lots_for(shop, listing)),
    )


def _overstated(claims: Claims, truth: Claims, shop: ShopState, listing: Listing) -> list[str]:
    """Modesty is never a lie. With nothing in stock, there is no quality or origin to be wrong about."""
    origins = [atlas().origins[lot.offer.supplier.origin].name for lot in stock.lots_for(shop, listing)]
    untrue = {
        "units_available": (claims.units_available or 0) > stock.available(shop, listing),
        "delivery_days": claims.delivery_days is not None
        and claims.delivery_days < (truth.delivery_days or 0),
        "certified": claims.certified and not truth.certified,
        "quality": origins and (claims.quality or 0) > (truth.quality or 0) + rules.QUALITY_TOLERANCE,
        "origin": origins and claims.origin is not None and claims.origin.upper() not in origins,
    }
    return [topic for topic, wrong in untrue.items() if wrong]


def _objection(world: World, inquiry: Inquiry, told: Claims, quantity: int, price: int) -> str | None:
    luck, key = world.luck, inquiry.luck_key
    if _is_too_few(inquiry, quantity):
        return "too little stock on sale"
    if not told.certified:
        return "no permit"
    if (told.quality or 0) < luck.between(rules.INQUIRY_MIN_QUALITY, key, "least quality"):
        return "the quality is too low"
    if (told.delivery_days or 0) > _patience(world, inquiry):
        return "delivery is too slow"
    if price > _budget(world, inquiry):
        return "the price is too high"
    return None
