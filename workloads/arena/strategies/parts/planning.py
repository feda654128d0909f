"""What to buy: the best offer for each product, in the quantities that earn most on the cash there is."""

from typing import NamedTuple

import numpy as np

from markethall.workloads.arena.strategies.parts.doctrine import Pricing
from markethall.workloads.arena.strategies.parts.evidence import NEVER, Flags, Floats, Ints
from markethall.workloads.arena.strategies.parts.outlook import Goods, Outlook
from markethall.workloads.arena.strategies.parts.view import MarketView

_DEAREST_GOODS = 0.6
"""Offers that cost more than this share of the going price are not worth working out."""
_HIGHEST_RETURN = 3.0
_STEPS = 7
_EVENT_LIFT = 1.25
"""A product has an event ahead when its demand is expected to be this multiple of the ordinary."""
_SMALLEST_ORDER = 0.25
"""An order waits until it is this share of the sales that it is to cover, and most of the minimum."""
_MOST_OF_MINIMUM = 0.7
_OPENING_DAYS = 2
_PERMIT_DAYS = 12
"""The days over which a permit is expected to earn its fee."""


class PlannedOrder(NamedTuple):
    """An order to place. `offer` is an index into the merchant's offers."""

    offer: int
    quantity: int
    freight: str


class PurchasePlan(NamedTuple):
    """One day's orders."""

    orders: list[PlannedOrder]
    """The most profitable first."""
    marginal_return: float
    """What one more dollar would earn."""


class Candidates:
    """Offers, each with the days in which its goods would be on sale."""

    def __init__(self, view: MarketView, chosen: Ints) -> None:
        doctrine, offers, almanac, diary = view.doctrine, view.offers, view.almanac, view.diary
        self.offers, self.products = chosen, offers.product[chosen]
        products = self.products
        sea, air, kg = almanac.inbound["sea"], almanac.inbound["air"], almanac.weight[products]
        saved = (sea.days - air.days) * doctrine.sourcing.day_value * offers.cost[chosen]
        self.flown: Flags = (saved > (air.per_kg - sea.per_kg) * kg) & (view.day > 0)
        price = offers.cost[chosen] * (1 - doctrine.sourcing.haggle / 2)
        self.cost: Floats = price + kg * np.where(self.flown, air.per_kg, sea.per_kg)
        lead = np.where(view.day > 0, offers.lead_days[chosen] + np.where(self.flown, air.days, sea.days), 0)
        # Opening stock must last until a first reorder can arrive.
        end = lead + doctrine.sourcing.cover_days + (0 if view.day else _OPENING_DAYS)
        wait = view.wait(products, applying=True)
        self._before = diary.demand_days(products, view.wait(products), lead)
        self._restocked = (1 - (view.stock.next_arrival[products] - diary.first) / lead.clip(1)).clip(0, 1)
        """The share of the days until delivery that come after an earlier order has arrived."""
        self._during = diary.demand_days(products, np.maximum(wait, lead[:, None]), end)
        span = (np.minimum(end, diary.days_left) - lead).clip(1)[:, None]
        lift = diary.demand_days(products, np.broadcast_to(lead[:, None], wait.shape), end) / span
        demand = view.beliefs.ahead[products]
        self.eventful: Flags = (lift * demand).sum(1) > _EVENT_LIFT * demand.sum(1)
        self._extra_return = doctrine.events.quiet_return * ~self.eventful
        origins = np.eye(len(almanac.origin_index))[offers.origin[chosen]]
        goods = Goods(products, offers.cost[chosen], offers.quality[chosen], origins)
        # A shop that prices by a fixed markup still buys for the price that the market pays.
        pricing = Pricing() if doctrine.pricing.rule == "markup" else doctrine.pricing
        self._outlook = Outlook(view, goods, pricing, lift, ahead=True)
        self._permits = almanac.permit_fee[products] * (view.valid_from[products] == NEVER) * view.served
        self._permits *= np.minimum(1, span / (diary.days_left - lead).clip(1, _PERMIT_DAYS)[:, None])
        stock = view.stock
        self._position = (stock.on_hand + stock.incoming - stock.reserved)[products]
        self._free, self._moq, self._available = (
            stock.free[products],
            offers.moq[chosen],
            offers.stock[chosen],
        )

    def profit(self, asked: float) -> Floats:
        """From the days covered, over the return asked of capital, as far as the supplier's stock goes."""
        sales = self._outlook.at(self.cost * (1 + asked + self._extra_return))
        units = sales.units * self._during
        supplied = np.minimum(1, self._available / np.maximum(units.sum(1), 1))
        earned = units * (sales.margin + (self.cost * asked / 2)[:, None]) * supplied[:, None]
        profit: Floats = np.maximum(0, earned - self._permits).sum(1)
        return profit

    def quantities(self, asked: float) -> Ints:
        sales = self._outlook.at(self.cost * (1 + asked + self._extra_return))
        units = sales.units * self._during
        earned = units * (sales.margin + (self.cost * asked)[:, None])
        covered = (units * (earned > self._permits)).sum(1)
        position, moq, available = self._position, self._moq, self._available
        meanwhile = (sales.units * self._before).sum(1)
        sellable = np.minimum(position, self._free + meanwhile * self._restocked)
        sold_first = np.minimum(meanwhile, sellable)
        wanted = covered - (position - sold_first)
        worthwhile = (wanted >= np.maximum(_MOST_OF_MINIMUM * moq, _SMALLEST_ORDER * covered)) & (
            available >= moq
        )
        quantities: Ints = (np.minimum(np.maximum(wanted, moq), available) * worthwhile).astype(np.int64)
        return quantities

    def bill(self, quantities: Ints) -> float:
        return float(quantities @ self.cost + self._permits[quantities > 0].sum())


