"""Stock on hand: lots at the price paid."""

from collections.abc import Mapping, Sequence

from markethall.workloads.arena.world import rules
from markethall.workloads.arena.world.ledger import Account, Cause
from markethall.workloads.arena.world.records import Listing, Purchase
from markethall.workloads.arena.world.shop import ShopState


def units(lots: Sequence[Purchase]) -> int:
    return sum([lot.remaining for lot in lots])


def mean_quality(lots: Sequence[Purchase]) -> float:
    return sum([lot.remaining * lot.quality for lot in lots]) / max(1, units(lots))


def value_on_hand(shop: ShopState) -> int:
    return sum(lot.remaining * lot.unit_cost for lots in shop.lots.values() for lot in lots)


def lots_for(shop: ShopState, listing: Listing) -> list[Purchase]:
    lots = shop.lots.get(listing.product, [])
    return (
        lots
        if listing.origin is None
        else [lot for lot in lots if lot.offer.supplier.origin == listing.origin]
    )


def set_aside(shop: ShopState, product: int) -> dict[Purchase, int]:
    """Return the units of each lot that signed contracts hold, of the stock that is good enough for them."""
    held: dict[Purchase, int] = {}
    if shop.rule_set.contracts_reserve_any_stock:
        return held
    contracts = [contract for contract in shop.contracts if contract.product == product]
    for contract in sorted(contracts, key=lambda contract: -contract.min_quality):
        wanted = contract.quantity
        for lot in shop.lots.get(product, []):
            if lot.quality >= contract.min_quality:
                taken = min(wanted, lot.remaining - held.get(lot, 0))
                held[lot] = held.get(lot, 0) + taken
                wanted -= taken
    return held


def reserved(shop: ShopState, product: int) -> int:
    """Units that signed contracts keep from other buyers."""
    if shop.rule_set.contracts_reserve_any_stock:
        return sum([contract.quantity for contract in shop.contracts if contract.product == product])
    return sum(set_aside(shop, product).values())


def available(shop: ShopState, listing: Listing) -> int:
    free = units(shop.lots.get(listing.product, [])) - reserved(shop, listing.product)
    if listing.origin is not None:
        held = set_aside(shop, listing.product)
        free = min(free, sum(lot.remaining - held.get(lot, 0) for lot in lots_for(shop, listing)))
    return max(0, free)


def draw(
    shop: ShopState, lots: Sequence[Purchase], quantity: int, held: Mapping[Purchase, int] | None = None
) -> list[tuple[Purchase, int]]:
    """Take units from the lots in turn, leaving those `held`. The caller takes them off the books."""
    parts = []
    for lot in list(lots):
        taken = min(quantity, lot.remaining - (held.get(lot, 0) if held else 0))
        if taken:
            parts.append((lot, taken))
            lot.remaining -= taken
            quantity -= taken
            if not lot.remaining:
                shop.lots[lot.offer.product].remove(lot)
    return parts


def liquidate(day: int, shop: ShopState, lots: Sequence[Purchase], quantity: int, cause: Cause) -> int:
    """Sell to a clearance house at once. Returns the cash raised."""
    raised = 0
    for lot, taken in draw(shop, lots, quantity):
        cost = taken * lot.unit_cost
        cash = cost * rules.LIQUIDATION_PERCENT // 100
        postings = (Account.CASH, cash), (Account.WRITE_OFFS, cost - cash), (Account.INVENTORY, -cost)
        shop.ledger.post(day, "liquidation", cause, postings, lot.refs)
        raised += cash
    return raised
