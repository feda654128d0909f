"""Festivals and news: which to believe, and what they will do to demand, duty and ports."""

import numpy as np

from markethall.workloads.arena.strategies.parts.doctrine import Events
from markethall.workloads.arena.strategies.parts.evidence import Almanac, Floats, Ints, ResultRow, table
from markethall.workloads.arena.strategies.protocol import Shop

HORIZON = 16
"""Days ahead that a merchant plans for."""
_SHOULDER = 0.5
"""The calendar says only that a festival is felt less on the days beside its peak."""


class Calendar:
    """The days ahead, counted from the next day of trade."""

    def __init__(self, shop: Shop, almanac: Almanac, doctrine: Events, day: int, days: int) -> None:
        self._almanac, self.first = almanac, max(day, 1)
        self.days_left = days - self.first + 1
        self.stories = _believed(shop, doctrine)
        lift = np.ones((HORIZON, len(almanac.category_index), len(almanac.countries)))
        festivals = shop.call("get_calendar")["rows"] if doctrine.calendar else []
        for row in (row for row in festivals if row["day"] <= self.first + HORIZON):
            reach, peak = almanac.markets(row["categories"], row["countries"]), row["day"] - self.first
            for ahead in range(max(0, peak - 1), min(HORIZON, peak + 2)):
                lift[ahead] *= 1 + (row["lift"] - 1) * (1.0 if ahead == peak else _SHOULDER) * reach
        for row in self.stories:
            if row["kind"] in ("demand_surge", "demand_slump"):
                span = slice(max(0, row["start_day"] - self.first), max(0, row["end_day"] + 1 - self.first))
                lift[span] *= 1 + (row["size"] - 1) * almanac.markets([row["category"]], row["countries"])
        self.lift: Floats = np.maximum(np.minimum(lift, 1), 1 + (lift - 1) * doctrine.conviction)
        """By day, category and country."""
        trading = self.lift * (np.arange(HORIZON) < self.days_left)[:, None, None]
        self._running = np.concatenate([np.zeros_like(trading[:1]), trading.cumsum(0)])

    def demand_days(self, products: Ints, start: Ints, end: Ints) -> Floats:
        """Ordinary days' worth of demand from `start` (by row and country) until `end` (by row)."""
        _, kinds, places = self._running.shape
        cells = self._almanac.category[products, None] * places + np.arange(places)
        until = np.minimum(end, HORIZON)[:, None]
        before = self._running.take(np.minimum(start, until) * (kinds * places) + cells)
        days: Floats = self._running.take(until * (kinds * places) + cells) - before
        return days

    def coming_duty(self, schedule: ResultRow) -> Floats:
        """Rises that are announced or reported, by origin and country."""
        origins, countries = self._almanac.origin_index, self._almanac.country_index
        rise = np.zeros((len(origins), len(countries)))
        now = {(row["origin"], row["country"]): row["surcharge"] for row in schedule["in_force"]}
        for row in schedule["announced"]:
            route = row["origin"], row["country"]
            rise[origins[route[0]], countries[route[1]]] = max(0, row["surcharge"] - now.get(route, 0))
        for row in self.stories:
            if row["kind"] == "tariff_change" and row["start_day"] > self.first:
                rise[origins[row["origin"]], [countries[name] for name in row["countries"]]] += row["size"]
        return rise


def _believed(shop: Shop, doctrine: Events) -> list[ResultRow]:
    if doctrine.news == "ignored":
        return []
    stories = table(shop, "get_news")
    if doctrine.news == "believed":
        return stories
    for story in stories if doctrine.news == "checked" else ():
        if story["status"] == "unverified" and story["kind"] == "demand_surge":
            story["status"] = shop.call("verify_news", news_id=story["news_id"]).get("status")
    return [story for story in stories if story["status"] in ("confirmed", "happening")]
