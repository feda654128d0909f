"""How a market grows when several shops share it."""

import math
from collections.abc import Iterator, Mapping

from markethall.workloads.arena.world.records import Listing
from markethall.workloads.arena.world.shop import ShopState
from markethall.workloads.arena.world.state import World

OnSale = Mapping[ShopState, list[Listing]]
"""The listings that each trading shop has on sale."""


def market_size(shops: int) -> float:
    """Return a market's size, as a multiple of a solo shop's. Each shop after the first adds a quarter."""
    return 1 + (shops - 1) / 4


def request_slots(world: World, kind: str, slots: int) -> Iterator[tuple[int, str]]:
    """Yield each of today's chances of an RFQ or an inquiry: which of a solo shop's it is, and its key."""
    size = market_size(len(world.shops))
    for copy in range(math.ceil(size)):
        for slot in range(slots):
            key = f"{kind} {world.day} {copy * slots + slot}"
            if copy + 1 <= size or world.luck.chance(key, "part") < size - copy:
                yield slot, key
