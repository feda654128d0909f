"""How shops look to each other: as further rivals, with the listings that they had on sale this morning."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from markethall.workloads.arena.world import market, reputation, rules, stock
from markethall.workloads.arena.world.atlas import Flags, Floats
from markethall.workloads.arena.world.rivals import Rivals
from markethall.workloads.arena.world.shop import ShopState
from markethall.workloads.arena.world.state import World

SCRIPTED_RIVALS = sum(count for _, count in rules.RIVAL_TIERS)


def rival_id(seat: int) -> str:
    """Return the name under which the others see a seat's shop. Seats are numbered from 1."""
    return f"V{SCRIPTED_RIVALS + seat}"


class Storefront(NamedTuple):
    """All that is public of one shop. The arrays are by product and country."""

    seat: int
    stars: float
    price: Floats
    """Zero where nothing is on sale."""
    quality: Floats
    delivery_days: Floats
    advertises: Flags
    readiness: Floats
    """By product: the stock, as a share of what sold yesterday, up to 1."""


def storefront(world: World, shop: ShopState, seat: int, sold_yesterday: Counter[int]) -> Storefront:
    """Take down what the shop shows to buyers now."""
    listings = [] if shop.bankrupt else market.on_sale(world, shop)
    price, quality, days = np.zeros((3, *world.today.spend.shape))
    cells = [listing.product for listing in listings], [listing.country for listing in listings]
    price[cells] = [listing.price for listing in listings]
    quality[cells] = np.round(market.qualities(shop, listings), 2)
    days[cells] = [rules.OUTBOUND[listing.freight].days for listing in listings]
    advertises = np.zeros(price.shape, dtype=bool)
    advertises[:, [country for country, campaign in shop.campaigns.items() if campaign.budget]] = True
    readiness = np.ones(len(price))
    for product, units in sold_yesterday.items():
        readiness[product] = min(1, stock.units(shop.lots.get(product, [])) / units)
    return Storefront(seat, round(reputation.stars(shop), 1), price, quality, days, advertises, readiness)


class SeenRivals(Rivals):
    """The scripted rivals and the other shops together, for the tools to read. It cannot trade.

    Each shop takes one more seller slot of every product.
    """

    def __init__(self, scripted: Rivals, others: Sequence[Storefront], seats: int) -> None:
        self._scripted, self._others = scripted, others
        self._levels = None
        self.price = self._joined(scripted.price, [other.price for other in others])
        self.selling = self._joined(scripted.selling, [other.price > 0 for other in others])
        self.quality = self._joined(scripted.quality, [other.quality for other in others])
        self.delivery_days = self._joined(scripted.delivery_days, [other.delivery_days for other in others])
        self.advertises = self._joined(scripted.advertises, [other.advertises for other in others])
        owners = [SCRIPTED_RIVALS + other.seat - 1 for other in others]
        self.owner = np.hstack([scripted.owner, np.tile(owners, (len(scripted.owner), 1))])
        self.stars = np.concatenate([scripted.stars, np.zeros(seats)])
        self.stars[owners] = [other.stars for other in others]

    def _joined(self, scripted: NDArray[Any], others: Sequence[NDArray[Any]]) -> NDArray[Any]:
        every_country = np.broadcast_to(scripted, self._scripted.price.shape)
        return np.concatenate([every_country, *(other[:, None, :] for other in others)], axis=1)

    @property
    def readiness(self) -> Floats:
        return np.column_stack([self._scripted.readiness, *(other.readiness for other in self._others)])
