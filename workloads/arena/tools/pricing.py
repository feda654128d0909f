"""Rivals' prices, the shop's listings, and what a sale really costs."""

from collections.abc import Sequence
from typing import Annotated, Literal, NotRequired

import numpy as np
from pydantic import Field

from markethall.workloads.arena.tools import alerts, names
from markethall.workloads.arena.tools.buying import offer_named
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
    cents,
    page,
    reads,
)
from markethall.workloads.arena.tools.names import Ids, Inbound, Outbound
from markethall.workloads.arena.world import rules, sales, sourcing, stock
from markethall.workloads.arena.world.atlas import atlas
from markethall.workloads.arena.world.records import Listing
from markethall.workloads.arena.world.refusal import Refusal

_MAX_DISCOUNT = 0.9


class NewListing(Item):
    """One listing to create."""

    sku: Id
    country: Id
    price: PriceArgument
    freight: NotRequired[Outbound | None]
    start_day: NotRequired[Count | None]


class ListingChange(Item):
    """What to change in one listing."""

    sku: Id
    country: Id
    price: NotRequired[PriceArgument | None]
    freight: NotRequired[Outbound | None]
    active: NotRequired[bool | None]


class Price(Item):
    """One listing's prices."""

    sku: Id
    country: Id
    price: PriceArgument
    bulk_discount: NotRequired[ShareArgument | None]
    freight: NotRequired[Outbound | None]


class Tier(Item):
    """A discount for orders of at least this quantity."""

    min_quantity: Units
    discount: ShareArgument


@reads(
    "pricing",
    "sort puts first the fewest sellers, or the highest markup of the median over typical cost. "
    "stocked_only keeps the SKUs that you hold or have ordered.",
)
def get_competition(
    context: ToolContext,
    skus: Ids | None = None,
    countries: Ids | None = None,
    limit: Units = PAGE,
    offset: Count = 0,
    stocked_only: New[bool] = False,
    sort: New[Literal["sellers", "markup"] | None] = None,
) -> ToolOutput:
    """Rivals with stock, by SKU and country: how many, lowest and median asking price, mean quality."""
    rivals = context.world.rivals
    places, goods = names.countries(countries), names.products(context, skus)
    if stocked_only:
        coming = {purchase.offer.product for purchase in context.shop.in_transit}
        goods = [good for good in goods if context.shop.lots.get(good) or good in coming]
    median, _, count = rivals.price_levels()
    lowest = np.where(rivals.selling, rivals.price, np.inf).min(1)
    quality = (rivals.quality * rivals.selling).sum(1) / count.clip(1)
    figures = np.stack([count, lowest / 100, median.round() / 100, quality.round(2)], axis=2)[goods].tolist()
    codes, products = list(atlas().country_index), context.world.catalogue.products

    def row(cell: int) -> ToolOutput:
        good, place = cell // len(places), places[cell % len(places)]
        sellers, low, middle, grade = figures[good][place]
        return {
            "sku": products[goods[good]].sku,
            "country": codes[place],
            "sellers": int(sellers),
            "lowest": low if sellers else None,
            "median": middle if sellers else None,
            "quality": grade if sellers else None,
        }

    cells: Sequence[int] = range(len(goods) * len(places))
    if sort:
        markup = median / np.array([product.typical_cost for product in products])[:, None]
        rank = count if sort == "sellers" else -markup
        cells = np.argsort(rank[goods][:, places].ravel(), kind="stable").tolist()
    return page(cells, row, limit, offset)


@reads("pricing")
def get_rival_listings(context: ToolContext, sku: Id, country: Id) -> ToolOutput:
    """Each rival's listing of one SKU in one country, cheapest first."""
    rivals, product, place = context.world.rivals, names.product(context, sku), names.country(country)
    quality, days, advertises = (
        np.broadcast_to(fact, rivals.price.shape)[product, :, place]
        for fact in (rivals.quality, rivals.delivery_days, rivals.advertises)
    )
    rows: list[ToolOutput] = [
        {
            "rival_id": f"V{rivals.owner[product, slot] + 1}",
            "price": float(rivals.price[product, slot, place]) / 100,
            "quality": float(quality[slot]),
            "stars": float(rivals.stars[rivals.owner[product, slot]]),
            "delivery_days": int(days[slot]),
            "advertised": bool(advertises[slot]),
            "low_stock": bool(rivals.readiness[product, slot] < 1),
        }
        for slot in np.flatnonzero(rivals.selling[product, :, place]).tolist()
    ]
    return {"rows": sorted(rows, key=lambda row: (row["price"], row["rival_id"]))}