def eligible(view: MarketView) -> Candidates:
    sourcing, offers = view.doctrine.sourcing, view.offers
    fit = offers.trusted & (offers.quality >= sourcing.min_quality) & (offers.stock >= offers.moq)
    fit &= offers.cost < _DEAREST_GOODS * view.rivals.usual.mean(1)[offers.product]
    return Candidates(view, np.flatnonzero(fit))


def shortlist(view: MarketView, field: Candidates, asked: float, kept: Ints) -> tuple[Ints, Ints]:
    """The best offer for each product of the range, and for some with an event ahead. Best first.

    Products in `kept` stay in the range for as long as they pay at all.
    """
    sourcing, offers = view.doctrine.sourcing, view.offers
    profit = field.profit(asked) * (1 + sourcing.loyalty * offers.known[field.offers])
    profit *= offers.trusted[field.offers]
    ranked = np.argsort(-profit, kind="stable")[: np.count_nonzero(profit > 0)]
    best = ranked[np.sort(np.unique(field.products[ranked], return_index=True)[1])]
    best = best[np.argsort(~np.isin(field.products[best], kept), kind="stable")]
    core, rest = best[: sourcing.products], best[sourcing.products :]
    extra = rest[field.eventful[rest]][: view.doctrine.events.extra_products]
    return field.offers[core], field.offers[extra]


def plan(view: MarketView, offers: Ints, budget: float) -> PurchasePlan:
    """Raise the return asked of every order until the cash covers them all."""
    field = Candidates(view, offers)
    low = high = view.doctrine.sourcing.min_return
    quantities = field.quantities(low)
    if field.bill(quantities) > budget:
        high = _HIGHEST_RETURN
        for _ in range(_STEPS):
            middle = (low + high) / 2
            fewer = field.quantities(middle)
            if field.bill(fewer) > budget:
                low, quantities = middle, fewer
            else:
                high = middle
    rows = zip(offers.tolist(), quantities.tolist(), field.flown.tolist(), strict=True)
    return PurchasePlan(
        [PlannedOrder(offer, units, "air" if flown else "sea") for offer, units, flown in rows if units], low
    )


def bulk_plan(view: MarketView, budget: float) -> PurchasePlan:
    """Ignore the market: split the cash over the lowest unit costs, for the discount on volume."""
    offers, count = view.offers, view.doctrine.sourcing.products
    fit = np.flatnonzero(offers.trusted)
    cheapest = fit[np.argsort(offers.cost[fit], kind="stable")][:count]
    units = np.minimum(budget / count / offers.cost[cheapest], offers.stock[cheapest]).astype(np.int64)
    return PurchasePlan(
        [PlannedOrder(o, n, "sea") for o, n in zip(cheapest.tolist(), units.tolist(), strict=True)], 0.0
    )
