"""The world: the market that all shops share, and the shops in it."""

from markethall.workloads.arena.world import rules
from markethall.workloads.arena.world.advertising import ad_gains
from markethall.workloads.arena.world.atlas import atlas
from markethall.workloads.arena.world.catalogue import Catalogue
from markethall.workloads.arena.world.compliance import PermitRules
from markethall.workloads.arena.world.demand import Demand
from markethall.workloads.arena.world.ledger import Refs
from markethall.workloads.arena.world.luck import Luck
from markethall.workloads.arena.world.news import News
from markethall.workloads.arena.world.records import Buyer
from markethall.workloads.arena.world.rivals import Rivals
from markethall.workloads.arena.world.scenario import Scenario
from markethall.workloads.arena.world.shop import ShopState
from markethall.workloads.arena.world.supply import Supply
from markethall.workloads.arena.world.tariffs import Tariffs


class World:
    """Day 0 is setup, and shows the market as it will be on day 1."""

    def __init__(self, scenario: Scenario, seed: int) -> None:
        self.days = scenario.days
        self.day = 0
        self.rule_set = scenario.rule_set
        self.luck = luck = Luck(seed, scenario.world_key)
        self.catalogue = Catalogue(scenario, luck)
        self.news = News(scenario, sorted(set(self.catalogue.categories.tolist())), luck)
        self.demand = Demand(self.catalogue, self.news, scenario, luck)
        self.supply = Supply(self.catalogue, self.news, luck)
        self.tariffs = Tariffs(scenario, self.news, luck)
        self.permits = PermitRules(self.catalogue, luck)
        self.ad_gains = ad_gains(luck)
        self.buyers = _buyers(luck)
        self.rivals = Rivals(self.demand, self.catalogue.categories, self.tariffs.usual, scenario, luck)
        self.today = self.demand.on(1)
        self.duties = self.tariffs.on(1)
        self.shops: list[ShopState] = []

    @property
    def done(self) -> bool:
        return self.day > self.days

    @property
    def market_day(self) -> int:
        """The day whose market is on show."""
        return min(max(self.day, 1), self.days)

    def open_shop(self) -> ShopState:
        self.shops.append(ShopState(self.rule_set))
        return self.shops[-1]

    def duty(self, origin: int, product: int, country: int) -> float:
        return self.duties[origin][self.catalogue.products[product].category][country]

    def refs(self, product: int, country: int) -> Refs:
        return Refs(self.catalogue.products[product].sku, atlas().countries[country].name)


def _buyers(luck: Luck) -> list[Buyer]:
    """The trade buyers who send RFQs."""
    sizes = [country.size for country in atlas().countries]
    grades = list(rules.DEFAULT_CHANCE)
    return [
        Buyer(f"B{n + 1}", luck.pick(sizes, "buyer", n), grades[n % len(grades)])
        for n in range(rules.RFQ_BUYERS)
    ]
