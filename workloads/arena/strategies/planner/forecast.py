"""What buyers will spend, from searches and market sizes, and what they think is a fair price."""

import functools

import numpy as np

from markethall.workloads.arena.strategies.parts.evidence import Almanac, Floats, ResultRow, SeenRivals, table
from markethall.workloads.arena.strategies.protocol import Shop

HORIZON = 12
"""The days ahead that are forecast, counting the next day of trade."""
_SEARCH_DAYS = 12
_NOISE, _LASTING, _PASSING, _WAVE_DAYS = 0.05, 0.15, 0.18, 7.0
"""The variance of log searches that is noise, that lasts, and that passes in a wave of about so many days."""
_SPIKE = 0.6
"""A day whose log searches are this far over the trend is taken for a spike that brings no buyers."""
_SIZES_KEPT = 4
_RIVALS_COST = 0.75
"""What rivals seem to pay for goods, over the typical cost."""


@functools.cache
def _smoother(first: int, count: int) -> Floats:
    """Return the weights that turn past log searches into their trend, for `count` days from `first`.

    Today is day 0. This is Gaussian-process regression, whose weights do not depend on the data.
    """
    past: Floats = np.arange(1 - _SEARCH_DAYS, 1, dtype=np.float64)
    wanted: Floats = np.arange(first, first + count, dtype=np.float64)

    def covariance(days: Floats) -> Floats:
        shared: Floats = _LASTING + _PASSING * np.exp(-(((past[:, None] - days) / _WAVE_DAYS) ** 2))
        return shared

    noisy = covariance(past) + _NOISE * np.eye(_SEARCH_DAYS)
    return np.asarray(np.linalg.solve(noisy, covariance(wanted)), dtype=np.float64)


class Forecast:
    """The planner's estimate of demand and of fair prices, by product and country."""

    def __init__(self, almanac: Almanac, rivals: SeenRivals) -> None:
        self._almanac = almanac
        self._sizes: list[Floats] = []
        # A product's price differs between countries by freight and the price level.
        per_kg = almanac.inbound["sea"].per_kg + almanac.outbound["standard"].per_kg * almanac.distance
        landed = _RIVALS_COST * almanac.typical_cost[:, None] + almanac.weight[:, None] * per_kg
        self._shape: Floats = landed * almanac.price_level
        self.fair: Floats = self._shape * _mean_ratio(rivals.median, self._shape)[:, None]
        """On an ordinary day. It starts at the rivals' prices, and a survey corrects it."""
        self.surveyed = np.zeros(len(almanac.skus), dtype=bool)

    def spend(self, shop: Shop, day: int) -> Floats:
        """Return the dollars that buyers will bring, by day, product and country, before any event."""
        almanac = self._almanac
        searches = np.ones((len(almanac.skus), _SEARCH_DAYS))
        rows = table(shop, "get_trends", days=_SEARCH_DAYS)
        searches[almanac.products(rows)] = [row["interest"] for row in rows]
        logs = np.log(searches.clip(1))
        middle = logs.mean()
        logs -= middle
        trend = logs @ _smoother(1 - _SEARCH_DAYS, _SEARCH_DAYS)
        logs = np.where(logs - trend > _SPIKE, np.minimum(trend, logs - 2 * _SPIKE), logs)
        first = max(day, 1) - day - almanac.rules["searches_lead_by_days"]
        interest = np.exp(logs @ _smoother(first, HORIZON) + middle).T

        # Festivals and events swell a few markets, so medians are taken over days and over categories.
        sizes = {row["category"]: row for row in shop.call("get_market_size")["rows"]}
        latest = [
            [sizes.get(kind, {}).get(c, 0) for c in almanac.countries] for kind in almanac.category_index
        ]
        self._sizes = [*self._sizes, np.array(latest, dtype=float).clip(1)][-_SIZES_KEPT:]
        size = np.median(self._sizes, axis=0)
        per_search = np.median(size.sum(1) / np.bincount(almanac.category, interest[0]))
        shares = (size / size.sum(1, keepdims=True))[almanac.category]
        spend: Floats = per_search * interest[:, :, None] * shares
        return spend

    def learn(self, product: int, survey: list[ResultRow], eagerness: Floats) -> None:
        """Take in a survey, made on a day when events raised the fair prices by `eagerness`."""
        found = np.array([row["fair_price"] for row in survey]).clip(0.01) / eagerness
        self.fair[product] = self._shape[product] * _mean_ratio(found, self._shape[product])
        self.surveyed[product] = True


def _mean_ratio(prices: Floats, shape: Floats) -> Floats:
    ratio: Floats = np.exp(np.log(prices / shape).mean(-1))
    return ratio
