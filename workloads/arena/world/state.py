"""The world: the market that all shops share, and the shops in it."""

import weakref

from markethall.workloads.arena.world.atlas import atlas
from markethall.workloads.arena.world.backdrop import Backdrop, backdrop_of
from markethall.workloads.arena.world.ledger import Refs
from markethall.workloads.arena.world.rivals import Rivals
from markethall.workloads.arena.world.scenario import Scenario
from markethall.workloads.arena.world.shop import ShopState
from markethall.workloads.arena.world.supply import Supply


class World:
    """Day 0 is setup, and shows the market as it will be on day 1."""

    def __init__(self, scenario: Scenario, seed: int) -> None:
        self.days = scenario.days
        self.day = 0
        self.rule_set = scenario.rule_set
        self.unreliable_suppliers = scenario.unreliable_suppliers
        backdrop = backdrop_of(scenario, seed)
        self.luck = backdrop.luck
        self.catalogue = backdrop.catalogue
        self.news = backdrop.news
        self.demand = backdrop.demand
        self.tariffs = backdrop.tariffs
        self.permits = backdrop.permits
        self.ad_gains = backdrop.ad_gains
        self.buyers = backdrop.buyers
        self.supply = Supply(self.catalogue, self.news, self.luck)
        self.rivals = backdrop.undisturbed_rivals[0].copy()
        self._backdrop: weakref.ref[Backdrop] | None = weakref.ref(backdrop)
        """A weak reference, or thousands of live worlds would each keep the rivals of all past mornings."""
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

    @property
    def known_rivals(self) -> dict[int, Rivals]:
        """The rivals of each morning, while the backdrop is cached and until `disturb_rivals`."""
        backdrop = self._backdrop() if self._backdrop else None
        return backdrop.undisturbed_rivals if backdrop else {}

    def open_shop(self) -> ShopState:
        self.shops.append(ShopState(self.rule_set))
        return self.shops[-1]

    def disturb_rivals(self) -> None:
        """Note that a shop has listed goods, so that from now on the rivals are this episode's own."""
        self._backdrop = None

    def open_rivals(self, known: Rivals | None) -> None:
        """Let the rivals restock and reprice for today, unless an earlier episode has worked that out."""
        if known:
            self.rivals = known.copy()
            return
        self.rivals.open_day(self.day, self.today, self.supply.category_costs)
        if mornings := self.known_rivals:
            mornings[self.day] = self.rivals.copy()

    def duty(self, origin: int, product: int, country: int) -> float:
        return self.duties[origin][self.catalogue.products[product].category][country]

    def refs(self, product: int, country: int) -> Refs:
        return Refs(self.catalogue.products[product].sku, atlas().countries[country].name)
