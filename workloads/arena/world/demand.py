"""Hidden demand by product and country, and the evidence of it that shops can see."""

import functools
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from markethall.workloads.arena.world import rules
from markethall.workloads.arena.world.atlas import Floats, atlas, day_of_year, month_of, year_of
from markethall.workloads.arena.world.catalogue import Catalogue
from markethall.workloads.arena.world.luck import Luck
from markethall.workloads.arena.world.news import News
from markethall.workloads.arena.world.scenario import Scenario

_TYPICAL_SEARCHES = 100


class Conditions(NamedTuple):
    """One day's market. Each array is by product and country."""

    spend: Floats
    """In cents, if every buyer bought at the usual fair price."""
    fair_price: Floats
    over_baseline: Floats
    """Demand as a multiple of its level with no season, festival, wave or event."""


class Demand:
    """What buyers want and search for on each day. No shop affects it."""

    def __init__(self, catalogue: Catalogue, news: News, scenario: Scenario, luck: Luck) -> None:
        self._luck, self._news, self._categories = luck, news, catalogue.categories
        countries, products = atlas().countries, catalogue.products
        rng = luck.stream("demand")
        popularity = _dealt(rng, rules.POPULARITY_SPREAD, len(products))[:, None]
        affinity = rng.lognormal(0, rules.AFFINITY_SPREAD, (len(atlas().categories), len(countries)))
        reach = affinity * [country.size for country in countries]
        self._typical = rules.MARKET_CENTS * scenario.demand_scale
        self._baseline = self._typical * popularity * (reach / reach.sum(1, keepdims=True))[self._categories]
        scarcity = rules.SCARCITY * _dealt(rng, rules.SCARCITY_SPREAD, len(products))
        self.rival_goods: Floats = scarcity * [product.typical_cost for product in products]
        per_kg = [
            rules.INBOUND["sea"].cents_per_kg + rules.OUTBOUND["standard"].cents_per_kg * country.distance
            for country in countries
        ]
        self.rival_freight: Floats = np.outer([product.weight_kg for product in products], per_kg)
        self.usual_price: Floats = self._priced(self.rival_goods)
        if spread := scenario.rule_set.taste_spread:
            self.usual_price *= _dealt(luck.stream("taste"), spread, len(products))[:, None]
        sized_at = self.usual_price
        if not scenario.rule_set.order_sizes_follow_fair_price:
            sized_at = self._priced(rules.SCARCITY * np.array([product.typical_cost for product in products]))
        orders = np.array([segment.order_cents for segment in rules.SEGMENTS])
        self.order_units: Floats = np.maximum(1, np.round(orders[:, None] / sized_at.mean(1)))
        """By segment and product."""
        self._seasons = _seasons()
        self._conditions: dict[int, Conditions] = {}
        self._knots: dict[int, Floats] = {}
        self._searches: dict[int, Floats] = {}

    def _priced(self, goods: Floats) -> Floats:
        """Return the usual price, by product and country, of goods that cost rivals this much."""
        price: Floats = rules.REFERENCE_MARKUP * (goods[:, None] + self.rival_freight)
        price *= [country.price_level for country in atlas().countries]
        return price

    def on(self, day: int) -> Conditions:
        if day not in self._conditions:
            self._conditions[day] = self._work_out(day)
        return self._conditions[day]

    def _work_out(self, day: int) -> Conditions:
        lift = self._festivals(day)
        for story in self._news.due("demand_surge", day) + self._news.in_force("demand_slump", day):
            lift[story.category, list(story.countries)] *= story.size if story.true else rules.RUMOUR_GLUT
        lift = lift[self._categories]
        over_baseline = self._trend(day) * lift
        return Conditions(
            self._baseline * over_baseline, self.usual_price * lift**rules.EAGERNESS, over_baseline
        )

    def searches(self, day: int) -> Floats:
        """Search interest by product and country. A median product's countries add up to about 100."""
        if day not in self._searches:
            rng = self._luck.stream("searches", day)
            interest = self._baseline * self._trend(day + rules.SEARCH_LEAD_DAYS) / self._typical
            interest *= rng.lognormal(0, rules.SEARCH_NOISE, (len(interest), 1))
            interest *= rng.lognormal(0, rules.SEARCH_NOISE, interest.shape)
            viral = rng.random(len(interest)) < rules.VIRAL_CHANCE
            interest *= np.where(viral, rng.uniform(*rules.VIRAL_SIZE, len(interest)), 1)[:, None]
            self._searches[day] = interest * _TYPICAL_SEARCHES
        return self._searches[day]

    def _trend(self, day: int) -> Floats:
        knot, along = divmod(day, rules.WAVE_DAYS)
        wave = self._knot(knot) + (self._knot(knot + 1) - self._knot(knot)) * along / rules.WAVE_DAYS
        trend: Floats = np.exp(wave) * self._seasons[month_of(day)][self._categories]
        return trend

    def _knot(self, knot: int) -> Floats:
        if knot not in self._knots:
            rng = self._luck.stream("wave", knot)
            products = rng.normal(0, rules.PRODUCT_WAVE_SPREAD, (len(self._categories), 1))
            markets = rng.normal(0, rules.MARKET_WAVE_SPREAD, self._seasons.shape[1:])
            self._knots[knot] = products + markets[self._categories]
        return self._knots[knot]

    def _festivals(self, day: int) -> Floats:
        lift = np.ones(self._seasons.shape[1:])
        for festival in atlas().festivals:
            distance = abs(day_of_year(day) - festival.day)
            if distance <= 1:
                strength = self._luck.between(
                    rules.FESTIVAL_STRENGTH, "festival", festival.name, year_of(day)
                )
                strength *= rules.FESTIVAL_SHOULDER if distance else 1
                lift[atlas().cells(festival)] *= 1 + (festival.lift - 1) * strength
        return lift


def calendar_lift(day: int) -> Floats:
    """The usual lift of the festivals that peak on a day, by category and country. Everyone knows it."""
    return _peak_lift(day_of_year(day))


@functools.cache
def _peak_lift(date: int) -> Floats:
    lift = np.ones((len(atlas().categories), len(atlas().countries)))
    for festival in atlas().festivals:
        if festival.day == date:
            lift[atlas().cells(festival)] *= festival.lift
    lift.flags.writeable = False
    return lift


def _dealt(rng: np.random.Generator, spread: float, count: int) -> Floats:
    """The quantiles of a lognormal, shuffled, so that no seed is rich or poor by a lucky tail."""
    normal = NormalDist(0, spread)
    dealt: Floats = rng.permutation(np.exp([normal.inv_cdf((i + 0.5) / count) for i in range(count)]))
    return dealt


def _seasons() -> Floats:
    """By month, category and country: the country's retail season times the category's own pattern."""
    own = np.array([category.season for category in atlas().categories]) / atlas().us_season
    retail = np.array([country.season for country in atlas().countries])
    seasons: Floats = own.T[:, :, None] * retail.T[:, None, :]
    return seasons
