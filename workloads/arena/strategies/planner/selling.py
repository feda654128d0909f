"""The stock in hand: what a unit is worth, the permits that it needs, and its prices."""

import numpy as np

from markethall.workloads.arena.strategies.parts.evidence import NEVER, Floats, ResultRow, table
from markethall.workloads.arena.strategies.parts.outlook import Goods
from markethall.workloads.arena.strategies.planner.desk import Desk
from markethall.workloads.arena.strategies.planner.forecast import HORIZON
from markethall.workloads.arena.strategies.planner.outlook import Outlook, interpolate
from markethall.workloads.arena.strategies.planner.picture import Picture

_WORTH_REPRICING = 0.05
_WORTH_LISTING = 10.0
"""Dollars of sales a day."""
_MOST_LISTINGS_A_CALL = 2_000
_LARGEST_DISCOUNT = 0.9
_DAYS_FROM_ORDER_TO_SALE = 4
_SURPLUS_AFTER_DAYS = 10
_WORTH_LIQUIDATING = 500.0
_MOST_LIQUIDATED = 3
"""Each product takes a call, so only so many are liquidated in a day."""


class Appraisal:
    """The goods that are on hand or on their way, each valued so that it lasts until more can come."""

    def __init__(self, picture: Picture) -> None:
        stock, params = picture.stock, picture.params
        self.products = rows = stock.held
        goods = Goods(rows, stock.cost[rows], stock.quality[rows], stock.origins[rows])
        self.outlook = outlook = Outlook(picture, goods, picture.lift[0, rows], picture.duty)
        wanted = picture.wanted(rows)
        counted = (params.sell_days - np.arange(HORIZON)).clip(0, 1)[:, None, None]
        sold_by_then = (params.sales_share * outlook.daily_units(wanted) * counted).cumsum(0)
        supply = picture.supply[:, None, rows]
        strain = np.where(supply > 0, sold_by_then / supply.clip(1), 0).max(0)
        lasting = interpolate(np.zeros(len(rows)), -np.log(strain + 1e-9), outlook.values)
        self.value: Floats = np.maximum(
            lasting, picture.almanac.rules["liquidation_share_of_cost"] * goods.cost
        )
        self.sales = outlook.at(self.value)
        self.wanted_today: Floats = np.where(supply[0, 0, :, None] > 0, wanted[0], 0)


def buy_permits(desk: Desk, picture: Picture, appraisal: Appraisal) -> None:
    """Buy those that will earn their fee on the stock, and any that a partner's listings lack."""
    almanac, rows = picture.almanac, appraisal.products
    restocked_at = picture.stock.cost[rows] * picture.growth(_DAYS_FROM_ORDER_TO_SALE)
    wanted = picture.spend[:, rows].sum(0) / min(HORIZON, picture.days_left) / picture.forecast.fair[rows]
    days = np.arange(picture.days_left)
    worth_from_day = np.append((1 / picture.growth(days))[::-1].cumsum()[::-1], 0)
    days_of_sales = worth_from_day[almanac.permit_days[rows].clip(0, picture.days_left)]
    earned = appraisal.outlook.at(restocked_at).margin * wanted * days_of_sales
    payback = np.zeros(almanac.shape)
    payback[rows] = earned / almanac.permit_fee[rows].clip(1)
    promised = picture.stock.contracts + ([] if "pricing" in picture.role else table(desk, "get_listings"))
    for row in promised:
        payback[almanac.cell(row)] = np.inf
    cells = np.argwhere((payback > picture.params.permit_payback) & (picture.valid_from == NEVER))
    calls = [
        {"skus": [almanac.skus[product]], "countries": [almanac.countries[country]]}
        for product, country in sorted(cells.tolist(), key=lambda cell: -payback[cell[0], cell[1]])
    ]
    picture.note_permits(desk.batch("apply_certification", calls))


def liquidate_surplus(desk: Desk, picture: Picture, appraisal: Appraisal) -> None:
    """Turn into cash the stock that would not sell for many days, even with every permit."""
    rows, stock = appraisal.products, picture.stock
    wanted = picture.spend[:_SURPLUS_AFTER_DAYS, rows].sum(0) / picture.forecast.fair[rows]
    at_cost = appraisal.outlook.at(picture.almanac.rules["liquidation_share_of_cost"] * stock.cost[rows])
    surplus = np.floor(stock.free[rows] - (wanted * at_cost.share).sum(1))
    worth = surplus * stock.cost[rows]
    for row in np.argsort(-worth, kind="stable")[:_MOST_LIQUIDATED]:
        if worth[row] > _WORTH_LIQUIDATING:
            desk.call("liquidate_inventory", sku=picture.almanac.skus[rows[row]], quantity=int(surplus[row]))


class Pricer:
    """Keeps the shop's listings at the prices of the latest appraisal."""

    def __init__(self, desk: Desk, picture: Picture) -> None:
        self._picture = picture
        self._listed: Floats = np.zeros(picture.almanac.shape)
        # Listings that come with the shop may lack permits, and must not sell before they are priced.
        if picture.state["listings"]:
            desk.call("delist", skus=picture.almanac.skus)

    def reprice(self, desk: Desk, appraisal: Appraisal) -> None:
        almanac, rows, sales = self._picture.almanac, appraisal.products, appraisal.sales
        listed = self._listed[rows]
        due = (appraisal.wanted_today > 0) & (np.abs(sales.price - listed) > _WORTH_REPRICING * listed)
        due &= (listed > 0) | (appraisal.wanted_today * sales.share * sales.price > _WORTH_LISTING)
        modes, skus = list(almanac.outbound), almanac.names(rows)
        prices = sales.price[due].round(2).clip(0.01)
        discounts = (1 - sales.bulk_price / sales.price)[due].round(2).clip(0, _LARGEST_DISCOUNT)
        columns = (*np.nonzero(due), prices, discounts, appraisal.outlook.mode[due])
        listings: list[ResultRow] = [
            {
                "sku": skus[row],
                "country": almanac.countries[country],
                "price": price,
                "bulk_discount": discount,
                "freight": modes[mode],
            }
            for row, country, price, discount, mode in zip(
                *(column.tolist() for column in columns), strict=True
            )
        ]
        for first in range(0, len(listings), _MOST_LISTINGS_A_CALL):
            desk.call("set_prices", listings=listings[first : first + _MOST_LISTINGS_A_CALL])
        self._listed[rows] = np.where(due, sales.price, listed)
