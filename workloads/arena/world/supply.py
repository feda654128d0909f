"""What suppliers have and what they ask: costs drift with calendar, currency, capacity and shocks."""

import copy
import math

import numpy as np

from markethall.workloads.arena.world import rules
from markethall.workloads.arena.world.atlas import MONTHS, atlas, month_of
from markethall.workloads.arena.world.catalogue import Catalogue, Offer
from markethall.workloads.arena.world.luck import Luck
from markethall.workloads.arena.world.news import News


class Supply:
    """The suppliers' stock and prices today."""

    def __init__(self, catalogue: Catalogue, news: News, luck: Luck) -> None:
        self._catalogue, self._news, self._luck = catalogue, news, luck
        self._taken: dict[str, int] = {}
        self._currency = np.zeros(len(atlas().origins))
        self.origin_costs: list[list[float]] = []
        """An index by day, from setup on, and origin."""
        self.category_costs: list[float] = []
        self.open_day(0)

    def open_day(self, day: int) -> None:
        origins = atlas().origins
        if day > 1:
            daily_sd = np.array([origin.fx_sd for origin in origins]) * math.sqrt(MONTHS / rules.YEAR_DAYS)
            self._currency = rules.FX_MEMORY * self._currency + self._luck.stream("fx", day).normal(
                0, daily_sd
            )
        season = [origin.cost_season[month_of(day)] for origin in origins]
        self.origin_costs.append((np.exp(self._currency) * season).tolist())
        self.category_costs = [1.0] * len(atlas().categories)
        for story in self._news.in_force("cost_shock", day):
            if story.category is not None:
                self.category_costs[story.category] *= story.size
        refilled = {
            offer: taken - math.ceil(self._catalogue.offers[offer].capacity * rules.RESTOCK_RATE)
            for offer, taken in self._taken.items()
        }
        self._taken = {offer: taken for offer, taken in refilled.items() if taken > 0}

    def copy(self) -> "Supply":
        """Return today's supply with a count of its own, so that what is taken from it stays here."""
        own = copy.copy(self)
        own._taken = dict(self._taken)
        return own

    def stock(self, offer: Offer) -> int:
        return offer.capacity - self._taken.get(offer.id, 0)

    def take(self, offer: Offer, quantity: int) -> None:
        """A negative quantity puts stock back."""
        self._taken[offer.id] = max(0, self._taken.get(offer.id, 0) + quantity)

    def unit_cost(self, offer: Offer, quantity: int, trust: float) -> int:
        cost = offer.base_cost * self.origin_costs[-1][offer.supplier.origin]
        cost *= self.category_costs[self._catalogue.products[offer.product].category]
        if offer.id in self._taken:
            cost *= 1 + rules.CAPACITY_PREMIUM * self._taken[offer.id] / offer.capacity
        if trust:
            cost *= 1 - rules.TRUST_DISCOUNT * trust
        if quantity > offer.moq:
            cost *= min(
                [share for multiple, share in rules.VOLUME_BREAKS if quantity >= multiple * offer.moq],
                default=1,
            )
        return round(cost) or 1
