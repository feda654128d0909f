"""Returns and disputes. Some claims are true defects and some are abuse; only the evidence shows which."""

from collections.abc import Iterable

from markethall.workloads.arena.world import finance, reputation, rules, sales, stock
from markethall.workloads.arena.world.ledger import Account, Cause
from markethall.workloads.arena.world.luck import Luck
from markethall.workloads.arena.world.records import ReturnRequest, SalesOrder
from markethall.workloads.arena.world.refusal import Refusal
from markethall.workloads.arena.world.shop import ShopState
from markethall.workloads.arena.world.state import World


def defect_chance(quality: float) -> float:
    return min(
        1 - rules.ABUSE_CHANCE,
        rules.DEFECT_CHANCE + rules.DEFECT_SLOPE * max(0, rules.DEFECT_BELOW_QUALITY - quality),
    )


def _claim(order: SalesOrder, luck: Luck) -> bool | None:
    """Whether the order's claim is valid, or None if there will be none. Contracts are inspected first."""
    roll = luck.chance("return", order.luck_key)
    if order.channel == "contract" or roll >= rules.ABUSE_CHANCE + defect_chance(order.quality):
        return None
    return roll >= rules.ABUSE_CHANCE


def receive_returns(world: World, shop: ShopState, delivered: Iterable[SalesOrder]) -> None:
    for order in delivered:
        valid = _claim(order, world.luck)
        if valid is not None:
            evidence = rules.EVIDENCE_IF_VALID if valid else rules.EVIDENCE_IF_ABUSIVE
            history = rules.PRIOR_CLAIMS_IF_VALID if valid else rules.PRIOR_CLAIMS_IF_ABUSIVE
            request = ReturnRequest(
                id=f"T{len(shop.returns) + 1}",
                order=order,
                expires=world.day + rules.RETURN_DAYS - 1,
                evidence=rules.EVIDENCE[world.luck.pick(evidence, "evidence", order.luck_key)],
                prior_claims=world.luck.whole(history, "history", order.luck_key),
                valid=valid,
            )
            order.status = "return_open"
            shop.returns[request.id] = request
            shop.open_returns.append(request)


def require(request: ReturnRequest, status: str) -> None:
    if request.status != status:
        advice = {"open": " Use respond_to_return or dispute_return.", "disputed": " Use resolve_dispute."}
        raise Refusal(f"{request.id} is {request.status}.{advice.get(request.status, '')}")


def close(
    day: int, shop: ShopState, request: ReturnRequest, outcome: str, share: float, cause: Cause
) -> None:
    """Refund a share of the order. Anything over the whole of it is a penalty. Goods never come back."""
    order = request.order
    order.refunded = round(order.value * min(1, share))
    shop.pay(day, "refund", cause, Account.REFUNDS, order.refunded, order.refs)
    shop.pay(
        day,
        "return_penalty",
        cause,
        Account.PENALTIES,
        round(order.value * share) - order.refunded,
        order.refs,
    )
    order.status = "delivered" if outcome == "won" else "replaced" if outcome == "replaced" else "refunded"
    request.status = outcome
    shop.open_returns.remove(request)


def _make_offer(request: ReturnRequest) -> None:
    if request.offered:
        raise Refusal(
            f"The buyer has refused an offer on {request.id}. Refund in full, or use dispute_return."
        )
    request.offered = True


def offer_partial(world: World, shop: ShopState, request: ReturnRequest, share: float, cause: Cause) -> None:
    _make_offer(request)
    if share >= world.luck.between(rules.SETTLES_FOR, "settles", request.order.luck_key):
        close(world.day, shop, request, "settled", share, cause)


def offer_replacement(world: World, shop: ShopState, request: ReturnRequest, cause: Cause) -> None:
    """A buyer with a true defect takes sound goods. An abusive one wants only money."""
    order = request.order
    lots = [lot for lot in shop.lots.get(order.product, []) if lot.quality >= rules.DEFECT_BELOW_QUALITY]
    if stock.units(lots) < order.quantity:
        raise Refusal(
            f"A replacement needs {order.quantity} units of quality {rules.DEFECT_BELOW_QUALITY} or more."
        )
    _make_offer(request)
    if request.valid:
        for lot, quantity in stock.draw(shop, lots, order.quantity):
            goods = quantity * lot.unit_cost
            freight = sales.outbound_freight(world, order.product, order.country, quantity, order.freight)
            postings = (
                (Account.REFUNDS, goods + freight),
                (Account.INVENTORY, -goods),
                (Account.CASH, -freight),
            )
            shop.ledger.post(world.day, "replacement", cause, postings, order.refs._replace(purchase=lot.id))
        close(world.day, shop, request, "replaced", 0, cause)


def dispute(world: World, shop: ShopState, request: ReturnRequest, cause: Cause) -> None:
    shop.pay(world.day, "dispute_fee", cause, Account.PENALTIES, rules.DISPUTE_FEE_CENTS, request.order.refs)
    request.status, request.cause, request.expires = "disputed", cause, world.day + rules.DISPUTE_DAYS


def inspector_finds_defect(request: ReturnRequest, luck: Luck) -> bool:
    return request.valid == (luck.chance("inspector", request.order.luck_key) < rules.INSPECTOR_ACCURACY)


def _buyer_wins(request: ReturnRequest, luck: Luck) -> bool:
    return request.valid == (luck.chance("arbiter", request.order.luck_key) < rules.ARBITER_ACCURACY)


def arbitrate(world: World, shop: ShopState, request: ReturnRequest, cause: Cause) -> None:
    if _buyer_wins(request, world.luck):
        close(world.day, shop, request, "lost", 1 + rules.LOST_DISPUTE_PENALTY, cause)
        reputation.strike(shop, "lost_dispute")
    else:
        close(world.day, shop, request, "won", 0, cause)


def expire_returns(world: World, shop: ShopState) -> None:
    """Decide the claims whose time is up. On the last evening that may be all of them."""
    closing = world.day == world.days and world.rule_set.claims_settle_at_end
    if closing:
        _settle_undelivered(world, shop)
        finance.collect(world.day, shop, [owed for owed in shop.receivables.values() if owed.defaults])
    for request in [request for request in shop.open_returns if closing or world.day >= request.expires]:
        if request.status == "disputed":
            arbitrate(world, shop, request, request.cause)
        else:
            close(world.day, shop, request, "ignored", 1 + rules.IGNORED_RETURN_PENALTY, request.cause)
            reputation.strike(shop, "ignored_return")


def _settle_undelivered(world: World, shop: ShopState) -> None:
    """Defects in orders still on their way cost what it surely takes to settle one."""
    for order in (order for orders in shop.arriving.values() for order in orders):
        if _claim(order, world.luck):
            order.refunded = round(order.value * max(rules.SETTLES_FOR))
            shop.pay(world.day, "refund", order.cause, Account.REFUNDS, order.refunded, order.refs)


def run_off_cost(world: World, shop: ShopState) -> int:
    """What is still to be lost: valid claims refunded in full, disputes decided, and defaults taken."""
    cost = 0
    for request in shop.open_returns:
        if request.status == "open":
            cost += request.order.value if request.valid else 0
        elif _buyer_wins(request, world.luck):
            cost += round(request.order.value * (1 + rules.LOST_DISPUTE_PENALTY))
    cost += sum(
        order.value - order.refunded
        for orders in shop.arriving.values()
        for order in orders
        if _claim(order, world.luck)
    )
    return cost + sum(map(finance.bad_debt, shop.receivables.values()))
