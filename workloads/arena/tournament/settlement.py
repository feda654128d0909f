"""Settling, at the close, what several shops wanted on the same day. No rule here looks at who came first."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from markethall.workloads.arena.world import inquiries, rfqs, sourcing
from markethall.workloads.arena.world.records import Inquiry, Purchase, Rfq
from markethall.workloads.arena.world.shop import ShopState
from markethall.workloads.arena.world.state import World


@dataclass
class Settled:
    """What the close decided for one shop, as its report of the day tells it."""

    purchases_cut: list[str] = field(default_factory=list)
    rfqs_won: list[str] = field(default_factory=list)
    rfqs_outbid: list[str] = field(default_factory=list)
    inquiries_won: list[str] = field(default_factory=list)
    inquiries_lost: list[str] = field(default_factory=list)


Outcomes = Mapping[ShopState, Settled]


def settle(world: World, awaited_this_morning: Sequence[Purchase]) -> Outcomes:
    """Share out the suppliers' stock, and award each RFQ and inquiry to one shop at most."""
    outcomes = {shop: Settled() for shop in world.shops}
    for purchase in awaited_this_morning:
        if purchase.status == "cancelled":
            world.supply.take(purchase.offer, -purchase.quantity)
    _ration_stock(world, outcomes)
    _award_rfqs(world, outcomes)
    _award_inquiries(world, outcomes)
    return outcomes


def equal_share(orders: Sequence[int], stock: int) -> int:
    """Return the most that any one buyer gets, when each gets an equal share or, if less, all it ordered.

    Ordering more than one wants gains nothing under this rule, as it would with shares in proportion.
    """
    for served, order in enumerate(sorted(orders)):
        share = stock // (len(orders) - served)
        if order > share:
            return share
        stock -= order
    return max(orders)


def _ration_stock(world: World, outcomes: Outcomes) -> None:
    ordered: defaultdict[str, Counter[ShopState]] = defaultdict(Counter)
    for shop in world.shops:
        for purchase in shop.in_transit:
            if purchase.day == world.day:
                ordered[purchase.offer.id][shop] += purchase.quantity
    for offer_id, orders in sorted(ordered.items()):
        offer = world.catalogue.offers[offer_id]
        most = equal_share(list(orders.values()), world.supply.stock(offer))
        for shop, units in orders.items():
            world.supply.take(offer, min(units, most))
            if units > most:
                _cut_latest_first(world, shop, offer_id, units - most, outcomes[shop])


def _cut_latest_first(world: World, shop: ShopState, offer_id: str, excess: int, outcome: Settled) -> None:
    for purchase in shop.in_transit[::-1]:
        if excess and purchase.offer.id == offer_id and purchase.day == world.day:
            units = min(excess, purchase.quantity)
            outcome.purchases_cut.append(f"{purchase.id} by {units} of {purchase.quantity} units")
            sourcing.cut(world, shop, purchase, units)
            excess -= units


def _lottery(world: World, key: str, shop: ShopState) -> float:
    return world.luck.chance(key, "tie", world.shops.index(shop))


def _award_rfqs(world: World, outcomes: Outcomes) -> None:
    """The buyer keeps the lowest price, less the premium that it gives that shop for loyalty."""
    copies: defaultdict[str, dict[ShopState, Rfq]] = defaultdict(dict)
    for shop in world.shops:
        for rfq in shop.rfqs.values():
            if world.day <= rfq.expires and not rfq.awarded:
                copies[rfq.luck_key][shop] = rfq
    for key, offered in copies.items():
        bids = {
            shop: (rfq.price / (1 + rfqs.loyalty(shop, rfq.buyer)), _lottery(world, key, shop))
            for shop, rfq in offered.items()
            if rfq.status == "signed"
        }
        winner = min(bids, key=bids.__getitem__, default=None)
        for shop, rfq in offered.items():
            rfq.awarded = winner is not None
            if shop is winner:
                outcomes[shop].rfqs_won.append(rfq.id)
                continue
            rfq.price = 0  # Whether it was outbid or backed out the same day, it has won nothing.
            if rfq.status == "signed":
                shop.contracts.remove(rfq)
                outcomes[shop].rfqs_outbid.append(rfq.id)
            if winner and rfq.status in ("open", "signed"):
                rfq.status = "lost"


def _award_inquiries(world: World, outcomes: Outcomes) -> None:
    """The buyer takes the cheapest acceptable offer that can be filled. Older inquiries go first."""
    copies: defaultdict[tuple[int, str], dict[ShopState, Inquiry]] = defaultdict(dict)
    for shop in world.shops:
        for inquiry in shop.inquiries.values():
            if inquiry.status in ("open", "offered"):
                copies[inquiry.day, inquiry.luck_key][shop] = inquiry
    for (_, key), asked in sorted(copies.items()):
        bids = {
            shop: (inquiry.offer.price, _lottery(world, key, shop))
            for shop, inquiry in asked.items()
            if inquiry.offer
        }
        is_taken = False
        for shop in sorted(bids, key=bids.__getitem__):
            if not is_taken and inquiries.fill_offer(world, shop, asked[shop]):
                is_taken = True
                outcomes[shop].inquiries_won.append(asked[shop].id)
            else:
                asked[shop].status = "declined"
                outcomes[shop].inquiries_lost.append(asked[shop].id)
        for inquiry in asked.values():
            if is_taken and inquiry.status == "open":
                inquiry.status = "taken"
