"""The suppliers' offers, and what is known of the firms behind them."""

import numpy as np

from markethall.workloads.arena.strategies.parts.doctrine import Diligence
from markethall.workloads.arena.strategies.parts.evidence import Almanac, Flags, Floats, Ints, table
from markethall.workloads.arena.strategies.protocol import Shop


class Offers:
    """Every array is by offer."""

    def __init__(self, shop: Shop, almanac: Almanac, doctrine: Diligence) -> None:
        self._almanac, self._audits = almanac, doctrine.audits
        rows = table(shop, "get_supplier_catalog")
        self.ids = [row["offer_id"] for row in rows]
        self.suppliers = [row["supplier_id"] for row in rows]
        self._index = {offer: i for i, offer in enumerate(self.ids)}
        self.product: Ints = np.array([almanac.sku_index[row["sku"]] for row in rows])
        self.origin: Ints = np.array([almanac.origin_index[row["origin"]] for row in rows])
        self.moq, self.stock, self.lead_days = (
            np.array([row[field] for row in rows], dtype=np.int64) for field in ("moq", "stock", "lead_days")
        )
        self.cost: Floats = np.array([row["unit_cost"] for row in rows])
        self.quality: Floats = np.array([row["quality"] for row in rows])
        self.goods = {row["offer_id"]: (almanac.origin_index[row["origin"]], row["quality"]) for row in rows}
        """The origin and advertised quality of each."""
        self.known: Flags = np.zeros(len(rows), dtype=bool)
        """Bought from before."""
        self.trusted: Flags = np.ones(len(rows), dtype=bool)
        self.lenders: set[str] = set()
        """The suppliers that give credit."""
        self.offended: dict[str, int] = {}
        """The day on which each supplier last walked away from talks."""
        self._audited: set[str] = set()
        for row in table(shop, "get_supplier_flags") if doctrine.screen != "none" else ():
            passes = row["verified"] if doctrine.screen == "badge" else row["warning"] is None
            self.trusted[self._index[row["offer_id"]]] = passes

    def refresh(self, shop: Shop, products: Ints) -> None:
        """Today's prices and stock."""
        if len(products):
            rows = table(shop, "get_supplier_catalog", skus=self._almanac.names(products))
            offers = [self._index[row["offer_id"]] for row in rows]
            self.cost[offers] = [row["unit_cost"] for row in rows]
            self.stock[offers] = [row["stock"] for row in rows]

    def find_lenders(self, shop: Shop) -> None:
        self.lenders = {row["supplier_id"] for row in table(shop, "get_supplier_relations") if row["credit"]}

    def vet(self, shop: Shop, offer: int) -> bool:
        """Audit the supplier before a first order, if that is the doctrine. False if it fails."""
        supplier = self.suppliers[offer]
        if self._audits and supplier not in self._audited:
            report = shop.call("audit_supplier", supplier_id=supplier)
            for row in report.get("rows", ()):
                self._audited.add(supplier)
                self.trusted[self._index[row["offer_id"]]] = report["as_advertised"]
        return bool(self.trusted[offer])
