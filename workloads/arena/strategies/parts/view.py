"""All that a merchant knows, brought up to date each morning."""

import math
from dataclasses import replace

import numpy as np

from markethall.workloads.arena.strategies.parts.beliefs import Beliefs
from markethall.workloads.arena.strategies.parts.doctrine import Doctrine
from markethall.workloads.arena.strategies.parts.events import Calendar
from markethall.workloads.arena.strategies.parts.evidence import (
    NEVER,
    Almanac,
    Flags,
    Floats,
    Ints,
    ResultRow,
    SeenRivals,
    Stock,
    read_duty,
    table,
)
from markethall.workloads.arena.strategies.parts.suppliers import Offers
from markethall.workloads.arena.strategies.protocol import Role, Shop

_TO_ORDER_RETURN = 0.25
_BOLDEST_HAGGLE = 0.09
_LOOK_EVERY_DAYS = 2
_SCAN_EVERY_DAYS = 6
"""Between scans of the whole market, only the products in stock are looked at."""


class MarketView:
    """A merchant's picture of its shop and of the market."""

    def __init__(self, shop: Shop, doctrine: Doctrine, role: Role) -> None:
        self.almanac = almanac = Almanac(shop)
        doctrine = _within(role, doctrine)
        if almanac.rules_version > 1:
            doctrine = _for_rules_2(doctrine)
        self.doctrine, self.role = doctrine, role
        self.offers = Offers(shop, almanac, doctrine.supplier_discipline)
        self.rivals = SeenRivals(almanac)
        self.beliefs = Beliefs(almanac, doctrine.demand_inference)
        self.served: Flags = np.array([doctrine.tariffs.only in (None, name) for name in almanac.countries])
        """The countries that the shop sells in."""
        self.valid_from: Ints = np.where(almanac.permit_fee > 0, NEVER, 0)
        """The first day on which each product may be sold in each country."""
        self.read_permits(shop, np.arange(len(almanac.skus)))
        self._scanned_on = -_SCAN_EVERY_DAYS
        self._surcharges: list[ResultRow] | None = None

    def open_day(self, shop: Shop) -> None:
        self.state = shop.call("get_state")
        self.day: int = self.state["day"]
        self.diary = Calendar(shop, self.almanac, self.doctrine.events, self.day, self.state["days"])
        self.count_stock(shop)
        self.beliefs.read(shop, self.day)
        watched = np.flatnonzero(self.stock.on_hand if self.day % _LOOK_EVERY_DAYS == 0 else [])
        if self.day >= self._scanned_on + _SCAN_EVERY_DAYS and (self._scanned_on < 0 or self.can_restock):
            self._scanned_on, watched = self.day, np.arange(len(self.almanac.skus))
            self.offers.refresh(shop, watched)
        self.rivals.look(shop, watched)
        if "compliance" not in self.role:
            self.read_permits(shop, self.stock.held)
        counted = self.doctrine.tariffs.counts_duty
        schedule = shop.call("get_tariff_schedule")
        if schedule["in_force"] != self._surcharges:
            self._surcharges = schedule["in_force"]
            self.duty: Floats = np.where(counted, read_duty(shop, self.almanac), 0)
            """By category, origin and country. It moves only with the surcharges."""
        self.duty_ahead: Floats = self.duty + np.where(counted, self.diary.coming_duty(schedule), 0)

    @property
    def can_restock(self) -> bool:
        """Whether anything ordered today could arrive before the end."""
        soonest = self.offers.lead_days.min() + min(mode.days for mode in self.almanac.inbound.values())
        return not self.day or bool(soonest < self.diary.days_left)

    def count_stock(self, shop: Shop) -> None:
        self.stock = Stock(shop, self.almanac, self.day, self.offers.goods)

    def read_permits(self, shop: Shop, products: Ints) -> None:
        for row in (
            table(shop, "get_certifications", skus=self.almanac.names(products)) if len(products) else ()
        ):
            if row["valid_from"] is not None:
                self.valid_from[self.almanac.cell(row)] = row["valid_from"]

    def wait(self, products: Ints, *, applying: bool = False) -> Ints:
        """Days until each may be sold in each country. `applying` supposes that permits are sought today."""
        valid_from = self.valid_from[products]
        if applying:
            valid_from = np.minimum(valid_from, self.day + self.almanac.permit_days[products])
        return np.where(self.served, np.maximum(0, valid_from - self.diary.first), NEVER)


def _for_rules_2(doctrine: Doctrine) -> Doctrine:
    """Adapt a doctrine: contracts are worth buying goods in for, and suppliers walk away sooner."""
    service, sourcing = doctrine.service, doctrine.sourcing
    if service.to_order_return is None and sourcing.rule == "evidence":
        service = replace(service, to_order_return=_TO_ORDER_RETURN)
    sourcing = replace(sourcing, haggle=min(sourcing.haggle, _BOLDEST_HAGGLE))
    return replace(doctrine, service=service, sourcing=sourcing)


def _within(role: Role, doctrine: Doctrine) -> Doctrine:
    """Anyone may read, but paid evidence is for whoever decides its mechanism."""
    if "events" not in role and doctrine.events.news == "checked":
        doctrine = replace(doctrine, events=replace(doctrine.events, news="confirmed"))
    if "demand_inference" not in role:
        doctrine = replace(doctrine, demand_inference=replace(doctrine.demand_inference, surveys=0))
    if "supplier_discipline" not in role:
        doctrine = replace(doctrine, supplier_discipline=replace(doctrine.supplier_discipline, audits=False))
    if "finance" not in role:
        doctrine = replace(doctrine, finance=replace(doctrine.finance, borrow_above=math.inf))
    return doctrine
