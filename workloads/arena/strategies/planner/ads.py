"""Ad budgets: learn each country's hidden gain from what its ads added, and spend while that pays."""

import numpy as np

from markethall.workloads.arena.strategies.parts.evidence import Floats, table
from markethall.workloads.arena.strategies.planner.desk import Desk
from markethall.workloads.arena.strategies.planner.picture import Picture
from markethall.workloads.arena.strategies.planner.selling import Appraisal

_FIRST_GAIN, _FIRST_WEIGHT = 1.4, 300.0
"""The gain that is assumed at first, and the dollars of sales that the assumption weighs as much as."""
_GAINS = (0.1, 4.0)
_EFFORTS = np.linspace(0, 3, 31)[:, None]
"""The budgets that are compared, as multiples of the one that buys 63% of the gain."""
_LARGEST_BUDGET = 5_000.0


class Advertiser:
    """Sets each country's ad budget. Every array is by country."""

    def __init__(self, picture: Picture) -> None:
        self._picture = picture
        countries = len(picture.almanac.countries)
        self._gain: Floats = np.full(countries, _FIRST_GAIN)
        self._weight: Floats = np.full(countries, _FIRST_WEIGHT)
        self._effort, self._share = np.zeros((2, countries))
        """Yesterday's budget as a multiple of the saturating one, and the share of the market expected."""

    def set_budgets(self, desk: Desk, appraisal: Appraisal) -> None:
        picture, sales, wanted = self._picture, appraisal.sales, appraisal.wanted_today
        if self._effort.any():
            self._learn(desk)
        reach = (wanted * picture.forecast.fair[appraisal.products]).sum(0)
        saturating = picture.almanac.rules["ad_saturation"] * reach
        # Multiplying the shop's pull by e adds this much margin.
        at_stake = picture.params.sales_share * (wanted * sales.margin * (1 - sales.share)).sum(0)
        boosts = 1 - self._gain * np.expm1(-_EFFORTS)
        best = (at_stake * np.log(boosts) - picture.params.ad_payback * _EFFORTS * saturating).argmax(0)
        budgets = (_EFFORTS[best, 0] * saturating).clip(0, _LARGEST_BUDGET).round()
        calls = [
            {"countries": [country], "daily_budget": budget}
            for country, budget in zip(picture.almanac.countries, budgets.tolist(), strict=True)
        ]
        desk.batch("set_ad_budget", calls)
        self._effort = budgets / saturating.clip(1)
        self._share = (wanted * sales.share**2).sum(0) / (wanted * sales.share).sum(0).clip(1e-9)
        picture.boost, picture.ad_spend = 1 - self._gain * np.expm1(-self._effort), float(budgets.sum())

    def _learn(self, desk: Desk) -> None:
        """Work the gain back from the share of yesterday's sales that ads are said to have added."""
        index = self._picture.almanac.country_index
        revenue, added = np.zeros((2, len(index)))
        for order in table(desk, "get_orders", since_day=max(0, self._picture.day - 1)):
            if order["channel"] not in ("inquiry", "contract"):
                revenue[index[order["country"]]] += order["value"]
        for row in desk.call("get_ad_status")["rows"]:
            added[index[row["country"]]] = row["last_added_revenue"]
        boost = (revenue / (revenue - added).clip(1) - self._share) / (1 - self._share)
        gain = ((1 - boost) / np.expm1(-self._effort.clip(0.01))).clip(*_GAINS)
        weight = np.where(self._effort > 0, revenue, 0)
        self._weight += weight
        self._gain += (gain - self._gain) * weight / self._weight
