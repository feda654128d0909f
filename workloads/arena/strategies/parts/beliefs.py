"""Beliefs about demand: searches and market sizes give the prior, and the shop's own sales update it."""

import numpy as np

from markethall.workloads.arena.strategies.parts.doctrine import Inference
from markethall.workloads.arena.strategies.parts.evidence import Almanac, Flags, Floats, Ints, table
from markethall.workloads.arena.strategies.protocol import Shop

_SEARCH_DAYS = 7
_RECENT_DAYS = 3
"""Searches run a few days ahead of demand. A median of three days drops a one-day spike."""
_SEARCH_EVERY_DAYS = 2
_SIZE_EVERY_DAYS = 6
_SHOP_PRIOR = 15_000.0
_COUNTRY_PRIOR = 8_000.0
"""Each prior weighs as much as this many dollars of sales."""
_FADING = 0.85
"""What is left of a day's evidence on the next."""
_SURVEY_TRUST = 0.8


class Beliefs:
    """A merchant's estimate of demand, by product and country."""

    def __init__(self, almanac: Almanac, doctrine: Inference) -> None:
        self._almanac, self._doctrine = almanac, doctrine
        self._sizes: list[Floats] = []
        self._sized_on = self._read_on = -_SIZE_EVERY_DAYS
        self._sold, self._expected = np.zeros((2, *almanac.shape))
        self._forecast: tuple[int, Floats, Floats] | None = None
        self.now, self.ahead = np.zeros((2, *almanac.shape))
        """Dollars that buyers bring on an ordinary day, by product and country."""
        self.correction: Floats = np.ones(almanac.shape)
        """Sales over what the prior would forecast."""
        self.fair_over_usual: Floats = np.ones(almanac.shape)
        self.surveyed: set[int] = set()

    def read(self, shop: Shop, day: int) -> None:
        if day >= self._read_on + _SEARCH_EVERY_DAYS:
            self._read_on = day
            self._forecast_demand(shop, day)
        self._learn(shop, day)

    def _forecast_demand(self, shop: Shop, day: int) -> None:
        almanac = self._almanac
        if day >= self._sized_on + _SIZE_EVERY_DAYS:
            self._sized_on = day
            rows = {row["category"]: row for row in shop.call("get_market_size")["rows"]}
            sizes = [
                [rows.get(kind, {}).get(c, 0) for c in almanac.countries] for kind in almanac.category_index
            ]
            self._sizes = [*self._sizes[-_SEARCH_DAYS:], np.array(sizes, dtype=float).clip(1)]
        size = np.median(self._sizes, axis=0)
        if self._doctrine.reading == "none":
            self.now = self.ahead = np.full(almanac.shape, size.sum() / self.now.size)
            return
        interest = np.ones((len(almanac.skus), _SEARCH_DAYS))
        for row in table(shop, "get_trends", days=_SEARCH_DAYS):
            interest[almanac.sku_index[row["sku"]]] = row["interest"]
        now, ahead = np.median(interest, axis=1), np.median(interest[:, -_RECENT_DAYS:], axis=1)
        per_search = (size / size.sum(1, keepdims=True))[almanac.category] * size.sum() / max(1, now.sum())
        if self._doctrine.reading == "latest":
            now = ahead = interest[:, -1] ** 2 / interest[:, -2].clip(1)
        self.now, self.ahead = now[:, None] * per_search, ahead[:, None] * per_search

    def expect(self, day: int, revenue: Floats, on_hand: Floats) -> None:
        """Note what today's prices should bring in, to hold against the sales tomorrow."""
        self._forecast = day, revenue / self.correction, on_hand

    def _learn(self, shop: Shop, day: int) -> None:
        """A gamma posterior on each multiplier. A day that sold out counts only if it beat the forecast."""
        if not self._doctrine.learns or self._forecast is None or self._forecast[0] != day - 1:
            return
        _, expected, on_hand = self._forecast
        sold, units = np.zeros(self._almanac.shape), np.zeros(len(on_hand))
        for row in table(shop, "get_orders", since_day=day - 1):
            cell = self._almanac.cell(row)
            if row["channel"] not in ("inquiry", "contract"):
                sold[cell] += row["value"]
                units[cell[0]] += row["quantity"]
        telling: Flags = (units < on_hand) | (sold.sum(1) > (expected * self.correction).sum(1))
        self._sold = _FADING * self._sold + sold * telling[:, None]
        self._expected = _FADING * self._expected + expected * telling[:, None]
        levels = [(None, _SHOP_PRIOR), (0, _COUNTRY_PRIOR), (1, self._doctrine.product_prior)]
        self.correction = np.ones(self._almanac.shape)
        for axis, prior in levels:
            if prior is not None:
                forecast = (self._expected * self.correction).sum(axis, keepdims=True)
                self.correction *= (prior + self._sold.sum(axis, keepdims=True)) / (prior + forecast)

    def survey(self, shop: Shop, products: Ints, usual_price: Floats) -> bool:
        """Survey those not yet surveyed, while the doctrine's allowance lasts. True if any was."""
        before = len(self.surveyed)
        for product in products.tolist():
            if product in self.surveyed or len(self.surveyed) >= self._doctrine.surveys:
                continue
            if rows := shop.call("survey_market", sku=self._almanac.skus[product]).get("rows"):
                self.surveyed.add(product)
                fair = np.array([row["fair_price"] for row in rows])
                self.fair_over_usual[product] = (fair / usual_price[product]) ** _SURVEY_TRUST
        return len(self.surveyed) > before
