"""The part of a world that no shop affects. A process builds it once for each seed, and episodes share it."""

import functools

from markethall.workloads.arena.world import rules
from markethall.workloads.arena.world.advertising import ad_gains
from markethall.workloads.arena.world.atlas import atlas
from markethall.workloads.arena.world.catalogue import Catalogue
from markethall.workloads.arena.world.compliance import PermitRules
from markethall.workloads.arena.world.demand import Demand
from markethall.workloads.arena.world.luck import Luck
from markethall.workloads.arena.world.news import News
from markethall.workloads.arena.world.records import Buyer
from markethall.workloads.arena.world.rivals import Rivals
from markethall.workloads.arena.world.scenario import Scenario
from markethall.workloads.arena.world.tariffs import Tariffs

CACHED_WORLDS = 32
LONGEST_CACHED_DAYS = 60
"""A backdrop takes about 0.1 MB for each day, so longer ones are not kept."""


class Backdrop:
    """The catalogue, news, demand, duties and permits of one world. Nothing may change them."""

    def __init__(self, scenario: Scenario, seed: int) -> None:
        self.luck = luck = Luck(seed, scenario.world_key)
        self.catalogue = Catalogue(scenario, luck)
        self.news = News(scenario, sorted(set(self.catalogue.categories.tolist())), luck)
        self.demand = Demand(self.catalogue, self.news, scenario, luck)
        self.tariffs = Tariffs(scenario, self.news, luck)
        self.permits = PermitRules(self.catalogue, luck)
        self.ad_gains = ad_gains(luck)
        self.buyers = _buyers(luck)
        self.undisturbed_rivals = {
            0: Rivals(self.demand, self.catalogue.categories, self.tariffs.usual, scenario, luck)
        }
        """The rivals on each morning, as long as no shop has listed any goods. Episodes play with copies."""


_cached = functools.lru_cache(maxsize=CACHED_WORLDS)(Backdrop)


def backdrop_of(scenario: Scenario, seed: int) -> Backdrop:
    """Return the backdrop of a world, from the cache if it is there."""
    return _cached(scenario, seed) if scenario.days <= LONGEST_CACHED_DAYS else Backdrop(scenario, seed)


def _buyers(luck: Luck) -> list[Buyer]:
    """The trade buyers who send RFQs."""
    sizes = [country.size for country in atlas().countries]
    grades = list(rules.DEFAULT_CHANCE)
    return [
        Buyer(f"B{n + 1}", luck.pick(sizes, "buyer", n), grades[n % len(grades)])
        for n in range(rules.RFQ_BUYERS)
    ]
