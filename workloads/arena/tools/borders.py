"""Tariffs, routes and permits."""

import numpy as np

from markethall.workloads.arena.tools import names
from markethall.workloads.arena.tools.definition import (
    PAGE,
    Count,
    Id,
    ToolContext,
    ToolOutput,
    Units,
    acts,
    page,
    reads,
)
from markethall.workloads.arena.tools.names import Ids
from markethall.workloads.arena.world import compliance, rules
from markethall.workloads.arena.world.atlas import atlas
from markethall.workloads.arena.world.ledger import Account
from markethall.workloads.arena.world.refusal import Refusal
from markethall.workloads.arena.world.tariffs import DutyChange


@reads("tariffs")
def get_countries(context: ToolContext) -> ToolOutput:
    """Countries you can sell in, the multiple on outbound freight, and origins free of the usual duty."""
    return {
        "rows": [
            {
                "country": country.name,
                "freight_multiple": country.distance,
                "duty_free_origins": [
                    origin.name for origin in atlas().origins if country.name in origin.duty_free
                ],
            }
            | ({"price_level": country.price_level} if context.tells_more else {})
            for country in atlas().countries
        ]
    }


@reads("tariffs")
def get_tariffs(
    context: ToolContext,
    category: Id | None = None,
    origin: Id | None = None,
    limit: Units = PAGE,
    offset: Count = 0,
) -> ToolOutput:
    """Today's duty, as a share of the sale price, by category and origin of the goods, in each country."""
    origins = range(len(atlas().origins)) if origin is None else [names.origin(origin)]

    def row(route: tuple[int, int]) -> ToolOutput:
        kind, source = route
        rates = zip(atlas().country_index, context.world.duties[source][kind], strict=True)
        return {"category": names.category_of(kind), "origin": names.origin_of(source), **dict(rates)}

    return page(
        [(kind, source) for kind in names.categories(category) for source in origins], row, limit, offset
    )


@reads("tariffs")
def get_tariff_schedule(context: ToolContext) -> ToolOutput:
    """Surcharges in today's duties by route, and announced changes. Those in the news come on top."""
    world = context.world
    today = world.tariffs.surcharges(world.market_day)

    def row(origin: int, country: int, surcharge: float) -> ToolOutput:
        return {
            "origin": names.origin_of(origin),
            "country": names.country_of(country),
            "surcharge": round(surcharge, 4),
        }

    def scheduled(day: int, step: DutyChange) -> float:
        """Without the shocks in the news, which may be secret still."""
        stories = world.news.in_force("tariff_change", day)
        shocks = sum(s.size for s in stories if s.origin == step.origin and step.country in s.countries)
        return round(float(world.tariffs.surcharges(day)[step.origin, step.country]) - shocks, 6)

    return {
        "in_force": [row(o, c, float(today[o, c])) for o, c in np.argwhere(today).tolist()],
        "announced": [
            {"day": step.day}
            | row(step.origin, step.country, step.surcharge)
            | {"change": round(step.surcharge - scheduled(step.day - 1, step), 4)}
            for step in world.tariffs.announced(world.market_day)
        ],
    }


@acts("tariffs")
def set_route(
    context: ToolContext, skus: Ids, countries: Ids | None = None, origin: Id | None = None
) -> ToolOutput:
    """Let listings ship only goods of one origin. With no origin: any lot, lowest duty first."""
    source = None if origin is None else names.origin(origin)
    listings = names.some_listings(context, skus, countries)
    for listing in listings:
        listing.origin = source
    return {"updated": len(listings)}


def _permit_row(context: ToolContext, cell: tuple[int, int]) -> ToolOutput:
    world, shop, _ = context
    product, country = cell
    return {
        "sku": names.sku_of(context, product),
        "country": names.country_of(country),
        "status": world.permits.status(shop, product, country, world.market_day),
        "valid_from": shop.permits.get(cell),
    }


@reads("compliance")
def get_certifications(
    context: ToolContext,
    skus: Ids | None = None,
    countries: Ids | None = None,
    limit: Units = PAGE,
    offset: Count = 0,
) -> ToolOutput:
    """Where each SKU needs a permit, with fee, days to issue and your status. Pairs not shown need none."""
    needed, places = context.world.permits.needed, names.countries(countries)
    permits = [
        ((product, place), permit)
        for product in names.products(context, skus)
        for place in places
        if (permit := needed[product][place])
    ]
    return page(
        permits,
        lambda item: _permit_row(context, item[0]) | {"fee": item[1].fee / 100, "days": item[1].days},
        limit,
        offset,
    )


@acts("compliance")
def apply_certification(context: ToolContext, skus: Ids, countries: Ids) -> ToolOutput:
    """Buy the permits these SKUs need in these countries. Pairs that need none, or have one, cost nothing."""
    world, shop, call = context
    if not skus or not countries:
        raise Refusal("Name at least one SKU and one country.")
    places = names.countries(countries)
    wanted = {
        (product, place): permit
        for product in names.products(context, skus)
        for place in places
        if (permit := world.permits.needed[product][place]) and (product, place) not in shop.permits
    }
    fees = sum(permit.fee for permit in wanted.values())
    shop.require_cash(fees, f"Applying for {len(wanted)} permits")
    for cell, permit in wanted.items():
        shop.permits[cell] = world.day + permit.days
        shop.pay(world.day, "permit", call, Account.COMPLIANCE, permit.fee, world.refs(*cell))
    return {"paid": fees / 100, "rows": [_permit_row(context, cell) for cell in wanted]}


@reads("compliance")
def get_compliance_status(context: ToolContext, limit: Units = PAGE, offset: Count = 0) -> ToolOutput:
    """Violations, fines, suspensions, and the listings that would be fined if they sold today."""
    world, shop, _ = context
    exposed = [
        cell
        for cell, listing in shop.listings.items()
        if listing.active
        and listing.start_day <= world.market_day
        and not world.permits.allows(shop, *cell, world.market_day)
    ]
    return {
        "violations": len(shop.violations),
        "fines": shop.ledger.balances[Account.FINES] / 100,
        "next_fine_at_least": compliance.fine(0, len(shop.violations) + 1) / 100,
        "suspensions_from_violation": rules.SUSPEND_FROM_VIOLATION,
        "suspended_until": {
            names.country_of(c): day for c, day in shop.suspended_until.items() if day >= world.day
        },
    } | page(exposed, lambda cell: _permit_row(context, cell), limit, offset)
