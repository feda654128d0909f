"""All that the planner knows, brought up to date each morning."""

import numpy as np

from markethall.workloads.arena.strategies.parts.doctrine import Events
from markethall.workloads.arena.strategies.parts.events import Calendar
from markethall.workloads.arena.strategies.parts.evidence import (
    NEVER,
    Almanac,
    Floats,
    Ints,
    ResultRow,
    SeenRivals,
    Stock,
    read_duty,
    table,
)
from markethall.workloads.arena.strategies.planner.desk import Desk
from markethall.workloads.arena.strategies.planner.forecast import HORIZON, Forecast
from markethall.workloads.arena.strategies.planner.params import PlannerParams
from markethall.workloads.arena.strategies.planner.suppliers import Suppliers
from markethall.workloads.arena.strategies.protocol import Role

_OPENING_HURDLE = 0.07
_OPENING_BOOST = 1.8
_TURN_DAYS = 4
"""Cash that comes in with fewer days left cannot be turned into stock and sold."""
_LOOK_EVERY_DAYS = 3


class Picture:
    """The planner's picture of its shop and of the market. Days are counted from the next day of trade."""

    def __init__(self, desk: Desk, params: PlannerParams, role: Role, day: int) -> None:
        self.params, self.role = params, role
        self.almanac = almanac = Almanac(desk)
        self.suppliers = Suppliers(desk, almanac, day)
        self.rivals = SeenRivals(almanac)
        self.rivals.look(desk, np.arange(len(almanac.skus)))
        self.forecast = Forecast(almanac, self.rivals)
        self.valid_from: Ints = np.where(almanac.permit_fee > 0, NEVER, 0)
        """The first day on which each product may be sold in each country."""
        self.note_permits(almanac.permits)
        self.hurdle = _OPENING_HURDLE
        """The daily return that cash has lately been able to earn."""
        self.boost: Floats = np.full(len(almanac.countries), _OPENING_BOOST)
        """By country: how far ads multiply the shop's pull."""
        self.ad_spend = 0.0
        self._looked_on = day
        self._surcharges: list[ResultRow] | None = None

    def open_day(self, desk: Desk, state: ResultRow) -> None:
        almanac = self.almanac
        self.state = state
        self.day: int = state["day"]
        news = Events(news="checked") if "events" in self.role else Events(news="confirmed")
        self.calendar = Calendar(desk, almanac, news, self.day, state["days"])
        self.days_left = self.calendar.days_left
        self.lift: Floats = self.calendar.lift[:HORIZON, almanac.category]
        self.spend: Floats = self.forecast.spend(desk, self.day) * self.lift
        """What buyers will bring, by day, product and country. It is 0 after the last day."""
        self.spend[self.days_left :] = 0
        if self.day >= self._looked_on + _LOOK_EVERY_DAYS:
            self._looked_on = self.day
            self.rivals.look(desk, np.arange(len(almanac.skus)))
        schedule = desk.call("get_tariff_schedule")
        if schedule["in_force"] != self._surcharges:
            self.duty: Floats = read_duty(desk, almanac)
            """By category, origin and country."""
            self._surcharges = schedule["in_force"]
        self.duty_ahead: Floats = self.duty + self.calendar.coming_duty(schedule)
        self.count_stock(desk)
        if "compliance" not in self.role and len(self.stock.held):
            self.note_permits(table(desk, "get_certifications", skus=almanac.names(self.stock.held)))

    def count_stock(self, desk: Desk) -> None:
        self.stock = stock = Stock(desk, self.almanac, self.day, self.suppliers.goods)
        arrivals = np.zeros((HORIZON + 1, len(self.almanac.skus)))
        arrivals[0] = stock.on_hand - stock.reserved
        days = np.array([row["eta"] - self.calendar.first for row in stock.in_transit], dtype=np.int64)
        units = [row["quantity"] for row in stock.in_transit]
        np.add.at(arrivals, (days.clip(0, HORIZON), self.almanac.products(stock.in_transit)), units)
        self.supply: Floats = arrivals[:HORIZON].cumsum(0).clip(0)
        """By day and product: the units that will have come in by then, less those that contracts take."""

    def note_permits(self, rows: list[ResultRow]) -> None:
        for row in rows:
            if row["valid_from"] is not None:
                self.valid_from[self.almanac.cell(row)] = row["valid_from"]

    def wanted(self, products: Ints) -> Floats:
        """Return the units that buyers will want, by day, row and country, where the shop may sell."""
        allowed = self.valid_from[products] <= self.calendar.first + np.arange(HORIZON)[:, None, None]
        units: Floats = np.where(allowed, self.spend[:, products] / self.forecast.fair[products], 0)
        return units

    def growth(self, days: Floats | Ints | float, hurdle: float | None = None) -> Floats:
        """Return what a dollar today is worth in dollars that come so many days later."""
        rate = self.hurdle * self.params.day_value if hurdle is None else hurdle
        grown: Floats = (1 + rate) ** np.minimum(days, max(0, self.days_left - _TURN_DAYS))
        return grown
