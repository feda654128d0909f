"""Goods on their way in, what goes wrong with them, and the suppliers' messages about it."""

from markethall.workloads.arena.world import rules, sourcing
from markethall.workloads.arena.world.ledger import Account, Cause
from markethall.workloads.arena.world.records import Purchase, SupplierMessage
from markethall.workloads.arena.world.refusal import Refusal, money
from markethall.workloads.arena.world.shop import ShopState
from markethall.workloads.arena.world.state import World


def is_open(message: SupplierMessage, day: int) -> bool:
    waiting = message.kind == "shortfall" or message.purchase.status == "in_transit"
    return message.status == "open" and day <= message.expires and waiting


def receive_goods(world: World, shop: ShopState) -> None:
    for purchase in list(shop.in_transit):
        if purchase.day:
            _incidents(world, shop, purchase)
        if purchase.arrives <= world.day:
            _receive(world, shop, purchase)
        elif purchase.eta <= world.day:
            purchase.eta = purchase.arrives
            shop.relation(purchase.offer.supplier.id).problems += 1
            text = (
                f"We have missed our date and now expect day {purchase.eta}. You may cancel free of charge."
            )
            _send(world, shop, "late", purchase, text, ("cancel", "wait"), purchase.eta - 1)


def _incidents(world: World, shop: ShopState, purchase: Purchase) -> None:
    """Luck is keyed by offer and day, so that splitting an order re-rolls nothing."""
    key = purchase.offer.id, purchase.day
    if world.day == purchase.day + 1:
        if world.luck.chance("delay", *key) < rules.DELAY_CHANCE:
            _delay(
                world,
                shop,
                purchase,
                world.luck.whole(rules.DELAY_DAYS, "delay days", *key),
                "Our line is down",
            )
        if world.luck.chance("substitution", *key) < rules.SUBSTITUTION_CHANCE:
            _substitute(world, shop, purchase)
    if purchase.freight == "sea" and not purchase.held_at_port:
        for story in world.news.in_force("port_disruption", world.day):
            if story.origin == purchase.offer.supplier.origin:
                purchase.held_at_port = True
                _delay(world, shop, purchase, round(story.size), "The port is closed")
                break


def _substitute(world: World, shop: ShopState, purchase: Purchase) -> None:
    luck, rule_set, key = world.luck, world.rule_set, (purchase.offer.id, purchase.day)
    loss = round(luck.between(rule_set.substitution_loss, "substitute's loss", *key), 2)
    days = luck.whole(rule_set.rejection_days, "rejection days", *key)
    discount = luck.between(rule_set.substitution_discount, "substitute's discount", *key)
    purchase.quality = round(max(0.0, purchase.quality - loss), 2)
    purchase.discount = round(purchase.quantity * purchase.unit_cost * discount)
    wait = "a day" if days == 1 else f"{days} days"
    text = f"We will use a material of lower quality unless you reject it, which adds {wait}."
    if purchase.discount:
        text += f" It is {loss} lower, and we would pay back {money(purchase.discount)} on delivery."
    message = _send(world, shop, "substitution", purchase, text, ("reject", "accept"), purchase.eta - 1)
    message.days, message.cents, message.quality_loss = days, purchase.discount, loss


def _delay(world: World, shop: ShopState, purchase: Purchase, days: int, reason: str) -> None:
    purchase.eta += days
    purchase.arrives += days
    rate = world.luck.between(world.rule_set.expedite_fee, "expedite fee", purchase.offer.id, purchase.day)
    fee = round(purchase.quantity * purchase.unit_cost * rate)
    text = (
        f"{reason}: {days} days late, now day {purchase.eta}. "
        f"Expedite for {money(fee)} to undo the delay, or cancel free of charge."
    )
    message = _send(world, shop, "delay", purchase, text, ("expedite", "cancel", "wait"), purchase.eta - 1)
    message.days, message.cents = days, fee


def _receive(world: World, shop: ShopState, purchase: Purchase) -> None:
    offer, relation = purchase.offer, shop.relation(purchase.offer.supplier.id)
    shop.in_transit.remove(purchase)
    purchase.status, purchase.eta = "delivered", world.day
    purchase.received = purchase.remaining = max(1, round(purchase.quantity * offer.fill))
    shop.lots.setdefault(offer.product, []).append(purchase)
    relation.spend += purchase.received * purchase.unit_cost
    relation.deliveries += 1
    missing = (purchase.quantity - purchase.received) * purchase.unit_cost
    postings = (Account.WRITE_OFFS, missing), (Account.INVENTORY, -missing)
    shop.ledger.post(world.day, "short_delivery", purchase.cause, postings, purchase.refs)
    shop.pay(
        world.day,
        "substitute_discount",
        purchase.cause,
        Account.SUPPLIER_CLAIMS,
        -purchase.discount,
        purchase.refs,
    )
    poor = offer.quality - offer.true_quality > rules.SHORTFALL_TOLERANCE
    if missing or poor:
        relation.problems += 1
        substandard = purchase.received * purchase.unit_cost if poor else 0
        claim = round(missing * rules.CLAIM_FOR_MISSING + substandard * rules.CLAIM_FOR_QUALITY)
        text = (
            f"Received {purchase.received} of {purchase.quantity} units, of quality {purchase.quality} "
            f"against {offer.quality} advertised. A claim would bring {money(claim)}."
        )
        expires = world.day + rules.CLAIM_DAYS
        _send(world, shop, "shortfall", purchase, text, ("claim", "accept"), expires).cents = claim


def _send(
    world: World,
    shop: ShopState,
    kind: str,
    purchase: Purchase,
    text: str,
    options: tuple[str, ...],
    expires: int,
) -> SupplierMessage:
    number = f"M{len(shop.messages) + 1}"
    shop.messages[number] = SupplierMessage(number, world.day, kind, purchase, text, options, expires)
    return shop.messages[number]


def respond(world: World, shop: ShopState, message: SupplierMessage, action: str, cause: Cause) -> None:
    purchase = message.purchase
    if not is_open(message, world.day):
        raise Refusal(f"{message.id} is no longer open.")
    if action not in message.options:
        raise Refusal(f"The choices for {message.id} are {', '.join(message.options)}.")
    if action == "expedite":
        shop.require_cash(message.cents, "Expediting")
        shop.pay(world.day, "expediting", cause, Account.FREIGHT, message.cents, purchase.refs)
        purchase.eta = max(world.day + 1, purchase.eta - message.days)
        purchase.arrives = max(world.day + 1, purchase.arrives - message.days)
    elif action == "cancel":
        sourcing.cancel(world, shop, purchase, cause, free=True)
    elif action == "reject":
        purchase.quality, purchase.discount = purchase.offer.true_quality, 0
        purchase.eta += message.days
        purchase.arrives += message.days
    elif action == "claim":
        shop.pay(world.day, "supplier_claim", cause, Account.SUPPLIER_CLAIMS, -message.cents, purchase.refs)
    message.status = action
