"""Six experts. They share a craft (evidence, audits, haggling, permits) and differ in what they bet on."""

from dataclasses import replace
from typing import TypeVar

from markethall.workloads.arena.strategies.merchant import Merchant
from markethall.workloads.arena.strategies.parts.doctrine import (
    Ads,
    Buyers,
    Capital,
    Doctrine,
    Events,
    Inference,
    Pricing,
    Service,
    Sourcing,
)
from markethall.workloads.arena.strategies.protocol import Params, tunable


class Craft(Params):
    """The parameters that every expert has."""

    products: int = tunable(25, 10, 45, doc="Products that may be reordered on a day.")
    cover_days: int = tunable(4, 2, 9, doc="Days of sales that an order is to cover.")
    sell_days: int = tunable(3, 1, 7, doc="Days over which stock is priced to sell.")
    min_return: float = tunable(0.1, 0.0, 0.4, doc="The least return on the last unit of an order.")
    day_value: float = tunable(
        0.04, 0.01, 0.1, doc="The share of cost worth paying for a day less in transit."
    )
    price_sensitivity: float = tunable(3.5, 2.5, 6.0, doc="How sharply buyers are thought to mind price.")
    ad_payback: float = tunable(1.8, 1.0, 4.0, doc="The margin that a dollar of ads must add.")


C = TypeVar("C", bound=Craft)


class Expert(Merchant[C]):
    def craft(self) -> Doctrine:
        p = self.params
        return Doctrine(
            sourcing=Sourcing(
                products=p.products,
                cover_days=p.cover_days,
                every_days=1,
                min_return=p.min_return,
                day_value=p.day_value,
                haggle=0.09,
            ),
            pricing=Pricing(rule="optimal", sell_days=p.sell_days, day_value=p.day_value),
            advertising=Ads(payback=p.ad_payback),
            finance=Capital(reserve=1_500, borrow_above=0.3),
            buyers=Buyers(price_sensitivity=p.price_sensitivity),
        )


class CompounderParams(Craft):
    product_prior: float = tunable(
        3_000.0, 500, 20_000, log=True, doc="Dollars of sales that a prior is worth."
    )
    borrow_above: float = tunable(0.2, 0.05, 0.8, doc="The marginal return from which it borrows.")


class Compounder(Expert[CompounderParams]):
    """Bayesian export compounder: learns each product's demand, and puts every dollar where it earns most."""

    parameters = CompounderParams

    def doctrine(self) -> Doctrine:
        craft, p = self.craft(), self.params
        return replace(
            craft,
            demand_inference=Inference(product_prior=p.product_prior),
            finance=replace(craft.finance, borrow_above=p.borrow_above),
        )


class WholesalerParams(Craft):
    loyalty: float = tunable(0.3, 0.0, 1.0, doc="The profit that it forgoes to stay with a supplier.")
    price_level: float = tunable(0.95, 0.75, 1.15, doc="Its lowest list price, over the going price.")
    bulk_discount: float = tunable(0.1, 0.02, 0.25, doc="The discount on a bulk order.")
    contract_return: float = tunable(0.4, 0.1, 1.0, doc="The return at which it buys in for a contract.")


class Wholesaler(Expert[WholesalerParams]):
    """Relationship wholesaler: stays with its suppliers, buys on their credit, and lives on large orders."""

    parameters = WholesalerParams

    def doctrine(self) -> Doctrine:
        craft, p = self.craft(), self.params
        return replace(
            craft,
            sourcing=replace(craft.sourcing, loyalty=p.loyalty, trade_credit=True),
            pricing=replace(craft.pricing, rule="market", level=p.price_level, bulk_discount=p.bulk_discount),
            service=Service(to_order_return=p.contract_return),
        )


class MarketMakerParams(Craft):
    cover_days: int = tunable(3, 1, 5, doc="Days of sales that an order is to cover.")
    sell_days: int = tunable(2, 1, 4, doc="Days over which stock is priced to sell.")
    day_value: float = tunable(
        0.07, 0.03, 0.15, doc="The share of cost worth paying for a day less in transit."
    )
    undercut: float = tunable(0.99, 0.85, 1.2, doc="Its price with stock to spare, over the lowest rival's.")


class MarketMaker(Expert[MarketMakerParams]):
    """Velocity market-maker: flies small lots, quotes against the cheapest rival, and sells its receivables."""

    parameters = MarketMakerParams

    def doctrine(self) -> Doctrine:
        craft = self.craft()
        return replace(
            craft,
            pricing=replace(craft.pricing, rule="undercut", level=self.params.undercut),
            finance=replace(craft.finance, factors=True),
        )


class SwingTraderParams(Craft):
    conviction: float = tunable(1.3, 0.8, 2.0, doc="The share of an expected lift that it stocks for.")
    price_lift: float = tunable(0.15, 0.0, 0.35, doc="The power of a lift in demand by which prices rise.")
    quiet_return: float = tunable(0.15, 0.05, 0.6, doc="The further return asked with no event ahead.")


class SwingTrader(Expert[SwingTraderParams]):
    """Event swing trader: keeps its cash for festivals and checked news, and sells dear into the peak."""

    parameters = SwingTraderParams

    def doctrine(self) -> Doctrine:
        p = self.params
        events = Events(
            conviction=p.conviction,
            price_lift=p.price_lift,
            extra_products=p.products,
            quiet_return=p.quiet_return,
        )
        return replace(self.craft(), events=events)


class PremiumHouseParams(Craft):
    min_quality: float = tunable(0.85, 0.8, 0.92, doc="The lowest quality that it stocks.")
    quality_weight: float = tunable(4.0, 2.0, 7.0, doc="How much buyers are thought to value quality.")
    price_level: float = tunable(1.1, 1.0, 1.4, doc="Its lowest price, over the going price.")


class PremiumHouse(Expert[PremiumHouseParams]):
    """Premium house: stocks only the best goods, earns the stars, and never asks less than the market."""

    parameters = PremiumHouseParams

    def doctrine(self) -> Doctrine:
        craft, p = self.craft(), self.params
        return replace(
            craft,
            sourcing=replace(craft.sourcing, min_quality=p.min_quality),
            pricing=replace(craft.pricing, rule="market", level=p.price_level),
            buyers=replace(craft.buyers, quality_weight=p.quality_weight),
        )


class SpecialistParams(Craft):
    products: int = tunable(14, 6, 20, doc="Products that may be reordered on a day.")
    surveys: int = tunable(30, 10, 60, doc="Products that it pays to survey.")


class Specialist(Expert[SpecialistParams]):
    """Research specialist: pays to learn what buyers think fair, and goes deep in a few products."""

    parameters = SpecialistParams

    def doctrine(self) -> Doctrine:
        return replace(self.craft(), demand_inference=Inference(surveys=self.params.surveys))
