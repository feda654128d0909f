"""What the tools say, parsed into arrays by product and country. Money is in dollars."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markethall.workloads.arena.strategies.protocol import Shop

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
ResultRow = dict[str, Any]

NEVER = 10_000
"""The day from which a permit that nobody has applied for is valid."""
_WHOLE_LIST = 1_000_000


def table(shop: Shop, tool: str, **arguments: Any) -> list[ResultRow]:
    """Every row of a paged list."""
    found: list[ResultRow] = shop.call(tool, limit=_WHOLE_LIST, **arguments)["rows"]
    return found


def index(names: Iterable[str]) -> dict[str, int]:
    return {name: i for i, name in enumerate(dict.fromkeys(names))}


class FreightQuote(NamedTuple):
    """The rate in dollars and the speed of one mode of freight."""

    mode: str
    per_kg: float
    days: int


class Almanac:
    """What never changes in an episode."""

    def __init__(self, shop: Shop) -> None:
        products, countries = table(shop, "get_products"), shop.call("get_countries")["rows"]
        self.rules = shop.call("get_rules")
        self.rules_version: int = self.rules.get("rules_version", 1)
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
        self.price_level: Floats = np.array([row.get("price_level", 1.0) for row in countries])
        self.inbound, self.outbound = (self._freight(leg) for leg in ("inbound", "outbound"))
        self.shape = len(products), len(countries)
        self.permit_fee: Floats = np.zeros(self.shape)
        self.permit_days: Ints = np.zeros(self.shape, dtype=np.int64)
        self.permits = table(shop, "get_certifications")
        for row in self.permits:
            self.permit_fee[self.cell(row)], self.permit_days[self.cell(row)] = row["fee"], row["days"]
        self.rebate: Floats = np.zeros((len(self.origin_index), len(countries)))
        """On the goods' cost, by origin and country."""
        self.rebate[self.origin_index["CN"]] = self.rules["rebate_on_cost_of_cn_goods_exported"]
        self.rebate[:, self.country_index["CN"]] = 0
        self._markets: dict[tuple[str, ...], Floats] = {}

    def _freight(self, leg: str) -> dict[str, FreightQuote]:
        rows = [row for row in self.rules["freight"] if row["leg"] == leg]
        return {row["mode"]: FreightQuote(row["mode"], row["per_kg"], row["days"]) for row in rows}

    def cell(self, row: ResultRow) -> tuple[int, int]:
        return self.sku_index[row["sku"]], self.country_index[row["country"]]

    def products(self, rows: list[ResultRow]) -> Ints:
        return np.array([self.sku_index[row["sku"]] for row in rows], dtype=np.int64)

    def totals(self, rows: list[ResultRow], field: str) -> Floats:
        """The sum of a field, by product."""
        return np.bincount(self.products(rows), [row[field] for row in rows], len(self.skus)).astype(float)

    def markets(self, kinds: list[str], countries: list[str]) -> Floats:
        """By category and country: 1 where both are named, and 0 elsewhere."""
        key = (*kinds, *countries)
        if key not in self._markets:
            rows = [float(kind in kinds) for kind in self.category_index]
            self._markets[key] = np.outer(rows, [country in countries for country in self.countries])
        return self._markets[key]

    def names(self, products: Ints) -> list[str]:
        return [self.skus[product] for product in products.tolist()]


class Stock:
    """The shop's goods, by product. What is bought in setup counts as on hand, as it will be on day 1."""

    def __init__(self, shop: Shop, almanac: Almanac, day: int, offers: dict[str, tuple[int, float]]) -> None:
        """`offers` gives the origin and expected quality of goods that have not yet been inspected."""
        count = len(almanac.skus)
        lots, coming = table(shop, "get_lots"), table(shop, "get_purchases")
        in_store, in_transit = {row["sku"] for row in lots}, coming if day else []
        next_to_sell = lots + [row for row in coming if row["sku"] not in in_store]
        products = almanac.products(next_to_sell)
        units = np.array([row.get("units") or row["quantity"] for row in next_to_sell], dtype=float)
        origins = np.zeros((count, len(almanac.origin_index)))
        origin = np.array([offers[row["offer_id"]][0] for row in next_to_sell], dtype=np.int64)
        np.add.at(origins, (products, origin), units)
        cost = np.bincount(products, units * [row["unit_cost"] for row in next_to_sell], count)
        grades = [row.get("quality", offers[row["offer_id"]][1]) for row in next_to_sell]
        quality = np.bincount(products, units * grades, count)
        total = origins.sum(1)
        self.on_hand: Floats = almanac.totals(lots, "units") if day else total
        self.incoming = almanac.totals(in_transit, "quantity")
        self.lots, self.in_transit = lots, in_transit
        self.contracts: list[ResultRow] = shop.call("get_contracts")["rows"]
        self.reserved = almanac.totals(self.contracts, "quantity")
        self.next_arrival: Ints = np.full(count, NEVER)
        arrivals = np.array([row["eta"] for row in in_transit], dtype=np.int64)
        np.minimum.at(self.next_arrival, almanac.products(in_transit), arrivals)
        self.held: Ints = np.flatnonzero(total)
        """The products on hand or on their way. Cost, quality and origins describe what will sell next."""
        divisor = np.maximum(total, 1)
        self.cost: Floats = cost / divisor
        self.quality: Floats = quality / divisor
        self.origins: Floats = origins / divisor[:, None]

    @property
    def free(self) -> Floats:
        return np.maximum(0, self.on_hand - self.reserved)


class SeenRivals:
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
        sellers, lowest, median, quality = (
            np.array([row[field] or 0 for row in rows], dtype=float).reshape(len(products), -1)
            for field in ("sellers", "lowest", "median", "quality")
        )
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
