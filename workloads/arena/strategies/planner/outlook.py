"""The best prices for some goods and the sales that they bring, from the choice model that get_rules gives.

Everything is a function of one number for each row of goods: the value that is put on keeping a unit.
"""

from typing import NamedTuple

import numpy as np

from markethall.workloads.arena.strategies.parts.evidence import Floats, Ints
from markethall.workloads.arena.strategies.parts.outlook import Goods
from markethall.workloads.arena.strategies.planner.picture import Picture

_VALUES = np.geomspace(0.22, 1.4, 8)
"""The values at which sales are tabulated, as shares of the fair price."""
_DEAREST = 2.2
"""No price is above this multiple of the fair one."""
_LEAST_KEPT = 0.05
_REFUND_SHARE = 0.65
"""What a claim of a defect costs, over the order's value."""
_SPEED_VALUE = 0.045
"""What buyers pay on average for a day's faster delivery, over the fair price."""
_PRICE_STEPS = 2


class Sales(NamedTuple):
    """What happens at the best prices. Each array ends in the axes of row and country."""

    price: Floats
    bulk_price: Floats
    share: Floats
    """Of the units that buyers want."""
    margin: Floats
    """Over the value of the goods, for each unit that buyers want."""


class Outlook:
    """How some goods would sell in every country, on days when events multiply demand by `lift`."""

    def __init__(self, picture: Picture, goods: Goods, lift: Floats, duty: Floats) -> None:
        almanac, rules, rows = picture.almanac, picture.almanac.rules, goods.products
        weights = {
            name: np.array([segment[name] for segment in rules["segments"]])[:, None, None]
            for name in ("share", "price", "quality", "reputation", "delivery", "outside")
        }
        self._fair = fair = picture.forecast.fair[rows] * lift.clip(0.1) ** rules["eagerness"]
        self._segment_shares, self._slope = weights["share"], weights["price"] / fair
        self.values: Floats = _VALUES[:, None] * fair.mean(1)
        """By step and row."""

        defects = rules["defect_chance"]
        poorness = (defects["below_quality"] - goods.quality).clip(0)
        refunds = _REFUND_SHARE * (defects["base"] + defects["more_per_point_below"] * poorness)
        inspection = np.where(almanac.permit_fee[rows] > 0, rules["inspection_rate_where_permit_needed"], 0)
        duties = (goods.origins[:, None] @ duty[almanac.category[rows]])[:, 0]
        kept = 1 - picture.state["commission_rate"] - refunds[:, None] - inspection - duties
        kept = kept.clip(_LEAST_KEPT)

        # A sale is paid for on delivery, so faster freight wins buyers and also brings the cash sooner.
        modes = list(almanac.outbound.values())
        days = np.array([mode.days for mode in modes])
        freight = np.multiply.outer(
            [mode.per_kg for mode in modes], almanac.weight[rows, None] * almanac.distance
        )
        waiting = _SPEED_VALUE * days + 1 - 1 / picture.growth(days)
        self.mode: Ints = (freight + waiting[:, None, None] * fair * kept).argmin(0)
        """An index into the almanac's outbound modes."""
        discount = 1 / picture.growth(days)[self.mode]
        rebate = goods.cost[:, None] * (goods.origins @ almanac.rebate)
        self.kept: Floats = kept * discount
        """The share of the price that the shop keeps, in today's dollars."""
        self._costs = (np.take_along_axis(freight, self.mode[None], 0)[0] - rebate) * discount

        # One rival asks the lowest price, and the others about the median.
        rivals, usual = picture.rivals, rules["usual"]
        sellers = rivals.sellers[rows]
        cheapest, middling = (
            np.exp(weights["price"] - self._slope * price[rows]) for price in (rivals.lowest, rivals.median)
        )
        crowd = np.exp(weights["quality"] * (rivals.quality[rows] - usual["quality"]))
        crowd *= sellers.clip(0, 1) * cheapest + (sellers - 1).clip(0) * middling
        crowd += np.exp(weights["outside"])
        appeal = (
            weights["quality"] * (goods.quality[:, None] - usual["quality"])
            + weights["reputation"] * (picture.state["stars"] - usual["stars"])
            - weights["delivery"] * (days[self.mode] - usual["days"])
        )
        self._odds_if_free: Floats = np.exp(weights["price"] + appeal) * picture.boost / crowd

    def break_even(self, value: Floats) -> Floats:
        """Return the price at which a sale just pays for goods of this value."""
        price: Floats = (value[..., None] + self._costs) / self.kept
        return price

    def at(self, value: Floats) -> Sales:
        """`value` is by row, and may have an axis of steps before that."""
        floor = self.break_even(value)[..., None, :, :]
        odds = self._odds_if_free * np.exp(-self._slope * floor)
        markups = (1 + _lambert_w(odds / np.e)) / self._slope
        # The last segment, bulk buyers, gets a price of its own. The others share the list price.
        slope, weights, listed = self._slope[:-1], self._segment_shares[:-1], markups[..., :-1, :, :]
        markup = listed.mean(-3, keepdims=True)
        for _ in range(_PRICE_STEPS):
            share = _chance(odds[..., :-1, :, :] * np.exp(-slope * markup))
            sold = weights * share + 1e-12
            markup = sold.sum(-3, keepdims=True) / (sold * slope * (1 - share)).sum(-3, keepdims=True)
        markups[..., :-1, :, :] = markup
        markups = np.minimum(markups, np.minimum(markup, (_DEAREST * self._fair - floor).clip(0)))
        sold = self._segment_shares * _chance(odds * np.exp(-self._slope * markups))
        prices = floor + markups
        return Sales(
            prices[..., 0, :, :], prices[..., -1, :, :], sold.sum(-3), (sold * markups).sum(-3) * self.kept
        )

    def daily_units(self, wanted: Floats) -> Floats:
        """Return the units that would sell, by day, step and row, at each of `values`."""
        units: Floats = np.einsum("drc,src->dsr", wanted, self.at(self.values).share)
        return units


def interpolate(x: Floats, xs: Floats, ys: Floats) -> Floats:
    """Do `np.interp` for each column of `xs` and `ys`, with one `x` for each."""
    columns = np.arange(len(x))
    upper = (xs < x).sum(0).clip(1, len(xs) - 1)
    x0, x1, y0, y1 = xs[upper - 1, columns], xs[upper, columns], ys[upper - 1, columns], ys[upper, columns]
    y: Floats = y0 + (y1 - y0) * ((x - x0) / (x1 - x0).clip(1e-12)).clip(0, 1)
    return y


def _chance(odds: Floats) -> Floats:
    chance: Floats = odds / (1 + odds)
    return chance


def _lambert_w(x: Floats) -> Floats:
    """Solve w exp(w) = x, to within 2%. The best price under a logit is (1 + w) / slope over cost."""
    log = np.log1p(x)
    w: Floats = log * (1 - np.log1p(log) / (2 + log))
    return w
