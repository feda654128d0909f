"""What goods would fetch: for any value put on a unit, the price to ask and the sales to expect.

One number, the value of a unit, joins buying to pricing. An order grows until its last unit is worth
its cost plus the return asked of capital, and scarce stock is priced as if it had cost more.
"""

import math
from typing import NamedTuple

import numpy as np

from markethall.workloads.arena.strategies.parts.doctrine import Pricing
from markethall.workloads.arena.strategies.parts.evidence import Floats, Ints
from markethall.workloads.arena.strategies.parts.view import MarketView

_LEAST_KEPT = 0.05
"""A route that keeps less of the price than this is priced as if it kept this much, and sells nothing."""
_DEAREST = 2.0
"""No sales are expected above this multiple of the going price."""
_STEPS = 6
_VALUE_RANGE = 3.5


class Goods(NamedTuple):
    """Rows of goods, held or on offer. `origins` is each row's mix of origins."""

    products: Ints
    cost: Floats
    quality: Floats
    origins: Floats


class Sales(NamedTuple):
    """By row and country."""

    price: Floats
    units: Floats
    """On an ordinary day."""
    margin: Floats
    """On a unit, over its value."""


def held(view: MarketView) -> Goods:
    stock = view.stock
    return Goods(stock.held, stock.cost[stock.held], stock.quality[stock.held], stock.origins[stock.held])


class Outlook:
    """A forecast of the prices and sales of some goods in every country."""

    def __init__(
        self, view: MarketView, goods: Goods, pricing: Pricing, lift: Floats, *, ahead: bool
    ) -> None:
        """`lift` is the multiple of ordinary demand, by row and country, in the days in question."""
        almanac, rivals, beliefs, buyers = view.almanac, view.rivals, view.beliefs, view.doctrine.buyers
        rows, self._goods, self._pricing = goods.products, goods, pricing
        # Many rows may be offers of one product, so what depends on the product alone is worked out once.
        products, of_row = np.unique(rows, return_inverse=True)
        usual = rivals.usual[products] * beliefs.fair_over_usual[products]
        eager = np.maximum(lift, 0.1) ** view.doctrine.events.price_lift
        self.going: Floats = usual[of_row] * eager
        self._dearest = _DEAREST * self.going
        anchor = rivals.lowest[rows] * eager if pricing.rule == "undercut" else self.going
        self._asking = pricing.level * anchor
        self._slope = -buyers.price_sensitivity / self.going

        duty = (view.duty_ahead if ahead else view.duty)[almanac.category[rows]]
        fees = view.state["commission_rate"] + buyers.refund_rate
        fees += almanac.rules["inspection_rate_where_permit_needed"] * (almanac.permit_fee[rows] > 0)
        self.kept: Floats = np.maximum(1 - fees - (goods.origins[:, None] @ duty)[:, 0], _LEAST_KEPT)
        """The share of the price that the shop keeps."""
        mode, freight = _outbound(view, products, usual, pricing.day_value)
        self.mode: Ints = mode[of_row]
        self._costs = freight[of_row] - goods.cost[:, None] * (goods.origins @ almanac.rebate)

        # Rivals ask about the median, but for the cheapest of them.
        sellers = np.maximum(rivals.sellers[products], 1 if ahead else 0)
        cheapest, middling = (
            np.exp(buyers.price_sensitivity * (1 - price[products] / usual))
            for price in (rivals.lowest, rivals.median)
        )
        crowd = buyers.outside + np.minimum(sellers, 1) * cheapest + np.maximum(sellers - 1, 0) * middling
        edge = buyers.quality_weight * (goods.quality[:, None] - rivals.quality[rows])
        self._odds_if_free = np.exp(buyers.price_sensitivity + edge) / crowd[of_row]
        spend = (beliefs.ahead if ahead else beliefs.now)[products] * beliefs.correction[products]
        self._buyers = (spend / usual)[of_row]

    def break_even(self, value: Floats) -> Floats:
        price: Floats = (value[:, None] + self._costs) / self.kept
        return price

    def at(self, value: Floats) -> Sales:
        floor = self.break_even(value)
        price = np.maximum(self._price(floor), 0.01)
        return Sales(price, self._units(price), (price - floor) * self.kept)

    def _units(self, price: Floats) -> Floats:
        odds = self._odds_if_free * np.exp(self._slope * price)
        units: Floats = self._buyers * odds / (1 + odds) * (price < self._dearest)
        return units

    def _price(self, floor: Floats) -> Floats:
        rule, level = self._pricing.rule, self._pricing.level
        if rule == "markup":
            return np.broadcast_to(level * self._goods.cost[:, None], floor.shape)
        if rule == "optimal":
            # The best price under a logit needs Lambert's W; log(1 + x) is near enough.
            odds = np.log1p(self._odds_if_free * np.exp(self._slope * floor - 1))
            best: Floats = floor - (1 + odds) / self._slope
            return best
        return np.maximum(floor, self._asking)

    def value_that_sells(self, units: Floats, days: Floats, least: Floats) -> Floats:
        """The value at which `units` would last through `days` of demand, and never under `least`."""
        low, step = least, _VALUE_RANGE
        for _ in range(_STEPS):
            step = math.sqrt(step)
            middle = low * step
            sold = self._units(self._price(self.break_even(middle))) * days
            low = np.where(sold.sum(1) > units, middle, low)
        return low


def _outbound(view: MarketView, rows: Ints, price: Floats, day_value: float | None) -> tuple[Ints, Floats]:
    """The freight mode, as an index into the almanac's, and its cost for a unit."""
    modes = list(view.almanac.outbound.values())
    kg = view.almanac.weight[rows, None] * view.almanac.distance
    if day_value is None:
        chosen = np.full(kg.shape, list(view.almanac.outbound).index("standard"))
    else:
        chosen = np.argmin([kg * mode.per_kg + mode.days * day_value * price for mode in modes], axis=0)
    return chosen, kg * np.array([mode.per_kg for mode in modes])[chosen]
