"""Quotes: a supplier concedes towards a hidden floor, and walks away from an insult."""

from markethall.workloads.arena.world import rules, sourcing
from markethall.workloads.arena.world.catalogue import Offer
from markethall.workloads.arena.world.records import Quote
from markethall.workloads.arena.world.refusal import Refusal
from markethall.workloads.arena.world.shop import ShopState
from markethall.workloads.arena.world.state import World


def status(quote: Quote, day: int) -> str:
    return "expired" if quote.status == "open" and day > quote.expires else quote.status


def request(world: World, shop: ShopState, offer: Offer, quantity: int) -> Quote:
    sourcing.check_order(world, shop, offer, quantity)
    supplier = offer.supplier.id
    if known := shop.relations.get(supplier):
        if world.day < known.no_quotes_until:
            raise Refusal(
                f"{supplier} will not quote until day {known.no_quotes_until}. Its list price still holds."
            )
        if (last := known.quotes.get(offer.id)) and status(last, world.day) == "open":
            raise Refusal(f"Quote {last.id} for {offer.id} is still open. Answer it with respond_quote.")
        # Otherwise a shop could buy, cancel for nothing and bid a little lower, until it knew the floor.
        if last and world.rule_set.room_changes_daily and last.expires == world.day + rules.QUOTE_VALID_DAYS:
            raise Refusal(f"{offer.id} is quoted once a day. Its list price still holds.")
    asked = world.supply.unit_cost(offer, quantity, shop.trust(supplier))
    key = (offer.id, world.day) if world.rule_set.room_changes_daily else (offer.id,)
    room = world.luck.between(rules.QUOTE_ROOM, "quote room", *key)
    floor = max(1, round(asked * (1 - room - rules.QUOTE_ROOM_FROM_TRUST * shop.trust(supplier))))
    quote = Quote(
        f"Q{len(shop.quotes) + 1}", offer, quantity, asked, floor, world.day + rules.QUOTE_VALID_DAYS
    )
    shop.quotes[quote.id] = shop.relation(supplier).quotes[offer.id] = quote
    return quote


def counter(world: World, shop: ShopState, quote: Quote, bid: int) -> str:
    """Returns the supplier's answer. The quote's price is then what accepting it would cost."""
    if quote.rounds >= rules.QUOTE_ROUNDS:
        raise Refusal(f"{quote.id} is a final offer: accept or decline it.")
    quote.rounds += 1
    if bid >= quote.floor:
        quote.price, quote.rounds = min(bid, quote.price), rules.QUOTE_ROUNDS
        return "agreed"
    key = quote.offer.id, quote.expires, quote.rounds
    if bid < quote.floor * world.luck.between(world.rule_set.supplier_walks_below, "patience", *key):
        end_talks(world, shop, quote, "withdrawn")
        return "walked_away"
    concession = world.luck.between(world.rule_set.concession, "concession", *key)
    quote.price -= round((quote.price - quote.floor) * concession)
    return "countered"


def end_talks(world: World, shop: ShopState, quote: Quote, outcome: str) -> None:
    """Talks that end with no order cool the supplier off, so that its floor cannot be probed for free."""
    quote.status = outcome
    shop.relation(quote.offer.supplier.id).no_quotes_until = world.day + rules.QUOTE_COOL_OFF_DAYS