@reads("pricing")
def get_rivals(context: ToolContext, limit: Units = PAGE, offset: Count = 0) -> ToolOutput:
    """The rival shops, widest range first, with their usual price as a multiple of the median."""
    rivals = context.world.rivals
    relative = rivals.price / rivals.price_levels()[0].clip(1)[:, None, :] * rivals.selling
    listings = rivals.by_rival(rivals.selling.sum(2).astype(float))
    level = (rivals.by_rival(relative.sum(2)) / listings.clip(1)).round(2).tolist()

    def row(rival: int) -> ToolOutput:
        return {
            "rival_id": f"V{rival + 1}",
            "listings": int(listings[rival]),
            "stars": float(rivals.stars[rival]),
            "price_level": level[rival],
        }

    return page(
        [int(rival) for rival in np.argsort(-listings, kind="stable") if listings[rival]], row, limit, offset
    )


def _permit_warning(context: ToolContext, listings: list[Listing]) -> ToolOutput:
    world, shop, _ = context
    today = world.market_day
    exposed = [
        f"{names.sku_of(context, listing.product)}/{names.country_of(listing.country)}"
        for listing in listings
        if listing.active
        and not world.permits.allows(shop, listing.product, listing.country, max(today, listing.start_day))
    ]
    if not exposed:
        return {}
    shown = ", ".join(alerts.abridged(exposed))
    advice = "Use apply_certification, and list with start_day = its valid_from; or pause them."
    return {"warning": f"{len(exposed)} would sell without a valid permit, and be fined: {shown}. {advice}"}


@acts("pricing")
def list_product_on(context: ToolContext, listings: Batch[NewListing]) -> ToolOutput:
    """Create listings, or replace them, tiers and route too. country may be several: "DE,GB". You pay freight
    (standard by default), duty and commission out of the price. start_day can wait for a permit."""
    made = [
        Listing(
            names.product(context, new["sku"]),
            names.country(country),
            cents(new["price"]),
            context.call,
            new.get("freight") or "standard",
            start_day=new.get("start_day") or 0,
        )
        for new in listings
        for country in names.split(new["country"])
    ]
    for listing in made:
        context.shop.listings[listing.product, listing.country] = listing
    return {"listed": len(made)} | _permit_warning(context, made)


@acts("pricing")
def update_listing(context: ToolContext, listings: Batch[ListingChange]) -> ToolOutput:
    """Reprice listings, change their freight, or pause and resume them."""
    changes = [(change, country) for change in listings for country in names.split(change["country"])]
    found = [names.listing(context, change["sku"], country) for change, country in changes]
    for listing, (change, _) in zip(found, changes, strict=True):
        if price := change.get("price"):
            listing.price, listing.cause = cents(price), context.call
        listing.freight = change.get("freight") or listing.freight
        if (active := change.get("active")) is not None:
            listing.active = active
    return {"updated": len(found)} | _permit_warning(context, found)


@acts("pricing", since=2)
def set_prices(context: ToolContext, listings: Batch[Price]) -> ToolOutput:
    """List or reprice in one step, safely: a listing waits for its permit, and is skipped if you have not
    applied for one. country may be several. bulk_discount (0.1 is 10% off) is for bulk buyers alone."""
    world, shop, call = context
    changes = [
        (names.product(context, change["sku"]), names.country(country), change)
        for change in listings
        for country in names.split(change["country"])
    ]
    if any((change.get("bulk_discount") or 0) > _MAX_DISCOUNT for change in listings):
        raise Refusal(f"A discount is at most {_MAX_DISCOUNT}.")
    bulk_from = np.maximum(2, np.ceil(rules.BULK_TIER * world.demand.order_units[-1])).astype(int).tolist()
    skipped = []
    for product, country, change in changes:
        cell = product, country
        if world.permits.needed[product][country] and cell not in shop.permits:
            skipped.append(f"{names.sku_of(context, product)}/{names.country_of(country)}")
            continue
        listing = shop.listings.get(cell) or Listing(product, country, 0, call)
        listing.price, listing.cause, listing.active = cents(change["price"]), call, True
        listing.start_day = shop.permits.get(cell, 0)
        listing.freight = change.get("freight") or listing.freight
        if (discount := change.get("bulk_discount")) is not None:
            listing.tiers = ((bulk_from[product], discount),) if discount else ()
        shop.listings[cell] = listing
    priced: ToolOutput = {"priced": len(changes) - len(skipped)}
    return priced | ({"skipped_for_no_permit": alerts.abridged(skipped)} if skipped else {})


