"""A trading day, the same for every doctrine."""

import numpy as np

from markethall.workloads.arena.strategies.parts import capital, compliance, incidents, pricing, service
from markethall.workloads.arena.strategies.parts.advertising import Advertiser
from markethall.workloads.arena.strategies.parts.doctrine import Doctrine
from markethall.workloads.arena.strategies.parts.sourcing import Purchaser
from markethall.workloads.arena.strategies.parts.view import MarketView
from markethall.workloads.arena.strategies.protocol import P, Role, Shop, Strategy


class Merchant(Strategy[P]):
    """A strategy that is all in its doctrine. Subclasses say how their parameters make one."""

    _house: "_House | None" = None

    def doctrine(self) -> Doctrine:
        raise NotImplementedError

    def play_day(self, shop: Shop) -> None:
        if shop.call("get_state")["phase"] != "bankrupt":
            self._house = self._house or _House(shop, self.doctrine(), self.role)
            self._house.trade(shop)


class _House:
    """The parts that remember something from day to day. Each acts only within the role."""

    def __init__(self, shop: Shop, doctrine: Doctrine, role: Role) -> None:
        self._doctrine, self._role = doctrine, role
        self._view = view = MarketView(shop, doctrine, role)
        self._buyer = Purchaser(view) if "sourcing" in role else None
        self._lister = pricing.Lister(shop, view) if "pricing" in role else None
        self._advertiser = Advertiser(view) if "advertising" in role else None
        self._values: dict[int, float] = {}

    def trade(self, shop: Shop) -> None:
        view, doctrine, role = self._view, self._doctrine, self._role
        if "incident_response" in role and doctrine.incident_response.manner != "ignored":
            incidents.respond(shop, doctrine.incident_response)
        serving = "service" in role and doctrine.service.manner != "ignored"
        if serving:
            service.answer_inquiries(shop, view)
        view.open_day(shop)
        if "finance" in role:
            capital.collect(shop, view)
        if serving:
            service.answer_rfqs(shop, view, self._values)
            service.drop_hopeless_contracts(shop, view)
        if self._buyer:
            self._buyer.restock(shop)
        self._sell(shop, pricing.appraise(view))

    def _sell(self, shop: Shop, appraisal: pricing.Appraisal) -> None:
        view = self._view
        self._values = dict(zip(appraisal.products.tolist(), appraisal.value.tolist(), strict=True))
        if "compliance" in self._role:
            compliance.cover_stock(shop, view, appraisal)
            if not self._lister:
                compliance.cover_listings(shop, view)
        if self._lister:
            self._lister.reprice(shop, appraisal)
            revenue = np.zeros(view.almanac.shape)
            revenue[appraisal.products] = appraisal.revenue
            view.beliefs.expect(view.day, revenue, view.stock.free)
        if self._advertiser:
            self._advertiser.set_budgets(shop, appraisal)
