"""Permits by product and country. A sale without one goes through, and is fined."""

from typing import NamedTuple

from markethall.workloads.arena.world import reputation, rules
from markethall.workloads.arena.world.atlas import atlas
from markethall.workloads.arena.world.catalogue import Catalogue
from markethall.workloads.arena.world.ledger import Account
from markethall.workloads.arena.world.luck import Luck
from markethall.workloads.arena.world.records import SalesOrder, Violation
from markethall.workloads.arena.world.shop import ShopState


class Permit(NamedTuple):
    """A permit's fee in cents, and the days that it takes to issue."""

    fee: int
    days: int


class PermitRules:
    """Which products need a permit in which countries."""

    def __init__(self, catalogue: Catalogue, luck: Luck) -> None:
        self.by_category = [
            [
                Permit(
                    round(luck.between(rules.PERMIT_FEE_CENTS, "permit fee", c, k) / 100) * 100,
                    luck.whole(rules.PERMIT_DAYS, "permit days", c, k),
                )
                if luck.chance("regulated", c, k) < country.regulated
                else None
                for k, country in enumerate(atlas().countries)
            ]
            for c in range(len(atlas().categories))
        ]
        self.needed = [self.by_category[product.category] for product in catalogue.products]
        """By product and country. None where no permit is needed."""

    def status(self, shop: ShopState, product: int, country: int, day: int) -> str:
        """One of "not_needed", "valid", "pending" and "missing"."""
        if self.needed[product][country] is None:
            return "not_needed"
        valid_from = shop.permits.get((product, country))
        return "missing" if valid_from is None else "valid" if valid_from <= day else "pending"

    def allows(self, shop: ShopState, product: int, country: int, day: int) -> bool:
        return self.needed[product][country] is None or shop.permits.get((product, country), day + 1) <= day


def fine(order_cents: int, violation: int) -> int:
    """The fine for a shop's first, second... sale without a permit."""
    base = max(rules.FINE_FLOOR_CENTS, round(rules.FINE_RATE * order_cents))
    return base * min(violation, rules.FINE_MAX_MULTIPLE)


def punish(shop: ShopState, order: SalesOrder) -> None:
    """Besides the fine: no rebate, a strike, and for a repeat offender a suspension from tomorrow."""
    count = len(shop.violations) + 1
    shop.violations.append(Violation(order, fine(order.value, count)))
    shop.pay(order.day, "fine", order.cause, Account.FINES, shop.violations[-1].fine, order.refs)
    order.rebate = 0
    reputation.strike(shop, "violation")
    if count >= rules.SUSPEND_FROM_VIOLATION:
        shop.suspended_until[order.country] = order.day + rules.SUSPENSION_DAYS


def suspended(shop: ShopState, country: int, day: int) -> bool:
    return day <= shop.suspended_until.get(country, -1)