@acts("pricing")
def set_price_tiers(
    context: ToolContext,
    skus: Ids,
    tiers: Annotated[list[Tier], Field(max_length=rules.MAX_PRICE_TIERS)],
    countries: Ids | None = None,
) -> ToolOutput:
    """Quantity discounts (0.1 is 10% off) on listings, for price-sensitive bulk buyers. [] clears them."""
    listings = names.some_listings(context, skus, countries)
    ladder = tuple(sorted((tier["min_quantity"], tier["discount"]) for tier in tiers))
    discounts = [discount for _, discount in ladder]
    if (
        discounts != sorted(discounts)
        or len(dict(ladder)) < len(ladder)
        or max(discounts, default=0) > _MAX_DISCOUNT
    ):
        raise Refusal(
            f"Each tier needs its own min_quantity, and discounts must rise with it, up to {_MAX_DISCOUNT}."
        )
    for listing in listings:
        listing.tiers = ladder
    return {"updated": len(listings)}


@acts("pricing")
def delist(context: ToolContext, skus: Ids, countries: Ids | None = None) -> ToolOutput:
    """Remove listings, in all countries unless narrowed."""
    listings = names.some_listings(context, skus, countries)
    for listing in listings:
        del context.shop.listings[listing.product, listing.country]
    return {"removed": len(listings)}


@reads("pricing")
def get_listings(
    context: ToolContext,
    skus: Ids | None = None,
    countries: Ids | None = None,
    limit: Units = PAGE,
    offset: Count = 0,
) -> ToolOutput:
    """Your listings, with the true facts that inquiries ask about."""
    world, shop, _ = context

    def row(listing: Listing) -> ToolOutput:
        lots = stock.lots_for(shop, listing)
        return {
            "sku": names.sku_of(context, listing.product),
            "country": names.country_of(listing.country),
            "price": listing.price / 100,
            "tiers": {str(minimum): discount for minimum, discount in listing.tiers},
            "active": listing.active,
            "start_day": listing.start_day,
            "units_available": stock.available(shop, listing),
            "delivery_days": rules.OUTBOUND[listing.freight].days,
            "certified": world.permits.allows(shop, listing.product, listing.country, world.market_day),
            "quality": round(stock.mean_quality(lots), 2) if lots else None,
            "origin": names.origin_of(sales.by_duty(world, lots, listing.country)[0].offer.supplier.origin)
            if lots
            else None,
            "route": None if listing.origin is None else names.origin_of(listing.origin),
        }

    return page(names.listings(context, skus, countries), row, limit, offset)


@reads("pricing")
def estimate_landed_cost(
    context: ToolContext,
    offer_id: Id,
    price: PriceArgument | None = None,
    countries: Ids | None = None,
    inbound: Inbound = "sea",
    outbound: Outbound = "standard",
) -> ToolOutput:
    """Full cost and margin per unit today of buying an offer and selling it at price (default: the rivals'
    median), by country. Leaves out storage, returns, permit fees and the rebate."""
    world, shop, _ = context
    offer = offer_named(context, offer_id)
    line = sourcing.price_line(world, shop, offer, offer.moq, inbound, False)
    medians = world.rivals.price_levels()[0][offer.product].round().tolist()
    rows = []
    for country in names.countries(countries):
        asked = cents(price) if price else int(medians[country])
        if asked:
            sale = sales.Sale(offer.product, country, offer.moq, asked, outbound, "", context.call, "")
            costs = sales.selling_costs(world, shop, sale, offer.supplier.origin, offer.moq)
            parts = {
                "goods": line.unit_cost,
                "freight": round((line.freight_cost + costs.freight) / offer.moq),
                "tariff": round(costs.duty / offer.moq),
                "compliance": round(costs.inspection / offer.moq),
                "commission": round(costs.commission / offer.moq),
            }
            landed = sum(parts.values())
            figures = {"price": asked, **parts, "landed_cost": landed, "margin": asked - landed}
            rows.append(
                {"country": names.country_of(country)}
                | {name: amount / 100 for name, amount in figures.items()}
                | {"permit": world.permits.status(shop, offer.product, country, world.market_day)}
            )
    return {"sku": names.sku_of(context, offer.product), "rows": rows}
