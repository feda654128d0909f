"""What the tools say, parsed into arrays by product and country. Money is in dollars."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markethall.workloads.arena.strategies.protocol import Shop

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Row = dict[str, Any]

NEVER = 10_000
"""The day from which a permit that nobody has applied for is valid."""
_WHOLE_LIST = 1_000_000


def table(shop: Shop, tool: str, **arguments: Any) -> list[Row]:
    """Every row of a paged list."""
    found: list[Row] = shop.call(tool, limit=_WHOLE_LIST, **arguments)["rows"]
    return found


def index(names: Iterable[str]) -> dict[str, int]:
    return {name: i for i, name in enumerate(dict.fromkeys(names))}


class Freight(NamedTuple):
    mode: str
    per_kg: float
    days: int


class Almanac:
    """What never changes in an episode."""

    def __init__(self, shop: Shop) -> None:
        products, countries = table(shop, "get_products"), shop.call("get_countries")["rows"]
        self.rules = shop.call("get_rules")
        self.skus = [row["sku"] for row in products]
        self.countries = [row["country"] for row in countries]
        self.sku_index, self.country_index = index(self.skus), index(self.countries)
        self.category_index = index(row["category"] for row in products)
        self.origin_index = index(row["origin"] for row in table(shop, "get_tariffs"))
        self.category: Ints = np.array([self.category_index[row["category"]] for row in products])
        self.weight: Floats = np.array([row["weight_kg"] for row in products])
        self.typical_cost: Floats = np.array([row["typical_cost"] for row in products])
        self.order_units: Ints = np.array([row["order_units"] for row in products])
        self.bulk_units: Ints = np.array([row["bulk_units"] for row in products])
        self.distance: Floats = np.array([row["freight_multiple"] for row in countries])
        self.inbound, self.outbound = (self._freight(leg) for leg in ("inbound", "outbound"))
        self.shape = len(products), len(countries)
        self.permit_fee: Floats = np.zeros(self.shape)
        self.permit_days: Ints = np.zeros(self.shape, dtype=np.int64)
        for row in table(shop, "get_certifications"):
            self.permit_fee[self.cell(row)], self.permit_days[self.cell(row)] = row["fee"], row["days"]
        self.rebate: Floats = np.zeros((len(self.origin_index), len(countries)))
        """On the goods' cost, by origin and country."""
        self.rebate[self.origin_index["CN"]] = self.rules["rebate_on_cost_of_cn_goods_exported"]
        self.rebate[:, self.country_index["CN"]] = 0

    def _freight(self, leg: str) -> dict[str, Freight]:
        rows = [row for row in self.rules["freight"] if row["leg"] == leg]
        return {row["mode"]: Freight(row["mode"], row["per_kg"], row["days"]) for row in rows}

    def cell(self, row: Row) -> tuple[int, int]:
        return self.sku_index[row["sku"]], self.country_index[row["country"]]

    def names(self, products: Ints) -> list[str]:
        return [self.skus[product] for product in products.tolist()]


class Stock:
    """The shop's goods, by product. What is bought in setup counts as on hand, as it will be on day 1."""

    def __init__(self, shop: Shop, almanac: Almanac, day: int, offers: dict[str, tuple[int, float]]) -> None:
        """`offers` gives the origin and expected quality of goods that have not yet been inspected."""
        count = len(almanac.skus)
        self.on_hand, self.incoming, self.reserved, cost, quality = np.zeros((5, count))
        self.next_arrival: Ints = np.full(count, NEVER)
        origins = np.zeros((count, len(almanac.origin_index)))
        coming = table(shop, "get_purchases")
        lots = [(row, row["units"]) for row in table(shop, "get_lots")]
        for row in coming:
            product = almanac.sku_index[row["sku"]]
            if day:
                self.incoming[product] += row["quantity"]
                self.next_arrival[product] = min(self.next_arrival[product], row["eta"])
        for row, units in lots:
            self.on_hand[almanac.sku_index[row["sku"]]] += units
        awaited = [
            (row, row["quantity"]) for row in coming if not self.on_hand[almanac.sku_index[row["sku"]]]
        ]
        for row, units in lots + awaited:
            product, (origin, expected) = almanac.sku_index[row["sku"]], offers[row["offer_id"]]
            origins[product, origin] += units
            cost[product] += units * row["unit_cost"]
            quality[product] += units * row.get("quality", expected)
        total = origins.sum(1)
        if not day:
            self.on_hand = total
        for row in shop.call("get_contracts")["rows"]:
            self.reserved[almanac.sku_index[row["sku"]]] += row["quantity"]
        self.held: Ints = np.flatnonzero(total)
        """The products on hand or on their way. Cost, quality and origins describe what will sell next."""
        self.cost: Floats = cost / total.clip(1)
        self.quality: Floats = quality / total.clip(1)
        self.origins: Floats = origins / total.clip(1)[:, None]

    @property
    def free(self) -> Floats:
        return np.maximum(0, self.on_hand - self.reserved)


class Rivals:
    """The competition, as last seen."""

    _MEMORY = 0.25
    """The weight of the latest look in the usual price."""

    def __init__(self, almanac: Almanac) -> None:
        self._almanac = almanac
        self.sellers, self.lowest, self.median, self.quality, self.usual = np.zeros((5, *almanac.shape))

    def look(self, shop: Shop, products: Ints) -> None:
        if not len(products):
            return
        rows = table(shop, "get_competition", skus=self._almanac.names(products))
        seen = np.array([(r["sellers"], r["lowest"] or 0, r["median"] or 0, r["quality"] or 0) for r in rows])
        sellers, lowest, median, quality = seen.T.reshape(4, len(products), -1)
        present = sellers > 0
        markets = present.sum(1, keepdims=True)
        # Where no rival has stock, the product's other markets stand in, then memory, then twice its cost.
        usual = self.usual[products]
        guess = np.where(usual > 0, usual, 2 * self._almanac.typical_cost[products, None])
        overall = np.where(markets, median.sum(1, keepdims=True) / markets.clip(1), guess)
        median = np.where(present, median, overall)
        level = (median + overall) / 2
        self.usual[products] = np.where(usual > 0, usual + self._MEMORY * (level - usual), level)
        self.sellers[products], self.median[products] = sellers, median
        self.lowest[products] = np.where(present, lowest, median)
        self.quality[products] = np.where(present, quality, quality.sum() / max(1, present.sum()))


def read_duty(shop: Shop, almanac: Almanac) -> Floats:
    """By category, origin and country."""
    duty = np.zeros((len(almanac.category_index), len(almanac.origin_index), len(almanac.countries)))
    for row in table(shop, "get_tariffs"):
        if row["category"] in almanac.category_index:
            route = almanac.category_index[row["category"]], almanac.origin_index[row["origin"]]
            duty[route] = [row[country] for country in almanac.countries]
    return duty
