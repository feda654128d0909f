"""The suppliers' offers, and how far each can be believed."""

import numpy as np

from markethall.workloads.arena.strategies.parts.evidence import (
    Almanac,
    Flags,
    Floats,
    Ints,
    ResultRow,
    table,
)
from markethall.workloads.arena.strategies.planner.desk import Desk

_RISK = {(False, True): 0.2, (False, False): 0.3, (True, True): 0.65, (True, False): 0.75}
"""The chance that a supplier is unreliable, by whether it has a warning and whether it has the badge."""
_READ_EVERY_DAYS = 2
_POOR_SHARE = 0.35
"""This share of the offers, those of the lowest quality, is not worth following."""


class Suppliers:
    """Every array is by offer."""

    def __init__(self, desk: Desk, almanac: Almanac, day: int) -> None:
        rows = table(desk, "get_supplier_catalog")
        self.ids = [row["offer_id"] for row in rows]
        self.index = {offer: i for i, offer in enumerate(self.ids)}
        self.firm = np.array([row["supplier_id"] for row in rows])
        self.product = almanac.products(rows)
        self.origin: Ints = np.array([almanac.origin_index[row["origin"]] for row in rows])
        self.moq: Ints = np.array([row["moq"] for row in rows])
        self.lead_days: Ints = np.array([row["lead_days"] for row in rows])
        self.quality: Floats = np.array([row["quality"] for row in rows])
        self.risk: Floats = np.array([_RISK[row["warning"] is not None, row["verified"]] for row in rows])
        """The chance that it is not as advertised: 0 or 1 once an audit or a delivery has shown."""
        self.goods = {row["offer_id"]: (almanac.origin_index[row["origin"]], row["quality"]) for row in rows}
        self.cost: Floats = np.array([row["unit_cost"] for row in rows])
        self.stock: Ints = np.array([row["stock"] for row in rows])
        self._least_quality = float(np.quantile(self.quality, _POOR_SHARE, method="lower"))
        self._read_on = day

    @property
    def usable(self) -> Flags:
        return (self.quality >= self._least_quality) & (self.risk < 1) & (self.stock >= self.moq)

    def refresh(self, desk: Desk, day: int) -> None:
        """Read prices and stock again, if it is time to."""
        if day >= self._read_on + _READ_EVERY_DAYS:
            self._read_on = day
            rows = table(desk, "get_supplier_catalog", min_quality=self._least_quality)
            offers = [self.index[row["offer_id"]] for row in rows]
            self.cost[offers] = [row["unit_cost"] for row in rows]
            self.stock[offers] = [row["stock"] for row in rows]

    def learn(self, lots: list[ResultRow], purchases: list[ResultRow], messages: list[ResultRow]) -> None:
        """A late or short delivery shows a supplier to be unreliable, and any other shows it to be sound."""
        offer_of = {row["purchase_id"]: self.index[row["offer_id"]] for row in lots + purchases}
        for message in messages:
            if message["kind"] in ("late", "shortfall") and message["purchase_id"] in offer_of:
                self.risk[self.firm == self.firm[offer_of[message["purchase_id"]]]] = 1
        delivered = [self.index[row["offer_id"]] for row in lots]
        self.risk[delivered] = np.floor(self.risk[delivered])

    def audit(self, desk: Desk, offers: list[int]) -> None:
        firms = dict.fromkeys(self.firm[offers].tolist())
        for row in desk.batch("audit_supplier", [{"supplier_id": firm} for firm in firms]):
            self.risk[self.index[row["offer_id"]]] = 0 if row["as_advertised"] else 1
