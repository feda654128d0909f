"""Permits: bought where they will earn their fee. Nothing is listed before its permit is valid."""

import numpy as np

from markethall.workloads.arena.strategies.parts.evidence import NEVER, ResultRow, table
from markethall.workloads.arena.strategies.parts.pricing import Appraisal
from markethall.workloads.arena.strategies.parts.view import MarketView
from markethall.workloads.arena.strategies.protocol import Shop

_PAYBACK_DAYS = 10
_SALES_OVER_FEE = 8.0
"""A permit must bring this multiple of its fee in sales, since most of them would be made elsewhere."""


def apply(shop: Shop, view: MarketView, product: int, countries: list[str]) -> None:
    issued = shop.call("apply_certification", skus=[view.almanac.skus[product]], countries=countries)
    for row in issued.get("rows", ()):
        view.valid_from[view.almanac.cell(row)] = row["valid_from"]


def cover_stock(shop: Shop, view: MarketView, appraisal: Appraisal) -> None:
    rows, stock, almanac = appraisal.products, view.stock, view.almanac
    days = view.diary.demand_days(rows, view.wait(rows, applying=True), np.full(len(rows), _PAYBACK_DAYS))
    sales = appraisal.outlook.at(stock.cost[rows])
    units = sales.units * days
    supplied = np.minimum(1, (stock.free + stock.incoming)[rows] / units.sum(1).clip(1))
    pays = units * supplied[:, None] * sales.price > _SALES_OVER_FEE * almanac.permit_fee[rows]
    wanted = pays & (view.valid_from[rows] == NEVER)
    for row in np.flatnonzero(wanted.any(1)):
        apply(shop, view, rows[row], [almanac.countries[country] for country in np.flatnonzero(wanted[row])])


def cover_listings(shop: Shop, view: MarketView) -> None:
    """For a partner who does the listing: a permit for whatever it has listed."""
    wanted: dict[int, list[str]] = {}
    listings: list[ResultRow] = table(shop, "get_listings")
    for row in listings:
        cell = view.almanac.cell(row)
        if view.valid_from[cell] == NEVER:
            wanted.setdefault(cell[0], []).append(row["country"])
    for product, countries in wanted.items():
        apply(shop, view, product, countries)
