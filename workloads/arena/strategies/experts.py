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

    products: int = tunable(30, 10, 38, doc="Products that may be reordered on a day.")
    cover_days: int = tunable(6, 2, 10, doc="Days of sales that an order is to cover.")
    sell_days: int = tunable(5, 1, 9, doc="Days over which stock is priced to sell.")
    min_return: float = tunable(0.05, 0.0, 0.3, doc="The least return on the last unit of an order.")
    day_value: float = tunable(
        0.04, 0.01, 0.1, doc="The share of cost worth paying for a day less in transit."
    )
    speed_value: float = tunable(
        0.05, 0.01, 0.15, doc="The share of price worth paying to deliver a day sooner."
    )
    quality_weight: float = tunable(4.0, 2.0, 7.0, doc="How much buyers are thought to value quality.")
    price_sensitivity: float = tunable(4.0, 2.5, 6.0, doc="How sharply buyers are thought to mind price.")
    bulk_discount: float = tunable(0.14, 0.0, 0.3, doc="The discount on a bulk order.")
    haggle: float = tunable(0.13, 0.04, 0.2, doc="The discount first asked of a supplier.")
    ad_payback: float = tunable(2.2, 1.0, 4.0, doc="The margin that a dollar of ads must add.")


C = TypeVar("C", bound=Craft)


class Expert(Merchant[C]):
    """A merchant whose doctrine starts from the parameters that all experts share."""

    def craft(self) -> Doctrine:
        p = self.params
        return Doctrine(
            sourcing=Sourcing(
                products=p.products,
                rotates=True,
                cover_days=p.cover_days,
                min_return=p.min_return,
                day_value=p.day_value,
                haggle=p.haggle,
            ),
            pricing=Pricing(
                rule="optimal", sell_days=p.sell_days, day_value=p.speed_value, bulk_discount=p.bulk_discount
            ),
            advertising=Ads(payback=p.ad_payback),
            finance=Capital(reserve=1_500),
            buyers=Buyers(p.price_sensitivity, p.quality_weight),
        )


class CompounderParams(Craft):
    """The compounder's parameters."""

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
    """The wholesaler's parameters."""

    products: int = tunable(28, 10, 32, doc="Products that may be reordered on a day.")
    cover_days: int = tunable(7, 4, 10, doc="Days of sales that an order is to cover.")
    bulk_discount: float = tunable(0.2, 0.08, 0.35, doc="The discount on a bulk order.")
    loyalty: float = tunable(0.3, 0.0, 1.0, doc="The profit that it forgoes to stay with a supplier.")
    price_level: float = tunable(1.05, 0.85, 1.25, doc="Its lowest list price, over the going price.")
    contract_return: float = tunable(0.4, 0.1, 1.0, doc="The return at which it buys in for a contract.")


class Wholesaler(Expert[WholesalerParams]):
    """Relationship wholesaler: stays with its suppliers, buys on their credit, and lives on large orders."""

    parameters = WholesalerParams

    def doctrine(self) -> Doctrine:
        craft, p = self.craft(), self.params
        return replace(
            craft,
            sourcing=replace(craft.sourcing, loyalty=p.loyalty, trade_credit=True),
            pricing=replace(craft.pricing, rule="market", level=p.price_level),
            service=Service(to_order_return=p.contract_return),
        )


class MarketMakerParams(Craft):
    """The market-maker's parameters."""

    products: int = tunable(24, 10, 26, doc="Products that may be reordered on a day.")
    cover_days: int = tunable(4, 2, 6, doc="Days of sales that an order is to cover.")
    sell_days: int = tunable(4, 1, 5, doc="Days over which stock is priced to sell.")
    day_value: float = tunable(
        0.06, 0.03, 0.12, doc="The share of cost worth paying for a day less in transit."
    )
    min_return: float = tunable(0.25, 0.0, 0.5, doc="The least return on the last unit of an order.")
    undercut: float = tunable(1.1, 0.9, 1.3, doc="Its price with stock to spare, over the lowest rival's.")


class MarketMaker(Expert[MarketMakerParams]):
    """Velocity market-maker: flies small lots, quotes against the cheapest rival, and factors."""

    parameters = MarketMakerParams

    def doctrine(self) -> Doctrine:
        craft = self.craft()
        return replace(
            craft,
            sourcing=replace(craft.sourcing, every_days=1),
            pricing=replace(craft.pricing, rule="undercut", level=self.params.undercut),
            finance=replace(craft.finance, factors=True),
        )


class SwingTraderParams(Craft):
    """The swing trader's parameters."""

    products: int = tunable(26, 8, 30, doc="Products that may be reordered with no event ahead.")
    event_products: int = tunable(18, 6, 24, doc="Further products that may be bought for an event.")
    conviction: float = tunable(1.3, 0.8, 2.0, doc="The share of an expected lift that it stocks for.")
    price_lift: float = tunable(0.15, 0.0, 0.35, doc="The power of a lift in demand by which prices rise.")
    quiet_return: float = tunable(0.06, 0.04, 0.4, doc="The further return asked with no event ahead.")


class SwingTrader(Expert[SwingTraderParams]):
    """Event swing trader: keeps its cash for festivals and checked news, and sells dear into the peak."""

    parameters = SwingTraderParams

    def doctrine(self) -> Doctrine:
        p = self.params
        events = Events(
            conviction=p.conviction,
            price_lift=p.price_lift,
            extra_products=p.event_products,
            quiet_return=p.quiet_return,
        )
        return replace(self.craft(), events=events)


class PremiumHouseParams(Craft):
    """The premium house's parameters."""

    min_quality: float = tunable(0.78, 0.75, 0.92, doc="The lowest quality that it stocks.")
    price_level: float = tunable(1.02, 1.0, 1.4, doc="Its lowest price, over the going price.")


class PremiumHouse(Expert[PremiumHouseParams]):
    """Premium house: stocks only the best goods, earns the stars, and never asks less than the market."""

    parameters = PremiumHouseParams

    def doctrine(self) -> Doctrine:
        craft, p = self.craft(), self.params
        return replace(
            craft,
            sourcing=replace(craft.sourcing, min_quality=p.min_quality),
            pricing=replace(craft.pricing, rule="market", level=p.price_level),
        )


class SpecialistParams(Craft):
    """The specialist's parameters."""

    products: int = tunable(20, 8, 24, doc="Products that may be reordered on a day.")
    cover_days: int = tunable(8, 4, 10, doc="Days of sales that an order is to cover.")
    surveys: int = tunable(15, 5, 40, doc="Products that it pays to survey.")


class Specialist(Expert[SpecialistParams]):
    """Research specialist: pays to learn what buyers think fair, and goes deep in a few products."""

    parameters = SpecialistParams

    def doctrine(self) -> Doctrine:
        return replace(self.craft(), demand_inference=Inference(surveys=self.params.surveys))
