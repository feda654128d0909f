"""Buying from suppliers: the checks, the bill, and cancelling."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from markethall.workloads.arena.world import finance, rules
from markethall.workloads.arena.world.catalogue import Offer
from markethall.workloads.arena.world.ledger import Account, Cause, Refs
from markethall.workloads.arena.world.records import Debt, Purchase
from markethall.workloads.arena.world.refusal import Refusal, money
from markethall.workloads.arena.world.shop import ShopState
from markethall.workloads.arena.world.state import World


class Line(NamedTuple):
    """One priced order, not yet placed."""

    offer: Offer
    quantity: int
    unit_cost: int
    freight: str
    freight_cost: int
    on_credit: int
    days_late: int = 0
    """The time that was lost in haggling."""

    @property
    def cash(self) -> int:
        return self.quantity * self.unit_cost + self.freight_cost - self.on_credit


def inbound_freight(world: World, product: int, quantity: int, mode: str) -> int:
    return round(world.catalogue.products[product].weight_kg * quantity * rules.INBOUND[mode].cents_per_kg)


def price_line(
    world: World,
    shop: ShopState,
    offer: Offer,
    quantity: int,
    freight: str,
    credit: bool,
    agreed: int | None = None,
) -> Line:
    """Setup purchases are on hand at opening, so they always go at the sea rate."""
    unit_cost = agreed or world.supply.unit_cost(offer, quantity, shop.trust(offer.supplier.id))
    if credit:
        unit_cost = round(unit_cost * (1 + rules.CREDIT_SURCHARGE))
    freight = freight if world.day else "sea"
    on_credit = round(quantity * unit_cost * (1 - rules.CREDIT_DEPOSIT)) if credit else 0
    return Line(
        offer,
        quantity,
        unit_cost,
        freight,
        inbound_freight(world, offer.product, quantity, freight),
        on_credit,
    )


def check_order(world: World, shop: ShopState, offer: Offer, quantity: int) -> None:
    finance.require_no_arrears(world.day, shop, "No supplier takes your orders")
    relation = shop.relations.get(offer.supplier.id)
    if relation and relation.cut_off:
        raise Refusal(f"Supplier {offer.supplier.id} cut you off for not paying. Choose another offer.")
    if quantity < offer.moq:
        raise Refusal(f"Offer {offer.id} has a minimum order of {offer.moq} units.")
    if quantity > world.supply.stock(offer):
        raise Refusal(
            f"Offer {offer.id} has {world.supply.stock(offer)} units in stock today; it refills daily."
        )


def place(world: World, shop: ShopState, lines: Sequence[Line], cause: Cause) -> list[Purchase]:
    """All of the lines, or none."""
    totals: Counter[str] = Counter()
    for line in lines:
        check_order(world, shop, line.offer, line.quantity)
        totals[line.offer.id] += line.quantity
        check_order(world, shop, line.offer, totals[line.offer.id])
        if line.on_credit and shop.trust(line.offer.supplier.id) < rules.TRADE_CREDIT_MIN_TRUST:
            needed = money(round(rules.TRADE_CREDIT_MIN_TRUST * rules.TRUST_SPEND_CENTS))
            raise Refusal(
                f"Supplier {line.offer.supplier.id} gives credit once it has delivered {needed}. Pay cash."
            )
    if sum(line.on_credit for line in lines) > finance.trade_credit_left(shop):
        raise Refusal(f"You have {money(finance.trade_credit_left(shop))} of supplier credit left. Pay cash.")
    shop.require_cash(sum(line.cash for line in lines), "With freight, this purchase")
    return [_book(world, shop, line, cause) for line in lines]


def _book(world: World, shop: ShopState, line: Line, cause: Cause) -> Purchase:
    offer, number = line.offer, f"P{len(shop.purchases) + 1}"
    transit = rules.INBOUND[line.freight].days + line.days_late
    purchase = Purchase(
        id=number,
        offer=offer,
        day=world.day,
        quantity=line.quantity,
        unit_cost=line.unit_cost,
        freight=line.freight,
        freight_cost=line.freight_cost,
        eta=world.day + offer.lead_days + transit if world.day else 1,
        arrives=world.day + offer.true_lead_days + transit if world.day else 1,
        quality=offer.true_quality,
        cause=cause,
        refs=Refs(sku=world.catalogue.products[offer.product].sku, purchase=number),
    )
    postings = (
        (Account.INVENTORY, line.quantity * line.unit_cost),
        (Account.FREIGHT, line.freight_cost),
        (Account.PAYABLES, -line.on_credit),
        (Account.CASH, -line.cash),
    )
    shop.ledger.post(world.day, "purchase", cause, postings, purchase.refs)
    if line.on_credit:
        due = world.day + rules.CREDIT_DAYS
        shop.debts[number] = Debt(
            number, line.on_credit, line.on_credit, due, cause, purchase.refs, offer.supplier.id
        )
    world.supply.take(offer, line.quantity)
    shop.purchases[number] = purchase
    shop.in_transit.append(purchase)
    return purchase


def cancel(world: World, shop: ShopState, purchase: Purchase, cause: Cause, *, free: bool) -> int:
    """Returns the fee. The refund first clears whatever is owed on the purchase."""
    if purchase.status != "in_transit":
        raise Refusal(f"{purchase.id} is already {purchase.status}. Stock on hand can be liquidated.")
    goods = purchase.quantity * purchase.unit_cost
    fee = 0 if free else round(goods * rules.CANCEL_FEE)
    owed = debt.balance if (debt := shop.debts.pop(purchase.id, None)) else 0
    postings = (
        (Account.INVENTORY, -goods),
        (Account.FREIGHT, -purchase.freight_cost),
        (Account.PENALTIES, fee),
        (Account.PAYABLES, owed),
        (Account.CASH, goods + purchase.freight_cost - fee - owed),
    )
    shop.ledger.post(world.day, "purchase_cancelled", cause, postings, purchase.refs)
    world.supply.take(purchase.offer, -purchase.quantity)
    purchase.status = "cancelled"
    shop.in_transit.remove(purchase)
    return fee


def cut(world: World, shop: ShopState, purchase: Purchase, units: int) -> None:
    """Take units that the supplier lacks off today's purchase, and undo their share of all that it cost."""
    share, goods = units / purchase.quantity, units * purchase.unit_cost
    freight = round(purchase.freight_cost * share)
    owed = 0
    if debt := shop.debts.get(purchase.id):
        owed = round(debt.balance * share)
        debt.balance -= owed
        debt.principal -= round(debt.principal * share)
        if not debt.balance:
            del shop.debts[purchase.id]
    postings = (
        (Account.INVENTORY, -goods),
        (Account.FREIGHT, -freight),
        (Account.PAYABLES, owed),
        (Account.CASH, goods + freight - owed),
    )
    shop.ledger.post(world.day, "purchase_cut", purchase.cause, postings, purchase.refs)
    if units == purchase.quantity:
        purchase.status = "cancelled"
        shop.in_transit.remove(purchase)
    else:
        purchase.quantity -= units
        purchase.freight_cost -= freight
