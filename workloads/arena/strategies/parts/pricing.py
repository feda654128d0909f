"""Valuing the stock in hand, and keeping its listings and prices."""

from typing import NamedTuple

import numpy as np

from markethall.workloads.arena.strategies.parts import outlook
from markethall.workloads.arena.strategies.parts.evidence import NEVER, Floats, Ints, ResultRow, table
from markethall.workloads.arena.strategies.parts.outlook import Outlook, Sales
from markethall.workloads.arena.strategies.parts.view import MarketView
from markethall.workloads.arena.strategies.protocol import Shop

_WORTH_REPRICING = 0.03
_CLEARANCE_DAYS = 5
"""From this near the end, stock is worth only what the score counts it at."""
_BULK_FROM = 0.6
"""A quantity tier starts at this share of the usual bulk order, well above an ordinary one."""
_BATCH = 1_000


class Appraisal(NamedTuple):
    """The goods held, by row of `products`."""

    products: Ints
    value: Floats
    outlook: Outlook
    sales: Sales
    revenue: Floats
    """Expected today, by row and country."""


def appraise(view: MarketView) -> Appraisal:
    goods, stock, diary, pricing = outlook.held(view), view.stock, view.diary, view.doctrine.pricing
    rows = goods.products
    lift = diary.lift[0, view.almanac.category[rows]]
    today = Outlook(view, goods, pricing, lift, ahead=False)
    closing = diary.days_left <= _CLEARANCE_DAYS
    value = goods.cost * (view.almanac.rules["liquidation_share_of_cost"] if closing else 1.0)
    wait = view.wait(rows)
    if pricing.sell_days is not None:
        # Stock must last until the next delivery, and with that delivery for some days more.
        awaited = stock.next_arrival[rows] < NEVER
        arrival = np.where(awaited, stock.next_arrival[rows] - diary.first, 0)
        spans = np.where(awaited, arrival.clip(1), pricing.sell_days), arrival + pricing.sell_days
        for units, days in zip((stock.free, stock.free + stock.incoming), spans, strict=True):
            value = today.value_that_sells(units[rows], diary.demand_days(rows, wait, days), value)
    elif not closing:
        value = value * (1 + view.doctrine.sourcing.min_return)
    sales = today.at(value)
    revenue = sales.price * sales.units * lift * (wait == 0) * (stock.free[rows, None] > 0)
    return Appraisal(rows, value, today, sales, revenue)


class Lister:
    """Keeps the shop's listings at the prices of the latest appraisal."""

    def __init__(self, shop: Shop, view: MarketView) -> None:
        self._view = view
        self._price: Floats = np.zeros(view.almanac.shape)
        """As listed, and 0 where this merchant has listed nothing."""
        # Listings that come with the shop are replaced as their stock is priced, and must not sell before.
        if inherited := sorted({row["sku"] for row in table(shop, "get_listings")}):
            shop.call("delist", skus=inherited)

    def reprice(self, shop: Shop, appraisal: Appraisal) -> None:
        view, rows = self._view, appraisal.products
        # A bulk discount comes off a list price raised by half of it.
        price = appraisal.sales.price * (1 + view.doctrine.pricing.bulk_discount / 2)
        listed = self._price[rows]
        due = (view.wait(rows) < view.diary.days_left) & (view.stock.on_hand[rows, None] > 0)
        due &= np.abs(price - listed) > _WORTH_REPRICING * listed
        self._price[rows] = np.where(due, price, listed)
        modes, skus, countries = list(view.almanac.outbound), view.almanac.names(rows), view.almanac.countries
        new: list[ResultRow] = []
        changed: list[ResultRow] = []
        facts = np.round(price[due], 2), appraisal.outlook.mode[due], listed[due], view.valid_from[rows][due]
        cells = zip(*(part.tolist() for part in (*np.nonzero(due), *facts)), strict=True)
        for row, country, asked, mode, before, start in cells:
            listing = {
                "sku": skus[row],
                "country": countries[country],
                "price": asked,
                "freight": modes[mode],
            }
            if before:
                changed.append(listing)
            else:
                new.append(listing | {"start_day": start})
        for tool, listings in (("list_product_on", new), ("update_listing", changed)):
            for first in range(0, len(listings), _BATCH):
                shop.call(tool, listings=listings[first : first + _BATCH])
        self._offer_tiers(shop, sorted({listing["sku"] for listing in new}))

    def _offer_tiers(self, shop: Shop, skus: list[str]) -> None:
        almanac, discount = self._view.almanac, self._view.doctrine.pricing.bulk_discount
        for sku in skus if discount else ():
            least = max(2, round(_BULK_FROM * int(almanac.bulk_units[almanac.sku_index[sku]])))
            shop.call("set_price_tiers", skus=[sku], tiers=[{"min_quantity": least, "discount": discount}])
