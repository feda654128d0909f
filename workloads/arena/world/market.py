"""A day's trading: buyers divide among the rivals, the shops and not buying."""

from typing import NamedTuple

import numpy as np

from markethall.workloads.arena.world import advertising, choice, compliance, reputation, rules, sales, stock
from markethall.workloads.arena.world.atlas import Floats, Ints, atlas
from markethall.workloads.arena.world.records import Listing
from markethall.workloads.arena.world.shop import ShopState
from markethall.workloads.arena.world.state import World


class Window(NamedTuple):
    """What one shop shows to today's buyers. `prices` and `pulls` are by segment and listing."""

    shop: ShopState
    listings: list[Listing]
    products: Ints
    countries: Ints
    prices: Floats
    pulls: Floats
    boosts: Floats


class Trading(NamedTuple):
    """The choice that today's buyers had. The arrays are by segment, product and country."""

    wanted: Floats
    """In units."""
    others: Floats
    """The pull of the scripted rivals and of not buying."""
    windows: list[Window]


def is_open(world: World, shop: ShopState, listing: Listing) -> bool:
    started = listing.active and listing.start_day <= world.day
    return started and not compliance.suspended(shop, listing.country, world.day)


def on_sale(world: World, shop: ShopState) -> list[Listing]:
    """The listings that buyers can see and order from today."""
    stocked = {
        product
        for product, lots in shop.lots.items()
        if lots and stock.units(lots) > stock.reserved(shop, product)
    }
    return [
        listing
        for listing in shop.listings.values()
        if listing.product in stocked
        and is_open(world, shop, listing)
        and (listing.origin is None or stock.lots_for(shop, listing))
    ]


def trade(world: World, shops: list[ShopState]) -> Trading:
    today, rivals = world.today, world.rivals
    wanted = choice.segment_weights("share", 2) * today.spend / world.demand.usual_price
    rng = world.luck.stream("orders", world.day)
    sizes = np.maximum(
        1, np.round(world.demand.order_units[:, :, None] * rng.uniform(*rules.ORDER_SIZE, wanted.shape))
    )
    rounding, turn = rng.random((2, *wanted.shape))

    rival_pulls = rivals.pulls(world.day, today)
    others = np.exp(choice.segment_weights("outside", 2)) + np.einsum(
        "gpkc,pk->gpc", rival_pulls, rivals.readiness
    )
    windows = [window for shop in shops if (window := _window(world, shop, sizes))]
    crowd = others.copy()
    for window in windows:
        crowd[:, window.products, window.countries] += window.pulls * window.boosts
    rivals.sell(np.einsum("gpkc,gpc->pkc", rival_pulls, wanted / crowd))

    sold, takings = np.zeros((2, *today.spend.shape))
    for window in windows:
        cells = slice(None), window.products, window.countries
        expected = wanted[cells] * window.pulls * window.boosts / crowd[cells] / sizes[cells]
        unadvertised = crowd[cells] / (crowd[cells] - window.pulls * (window.boosts - 1)) / window.boosts
        counts = (expected + rounding[cells]).astype(np.int64)
        for segment, i in _in_turn(counts, turn[cells]):
            listing = window.listings[i]
            size = int(sizes[segment, listing.product, listing.country])
            units, value = _serve(world, window.shop, listing, segment, int(counts[segment, i]), size)
            sold[listing.product, listing.country] += units
            takings[listing.product, listing.country] += value
            if window.boosts[i] > 1:
                advertising.credit_ads(
                    window.shop, listing.country, round(value * (1 - unadvertised[segment, i]))
                )
    rivals.observe(sold / wanted.sum(0), takings / np.maximum(sold, 1))
    return Trading(wanted, others, windows)


def _window(world: World, shop: ShopState, sizes: Floats) -> Window | None:
    listings = on_sale(world, shop)
    products = np.array([listing.product for listing in listings], dtype=np.int64)
    countries = np.array([listing.country for listing in listings], dtype=np.int64)
    reach = np.bincount(countries, world.today.spend[products, countries], len(atlas().countries))
    boosts = np.array(advertising.run_ads(world.day, shop, reach.tolist(), world.ad_gains))[countries]
    if not listings:
        return None
    prices = _prices(listings, sizes[:, products, countries])
    days = np.array([rules.OUTBOUND[listing.freight].days for listing in listings], dtype=float)
    relative = prices / world.today.fair_price[products, countries]
    pulls = choice.pull(relative, qualities(shop, listings), reputation.stars(shop), days)
    return Window(shop, listings, products, countries, prices, pulls, boosts)


def qualities(shop: ShopState, listings: list[Listing]) -> Floats:
    """Return the mean quality of the stock behind each listing."""
    usual = {product: stock.mean_quality(lots) for product, lots in shop.lots.items() if lots}
    quality = [
        usual[listing.product]
        if listing.origin is None
        else stock.mean_quality(stock.lots_for(shop, listing))
        for listing in listings
    ]
    return np.array(quality)


def _prices(listings: list[Listing], sizes: Floats) -> Floats:
    """`Listing.price_for`, for all segments and listings at once."""
    ladders: dict[tuple[tuple[int, float], ...], int] = {}
    ladder_of = [ladders.setdefault(listing.tiers, len(ladders)) for listing in listings]
    depth = max(map(len, ladders))
    padded = np.array([[*tiers, *[(np.inf, 0)] * (depth - len(tiers))] for tiers in ladders])
    steps = padded.reshape(len(ladders), depth, 2)[ladder_of]
    discounts = np.zeros(sizes.shape)
    for minimum, discount in steps.transpose(1, 2, 0):
        discounts = np.where(sizes >= minimum, discount, discounts)
    listed = np.array([listing.price for listing in listings], dtype=float)
    prices: Floats = np.maximum(1, np.round(listed * (1 - discounts)))
    return prices


def _in_turn(counts: Ints, turn: Floats) -> list[tuple[int, int]]:
    """Luck, not the order of listing, decides which buyers find the shelf empty."""
    segments, listings = np.nonzero(counts)
    order = np.argsort(turn[segments, listings], kind="stable")
    return list(zip(segments[order].tolist(), listings[order].tolist(), strict=True))


def _serve(
    world: World, shop: ShopState, listing: Listing, segment: int, orders: int, size: int
) -> tuple[int, int]:
    """Returns the units sold and their value. A buyer takes what is left, at the price agreed."""
    units = 0
    price = listing.price_for(size)
    for n in range(orders):
        quantity = min(size, stock.available(shop, listing))
        if not quantity:
            break
        key = f"{world.day} {listing.product} {listing.country} {segment} {n}"
        channel = rules.SEGMENTS[segment].name
        sale = sales.Sale(
            listing.product, listing.country, quantity, price, listing.freight, channel, listing.cause, key
        )
        sales.ship(world, shop, sale, stock.lots_for(shop, listing))
        units += quantity
    return units, units * price
