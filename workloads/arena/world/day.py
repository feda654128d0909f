"""The order of a day."""

from markethall.workloads.arena.world import (
    deliveries,
    finance,
    inquiries,
    market,
    reputation,
    returns,
    rfqs,
    sales,
)
from markethall.workloads.arena.world.ledger import Account
from markethall.workloads.arena.world.records import DayClose
from markethall.workloads.arena.world.rivals import Rivals
from markethall.workloads.arena.world.shop import ShopState
from markethall.workloads.arena.world.state import World


def end_day(world: World) -> market.Trading | None:
    """Trade and close today, then open tomorrow. Setup has no trade and no costs."""
    if world.day and (len(world.shops) > 1 or any(shop.listings for shop in world.shops)):
        world.disturb_rivals()
    trading, rivals_tomorrow = None, world.known_rivals.get(world.day + 1)
    if world.day:
        for shop in _trading(world):
            rfqs.fulfil_contracts(world, shop)
        if rivals_tomorrow is None:
            trading = market.trade(world, _trading(world))
        for shop in _trading(world):
            _evening(world, shop)
    for shop in world.shops:
        shop.closes.append(
            DayClose(shop.ledger.net_worth_cents, shop.cash, shop.ledger.balances[Account.INVENTORY])
        )
    world.day += 1
    if not world.done:
        _dawn(world, rivals_tomorrow)
        for shop in _trading(world):
            _morning(world, shop)
        on_sale = {shop: market.on_sale(world, shop) for shop in _trading(world)}
        inquiries.receive_inquiries(world, on_sale)
        rfqs.receive_rfqs(world, on_sale)
    return trading


def _trading(world: World) -> list[ShopState]:
    return [shop for shop in world.shops if not shop.bankrupt]


def _evening(world: World, shop: ShopState) -> None:
    inquiries.expire_inquiries(world.day, shop)
    returns.expire_returns(world, shop)
    finance.charge_running_costs(world.day, shop)
    finance.service_debts(world.day, shop)
    finance.enforce_solvency(world.day, shop)
    reputation.fade_strikes(shop)


def _dawn(world: World, known_rivals: Rivals | None) -> None:
    world.today = world.demand.on(world.day)
    world.duties = world.tariffs.on(world.day)
    world.supply.open_day(world.day)
    world.open_rivals(known_rivals)


def _morning(world: World, shop: ShopState) -> None:
    deliveries.receive_goods(world, shop)
    returns.receive_returns(world, shop, sales.deliver_orders(world, shop))
    finance.collect_receivables(world.day, shop)
