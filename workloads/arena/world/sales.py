"""From a sale to its money: landed cost, escrow, delivery and the export rebate."""

from collections.abc import Sequence
from typing import NamedTuple

from markethall.workloads.arena.world import compliance, reputation, rules, stock
from markethall.workloads.arena.world.atlas import atlas
from markethall.workloads.arena.world.ledger import Account, Cause, Posting, Refs
from markethall.workloads.arena.world.records import Purchase, SalesOrder
from markethall.workloads.arena.world.shop import ShopState
from markethall.workloads.arena.world.state import World


class Sale(NamedTuple):
    """An agreed sale that has yet to ship."""

    product: int
    country: int
    quantity: int
    price: int
    freight: str
    channel: str
    """A segment's name, "inquiry" or "contract". Contracts are paid on account, the rest through escrow."""
    cause: Cause
    luck_key: str


class SellingCosts(NamedTuple):
    """What a sale costs the shop besides the goods, in cents."""

    freight: int
    duty: int
    inspection: int
    commission: int


def commission_rate(sales_cents: int) -> float:
    return next(rate for floor, rate in reversed(rules.COMMISSION_TIERS) if sales_cents >= floor)


def outbound_freight(world: World, product: int, country: int, quantity: int, mode: str) -> int:
    kg = world.catalogue.products[product].weight_kg * quantity
    return round(kg * rules.OUTBOUND[mode].cents_per_kg * atlas().countries[country].distance)


def selling_costs(world: World, shop: ShopState, sale: Sale, origin: int, quantity: int) -> SellingCosts:
    value = quantity * sale.price
    regulated = world.permits.needed[sale.product][sale.country] is not None
    return SellingCosts(
        outbound_freight(world, sale.product, sale.country, quantity, sale.freight),
        round(value * world.duty(origin, sale.product, sale.country)),
        round(value * rules.INSPECTION_RATE) if regulated else 0,
        round(value * commission_rate(-shop.ledger.balances[Account.SALES])),
    )


def rebate(origin: int, country: int, goods_cents: int) -> int:
    """In proportion to cost and rounded down, so that splitting an order gains nothing."""
    home = atlas().origins[origin]
    eligible = home.rebate and home.name != atlas().countries[country].name
    return goods_cents * rules.REBATE_PERCENT // 100 if eligible else 0


def by_duty(world: World, lots: Sequence[Purchase], country: int) -> list[Purchase]:
    """The order in which lots ship: lowest duty first, then oldest."""
    if len(lots) == 1:
        return list(lots)
    return sorted(lots, key=lambda lot: world.duty(lot.offer.supplier.origin, lot.offer.product, country))


def ship(world: World, shop: ShopState, sale: Sale, lots: Sequence[Purchase]) -> SalesOrder:
    """The lots must hold enough."""
    held = None if sale.channel == "contract" else stock.set_aside(shop, sale.product)
    parts = stock.draw(shop, by_duty(world, lots, sale.country), sale.quantity, held)
    number = f"D{len(shop.orders) + 1}"
    sku, place = world.catalogue.products[sale.product].sku, atlas().countries[sale.country].name
    order = SalesOrder(
        id=number,
        day=world.day,
        product=sale.product,
        country=sale.country,
        channel=sale.channel,
        quantity=sale.quantity,
        value=sale.quantity * sale.price,
        freight=sale.freight,
        arrives=world.day + rules.OUTBOUND[sale.freight].days,
        cause=sale.cause,
        luck_key=sale.luck_key,
        refs=Refs(sku, place, parts[0][0].id, number),
    )
    for lot, quantity in parts:
        postings = _book(world, shop, sale, order, lot, quantity)
        shop.ledger.post(world.day, "sale", sale.cause, postings, Refs(sku, place, lot.id, number))
    shop.orders[order.id] = order
    shop.arriving.setdefault(order.arrives, []).append(order)
    if not world.permits.allows(shop, sale.product, sale.country, world.day):
        compliance.punish(shop, order)
    if order.rebate:
        shop.unclaimed.append(order)
    return order


def _book(
    world: World, shop: ShopState, sale: Sale, order: SalesOrder, lot: Purchase, quantity: int
) -> tuple[Posting, ...]:
    """Add one lot's part to the order."""
    origin = lot.offer.supplier.origin
    value, goods = quantity * sale.price, quantity * lot.unit_cost
    costs = selling_costs(world, shop, sale, origin, quantity)
    net = value - sum(costs)
    on_account = sale.channel == "contract"
    held = value if on_account else max(0, net)
    order.goods += goods
    order.costs += value - net
    order.escrow += 0 if on_account else held
    order.quality += lot.quality * quantity / sale.quantity
    order.rebate += rebate(origin, sale.country, goods)
    return (
        (Account.RECEIVABLES if on_account else Account.ESCROW, held),
        (Account.CASH, net - held),
        (Account.SALES, -value),
        (Account.FREIGHT, costs.freight),
        (Account.TARIFFS, costs.duty),
        (Account.COMPLIANCE, costs.inspection),
        (Account.COMMISSION, costs.commission),
        (Account.GOODS, goods),
        (Account.INVENTORY, -goods),
    )


def deliver_orders(world: World, shop: ShopState) -> list[SalesOrder]:
    """Today's arrivals release their escrow and are reviewed."""
    orders = shop.arriving.pop(world.day, [])
    for order in orders:
        order.status = "delivered"
        shop.pay(world.day, "escrow_release", order.cause, Account.ESCROW, -order.escrow, order.refs)
        reputation.review(shop, order, world.luck)
    return orders


def claimable(shop: ShopState) -> list[SalesOrder]:
    """Delivered, with no refund made and no return open."""
    return [order for order in shop.unclaimed if order.status == "delivered"]


def claim_rebates(day: int, shop: ShopState, cause: Cause) -> int:
    orders = claimable(shop)
    for order in orders:
        shop.pay(day, "rebate", cause, Account.REBATES, -order.rebate, order.refs)
    shop.unclaimed = [order for order in shop.unclaimed if order.status in ("shipped", "return_open")]
    return sum(order.rebate for order in orders)
