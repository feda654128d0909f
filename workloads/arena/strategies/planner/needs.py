"""What to buy: the best offer for each product, and the hurdle at which the orders fit the cash."""

from typing import NamedTuple

import numpy as np

from markethall.workloads.arena.strategies.parts.evidence import Flags, Floats, Ints
from markethall.workloads.arena.strategies.parts.outlook import Goods
from markethall.workloads.arena.strategies.planner.forecast import HORIZON
from markethall.workloads.arena.strategies.planner.outlook import Outlook, interpolate
from markethall.workloads.arena.strategies.planner.picture import Picture

_HAGGLING_SAVES = 0.06
_QUALITY_AT_RISK = 0.25
_COST_AT_RISK = 0.15
"""What an unreliable supplier takes, on average, from the quality and from the money paid."""
_DUTY_THAT_ENDS_SALES = 0.3
_USUAL_SHARE = 0.15
_OPENING_DAYS = 2
"""Opening stock must last this much longer, until a first reorder can arrive."""
_MOST_OF_MINIMUM = 0.6
"""An order waits until the need is this share of the supplier's minimum."""
_HIGHEST_HURDLE = 0.4
_HURDLE_STEPS = 10
_SELLING_DAYS = slice(2, 7)


class Order(NamedTuple):
    """An order to place. `offer` is an index into the suppliers' arrays."""

    offer: int
    quantity: int
    freight: str
    haggle: bool = False


def haggling_pays(picture: Picture) -> bool:
    """Whether the discount is worth more than the day that haggling takes. In setup it takes none."""
    days = picture.almanac.rules["days_lost_by_haggling"]
    in_time = picture.days_left > _SELLING_DAYS.stop
    return not picture.day or bool(in_time and picture.growth(days) < 1 + _HAGGLING_SAVES)


class Needs:
    """The best offer for each product, with the units that would be short without an order."""

    def __init__(self, picture: Picture) -> None:
        self._picture, suppliers, params = picture, picture.suppliers, picture.params
        self._haggle = haggling_pays(picture)
        self._offers, self._flown, self._landed, self._lead = _best_offers(picture, self._haggle)
        offers, products = self._offers, suppliers.product[self._offers]
        quality = suppliers.quality[offers] - _QUALITY_AT_RISK * suppliers.risk[offers]
        origins = np.eye(len(picture.almanac.origin_index))[suppliers.origin[offers]]
        goods = Goods(products, suppliers.cost[offers], quality, origins)
        outlook = Outlook(picture, goods, picture.lift[_SELLING_DAYS, products].mean(0), picture.duty_ahead)
        demand = params.sales_share * outlook.daily_units(picture.wanted(products))

        # Run the stock down day by day. An order is for the sales that would be lost while it is on hand.
        self._cover = params.cover_days if picture.day else params.cover_days + _OPENING_DAYS
        lost_so_far = np.maximum.accumulate((demand.cumsum(0) - picture.supply[:, None, products]).clip(0))
        since_arrival = np.arange(HORIZON)[:, None] - self._lead
        covered = np.where(since_arrival >= 0, (self._cover - since_arrival).clip(0, 1), 0)
        self._short = (np.diff(lost_so_far, axis=0, prepend=0) * covered[:, None]).sum(0)
        self._values = outlook.values

    def within(self, budget: float) -> tuple[list[Order], float]:
        """Return the orders, largest first, and the lowest hurdle at which they cost no more than this."""
        low, high = 0.0, _HIGHEST_HURDLE
        for _ in range(_HURDLE_STEPS):
            middle = (low + high) / 2
            if self._quantities(middle) @ self._landed > budget:
                low = middle
            else:
                high = middle
        quantities = self._quantities(low)
        orders = [
            Order(int(self._offers[i]), int(quantities[i]), "air" if self._flown[i] else "sea", self._haggle)
            for i in np.argsort(-quantities * self._landed, kind="stable")
            if quantities[i]
        ]
        return orders, low

    def _quantities(self, hurdle: float) -> Ints:
        picture = self._picture
        growth = (1 + hurdle) ** (self._lead + self._cover / 2)
        value = self._landed * (1 + picture.params.min_return) * growth
        short = np.where(value < self._values[-1], interpolate(value, self._values, self._short), 0)
        moq, stock = picture.suppliers.moq[self._offers], picture.suppliers.stock[self._offers]
        return np.where(short >= _MOST_OF_MINIMUM * moq, short.clip(moq, stock), 0).astype(np.int64)


def _best_offers(picture: Picture, haggle: bool) -> tuple[Ints, Flags, Floats, Ints]:
    """Return each product's best offer, whether to fly it, its cost with freight, and its days to arrive."""
    almanac, suppliers = picture.almanac, picture.suppliers
    offers = np.flatnonzero(suppliers.usable)
    products, origins, risk = suppliers.product[offers], suppliers.origin[offers], suppliers.risk[offers]
    spend = picture.spend.sum(0).clip(1)
    markets = spend / spend.sum(1, keepdims=True)
    fair = (picture.forecast.fair * markets).sum(1)[products]
    duty = (picture.duty_ahead.clip(0, _DUTY_THAT_ENDS_SALES)[almanac.category] * markets[:, None]).sum(2)
    rebate = (markets @ almanac.rebate.T)[products, origins]
    daily_units = _USUAL_SHARE * spend.sum(1)[products] / min(HORIZON, picture.days_left) / fair
    days_on_the_shelf = suppliers.moq[offers] / daily_units / 2

    cost = suppliers.cost[offers] * (1 - _HAGGLING_SAVES if haggle else 1)
    modes = almanac.inbound["sea"], almanac.inbound["air"]
    landed = np.array([cost + almanac.weight[products] * mode.per_kg for mode in modes])
    lead = np.array([suppliers.lead_days[offers] + mode.days for mode in modes])
    if haggle:
        lead += almanac.rules["days_lost_by_haggling"]
    if not picture.day:
        lead[:] = 0
    day_value = max(picture.hurdle * picture.params.day_value, 1 / picture.days_left)
    dearness = landed * (1 + _COST_AT_RISK * risk + day_value * (lead + days_on_the_shelf))
    closed = [story["origin"] for story in picture.calendar.stories if story["kind"] == "port_disruption"]
    if picture.day:
        dearness[0, np.isin(origins, [almanac.origin_index[name] for name in closed])] = np.inf
    flown = dearness.argmin(0)
    quality = suppliers.quality[offers] - _QUALITY_AT_RISK * risk
    dearness = dearness.min(0) - rebate * cost
    dearness += fair * (duty[products, origins] - picture.params.quality_value * quality)

    ranked = np.argsort(dearness, kind="stable")
    best = ranked[np.unique(products[ranked], return_index=True)[1]]
    return offers[best], flown[best] == 1, landed[flown[best], best], lead[flown[best], best]
