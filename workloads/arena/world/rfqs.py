"""Requests for quotation: large orders on account, which become contracts to ship by a date."""

import math
from statistics import NormalDist

from markethall.workloads.arena.world import compliance, reputation, rules, sales, stock
from markethall.workloads.arena.world.inquiries import popular_listing
from markethall.workloads.arena.world.ledger import Account, Cause
from markethall.workloads.arena.world.records import Buyer, Receivable, Rfq
from markethall.workloads.arena.world.sharing import OnSale, request_slots
from markethall.workloads.arena.world.shop import ShopState
from markethall.workloads.arena.world.state import World

_CENTRAL = (0.01, 0.99)


def loyalty(shop: ShopState, buyer: Buyer) -> float:
    """How much more a buyer offers for the contracts that the shop has fulfilled."""
    return min(rules.LOYALTY_MAX, rules.LOYALTY_STEP * shop.loyalty.get(buyer.id, 0))


def is_open(rfq: Rfq, day: int) -> bool:
    return rfq.status == "open" and day <= rfq.expires


def receive_rfqs(world: World, on_sale: OnSale) -> None:
    """Open requests go to every shop. An invited one goes to the shops that have its product on sale."""
    listings = [listing for own in on_sale.values() for listing in own]
    for slot, key in request_slots(world, "rfq", rules.OPEN_RFQS_PER_DAY + 1):
        buyer = world.buyers[world.luck.whole((0, len(world.buyers) - 1), key, "buyer")]
        if slot < rules.OPEN_RFQS_PER_DAY:
            product = world.luck.pick(world.today.spend[:, buyer.country].tolist(), key, "product")
            asked = list(on_sale)
        elif listings and world.luck.chance(key) < rules.INVITED_RFQ_CHANCE:
            product = popular_listing(world, listings, key, "listing").product
            asked = [shop for shop, own in on_sale.items() if any(one.product == product for one in own)]
        else:
            continue
        for shop in asked:
            rfq = _draw(world, f"R{len(shop.rfqs) + 1}", buyer, product, 1 + loyalty(shop, buyer), key)
            shop.rfqs[rfq.id] = rfq


def _draw(world: World, number: str, buyer: Buyer, product: int, goodwill: float, key: str) -> Rfq:
    luck, fair = world.luck, float(world.today.fair_price[product, buyer.country])
    value = world.rule_set.rfq_cents * math.exp(
        NormalDist(0, rules.RFQ_SPREAD).inv_cdf(luck.between(_CENTRAL, key, "size"))
    )
    target = max(1, round(fair * luck.between(world.rule_set.rfq_target, key, "target") * goodwill))
    return Rfq(
        id=number,
        buyer=buyer,
        product=product,
        quantity=max(1, round(value / fair)),
        target=target,
        ceiling=round(target * luck.between(rules.RFQ_HEADROOM, key, "ceiling")),
        min_quality=round(luck.between(rules.RFQ_MIN_QUALITY, key, "quality"), 2),
        expires=world.day + rules.RFQ_OPEN_DAYS - 1,
        ship_by=min(world.days, world.day + luck.whole(rules.RFQ_SHIP_DAYS, key, "ship")),
        payment_days=luck.whole(rules.RFQ_PAYMENT_DAYS, key, "terms"),
        luck_key=key,
    )


def bid(world: World, shop: ShopState, rfq: Rfq, price: int, cause: Cause) -> None:
    """A bid within the buyer's ceiling signs the contract. A near miss raises the buyer's own offer."""
    rfq.rounds += 1
    patience = world.luck.between(world.rule_set.buyer_walks_above, rfq.luck_key, "patience")
    concession = world.luck.between(world.rule_set.concession, rfq.luck_key, "concession")
    if price <= rfq.ceiling:
        rfq.status, rfq.price, rfq.cause = "signed", price, cause
        shop.contracts.append(rfq)
    elif rfq.rounds >= rules.RFQ_ROUNDS or price > rfq.ceiling * patience:
        rfq.status = "lost"
    else:
        rfq.target += round((rfq.ceiling - rfq.target) * concession)


def fulfil_contracts(world: World, shop: ShopState) -> None:
    """Ship each contract that has its stock. Without a permit it waits until its last day, then is fined."""
    for rfq in list(shop.contracts):
        country, last_day = rfq.buyer.country, world.day >= rfq.ship_by
        lots = [lot for lot in shop.lots.get(rfq.product, []) if lot.quality >= rfq.min_quality]
        cleared = last_day or world.permits.allows(shop, rfq.product, country, world.day)
        if (
            stock.units(lots) >= rfq.quantity
            and cleared
            and not compliance.suspended(shop, country, world.day)
        ):
            sale = sales.Sale(
                rfq.product, country, rfq.quantity, rfq.price, "standard", "contract", rfq.cause, rfq.luck_key
            )
            order = sales.ship(world, shop, sale, lots)
            defaults = world.luck.chance(rfq.luck_key, "default") < rules.DEFAULT_CHANCE[rfq.buyer.grade]
            shop.receivables[order.id] = Receivable(
                order.id, order, rfq.buyer.grade, world.day + rfq.payment_days, defaults
            )
            shop.loyalty[rfq.buyer.id] = shop.loyalty.get(rfq.buyer.id, 0) + 1
            rfq.status = "shipped"
            shop.contracts.remove(rfq)
        elif last_day:
            break_contract(world, shop, rfq, rules.MISSED_CONTRACT_PENALTY, rfq.cause)
            reputation.strike(shop, "missed_contract")


def break_contract(world: World, shop: ShopState, rfq: Rfq, rate: float, cause: Cause) -> int:
    """Among several shops, a token bid is penalised at the buyer's own price, or it could spoil for free."""
    price = max(rfq.price, rfq.target) if len(world.shops) > 1 else rfq.price
    penalty = round(rfq.quantity * price * rate)
    shop.pay(
        world.day,
        "broken_contract",
        cause,
        Account.PENALTIES,
        penalty,
        world.refs(rfq.product, rfq.buyer.country),
    )
    shop.loyalty[rfq.buyer.id] = 0
    rfq.status = "broken"
    shop.contracts.remove(rfq)
    return penalty
