"""Ad budgets: a small one everywhere at first, then more wherever it pays."""

import numpy as np

from markethall.workloads.arena.strategies.parts.evidence import Floats
from markethall.workloads.arena.strategies.parts.pricing import Appraisal
from markethall.workloads.arena.strategies.parts.view import MarketView
from markethall.workloads.arena.strategies.protocol import Shop

_FADING = 0.6
"""What is left of a day's results on the next."""
_STEP = (0.7, 1.3)
_SHARE = (0.003, 0.15)
_LARGEST_BUDGET = 2_000.0
_LEAST_MARGIN = 0.1


class Advertiser:
    """Sets each country's ad budget from what its ads have returned."""

    def __init__(self, view: MarketView) -> None:
        self._view = view
        countries = len(view.almanac.countries)
        self._share: Floats = np.full(countries, view.doctrine.advertising.opening_share)
        self._spent, self._added = np.zeros((2, countries))

    def set_budgets(self, shop: Shop, appraisal: Appraisal) -> None:
        view, ads = self._view, self._view.doctrine.advertising
        spent, added, current = np.zeros((3, len(self._share)))
        for row in shop.call("get_ad_status")["rows"]:
            i = view.almanac.country_index[row["country"]]
            spent[i], added[i], current[i] = row["last_spend"], row["last_added_revenue"], row["daily_budget"]
        if ads.rule == "measured":
            budgets = self._measured(appraisal, spent, added)
        else:
            budgets = np.where(view.served, ads.blanket_budget if ads.rule == "blanket" else 0.0, 0.0)
        for i in np.flatnonzero(budgets != current).tolist():
            shop.call("set_ad_budget", countries=[view.almanac.countries[i]], daily_budget=float(budgets[i]))

    def _measured(self, appraisal: Appraisal, spent: Floats, added: Floats) -> Floats:
        """Each budget is a share of the sales expected, so it follows the stock and the season."""
        self._spent, self._added = _FADING * self._spent + spent, _FADING * self._added + added
        sales, revenue = appraisal.sales, appraisal.revenue
        expected = revenue.sum(0)
        margin = ((revenue * sales.margin / sales.price).sum(0) / expected.clip(1)).clip(_LEAST_MARGIN)
        payback = self._added * margin / self._spent.clip(1) / self._view.doctrine.advertising.payback
        self._share = (self._share * np.where(spent > 0, np.sqrt(payback).clip(*_STEP), 1)).clip(*_SHARE)
        budgets: Floats = np.minimum(self._share * expected, _LARGEST_BUDGET).round()
        return budgets
