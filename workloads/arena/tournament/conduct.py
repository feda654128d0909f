"""What a match's books show of how the shops competed: price levels, buyers' surplus and concentration.

Only sales at listed prices count, since contracts and inquiries are priced one by one.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from markethall.workloads.arena.tournament.equilibrium import Sellers, competitive_prices, monopoly_prices
from markethall.workloads.arena.world import choice, rules, sales
from markethall.workloads.arena.world.atlas import Flags, Floats, Ints, atlas
from markethall.workloads.arena.world.ledger import Account
from markethall.workloads.arena.world.market import Trading, Window
from markethall.workloads.arena.world.records import SalesOrder
from markethall.workloads.arena.world.shop import ShopState
from markethall.workloads.arena.world.state import World

_SEGMENTS = {segment.name: index for index, segment in enumerate(rules.SEGMENTS)}
STOCK_DAYS = 10
"""A shop needs stock, on hand and on its way, for this many days of sales. Any more is spare."""
_RECENT_DAYS = 5
_LEAST_KEPT = 0.05
"""Under a duty that takes the whole price, both levels come out at the highest price that anyone pays."""


class MatchConduct(TypedDict):
    """The figures of one match, in dollars. Each list has a value for every day from day 1.

    A market is one product in one country. It is contested on a day when several shops have it on sale.
    """

    sales: list[float]
    surplus: list[float]
    """What buyers gained from the shops, over having only the scripted rivals."""
    contested_fair: list[float]
    """What the units sold in contested markets would have cost at the buyers' fair price."""
    contested_listed: list[float]
    """The same units at the shops' listed prices."""
    contested_competitive: list[float]
    contested_monopoly: list[float]
    concentration: float | None
    """The Herfindahl index of the shops' sales in a market, averaged over markets by their sales."""


class _Books(NamedTuple):
    """One shop's stock before the day's trade, by product."""

    cost: Floats
    """Of a unit, with the freight that brought it."""
    origin: Ints
    commission: float


class ConductMeter:
    """Follows a match's trade day by day. It reads the world, and changes nothing."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._weight = np.array([product.weight_kg for product in world.catalogue.products])
        self._distance = np.array([country.distance for country in atlas().countries])
        regulated = [[permit is not None for permit in row] for row in world.permits.needed]
        self._inspection = np.where(regulated, rules.INSPECTION_RATE, 0)
        self._books: dict[ShopState, _Books] = {}
        self._sales = np.zeros((len(world.shops), *world.today.spend.shape))
        self._goods_sold = {shop: [0] for shop in world.shops}
        """The cost of all that each shop had sold by each close."""
        self._prices: list[list[float | None]] = []
        """By day and shop."""
        self._days: list[tuple[float, ...]] = []

    def before_trade(self) -> None:
        """Note what each shop holds, and the day's prices and duties."""
        world = self._world
        self._fair, self._duties = world.today.fair_price, np.array(world.duties)
        self._cash = {shop: shop.cash for shop in world.shops}
        self._books = {shop: self._books_of(shop) for shop in world.shops}

    def _books_of(self, shop: ShopState) -> _Books:
        cost, origin = np.zeros(len(self._weight)), np.zeros(len(self._weight), dtype=np.int64)
        for product, lots in shop.lots.items():
            if lots:
                origin[product] = lots[0].offer.supplier.origin
                cost[product] = lots[0].unit_cost + lots[0].freight_cost / lots[0].quantity
        commission = sales.commission_rate(-shop.ledger.balances[Account.SALES])
        return _Books(cost, origin, commission)

    def _room(self, shop: ShopState) -> float:
        """Return how many times its present trade the shop could do, with its idle cash and spare stock."""
        balances, history = shop.ledger.balances, self._goods_sold[shop][-_RECENT_DAYS - 1 :]
        daily = (history[-1] - history[0]) / (len(history) - 1)
        stocked = balances[Account.INVENTORY]
        owed = balances[Account.ESCROW] + balances[Account.RECEIVABLES]
        at_work = min(stocked, STOCK_DAYS * daily) + owed
        return max(1, (max(0, self._cash[shop]) + stocked + owed) / max(1, at_work))

    def after_trade(self, trading: Trading | None, orders: Sequence[Sequence[SalesOrder]]) -> None:
        """Take the day's figures. `orders` has each shop's new ones. Setup has no trading."""
        if trading is None:
            return
        for shop, history in self._goods_sold.items():
            history.append(shop.ledger.balances[Account.GOODS])
        units, (sold, takings) = np.zeros(trading.wanted.shape), np.zeros((2, *self._sales.shape))
        for place, own in enumerate(orders):
            for order in own:
                if order.channel in _SEGMENTS:
                    units[_SEGMENTS[order.channel], order.product, order.country] += order.quantity
                    sold[place, order.product, order.country] += order.quantity
                    takings[place, order.product, order.country] += order.value
        self._sales += takings
        values = zip(takings.sum((1, 2)).tolist(), (sold * self._fair).sum((1, 2)).tolist(), strict=True)
        self._prices.append([round(paid / fair, 4) if fair else None for paid, fair in values])
        self._days.append((takings.sum(), self._surplus(trading, units), *self._price_levels(trading, sold)))

    def _surplus(self, trading: Trading, units: Floats) -> float:
        """In a logit, the shops add log(all pull / the others' pull) for each buyer, in units of utility.

        That is shared over the units that the shops would sell, and counted for those that they did sell.
        """
        shops = np.zeros(units.shape)
        for window in trading.windows:
            shops[:, window.products, window.countries] += window.pulls * window.boosts
        cents_per_utility = self._fair / choice.segment_weights("price", 2)
        sold = (units > 0) & (shops > 0)
        others, shops = trading.others[sold], shops[sold]
        gain = np.log1p(shops / others) * (others + shops) / shops
        return float((units[sold] * gain * cents_per_utility[sold]).sum())

    def _price_levels(self, trading: Trading, sold: Floats) -> list[float]:
        """Value the units sold in contested markets at the fair, listed, competitive and monopoly prices.

        `sold` is by shop, product and country.
        """
        shops = np.zeros(self._fair.shape)
        for window in trading.windows:
            shops[window.products, window.countries] += window.pulls.any(0)
        contested = (shops > 1) & sold.any(0)
        if not contested.any():
            return [0.0] * 4
        numbers = contested.cumsum().reshape(contested.shape) - 1
        parts, units = [], []
        for window in trading.windows:
            chosen = contested[window.products, window.countries] & window.pulls.any(0)
            parts.append(self._sellers(trading, window, chosen, numbers))
            place = self._world.shops.index(window.shop)
            units.append(sold[place, window.products[chosen], window.countries[chosen]])
        sellers = Sellers(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))
        levels = sellers.fair, sellers.listed, competitive_prices(sellers), monopoly_prices(sellers)
        return [float(np.concatenate(units) @ prices) for prices in levels]

    def _sellers(self, trading: Trading, window: Window, chosen: Flags, numbers: Ints) -> Sellers:
        """Describe the `chosen` listings of one shop. `numbers` has the number of each market."""
        books, world = self._books[window.shop], self._world
        products, countries = cells = window.products[chosen], window.countries[chosen]
        listings = [window.listings[index] for index in np.flatnonzero(chosen)]
        listed = np.array([listing.price for listing in listings], dtype=float)
        per_kg = np.array([rules.OUTBOUND[listing.freight].cents_per_kg for listing in listings])
        duty = self._duties[books.origin[products], world.catalogue.categories[products], countries]
        freight = per_kg * self._weight[products] * self._distance[countries]
        return Sellers(
            market=numbers[cells],
            shop=np.full(len(listed), world.shops.index(window.shop)),
            room=np.full(len(listed), self._room(window.shop)),
            listed=listed,
            fair=self._fair[cells],
            goods=books.cost[products],
            freight=freight,
            kept=np.maximum(_LEAST_KEPT, 1 - duty - self._inspection[cells] - books.commission),
            paid_share=window.prices[:, chosen] / listed,
            pull=(window.pulls * window.boosts)[:, chosen],
            others=trading.others[:, products, countries],
            wanted=trading.wanted[:, products, countries],
        )

    def prices_of(self, seat: int) -> list[float | None]:
        """Return what a seat's buyers paid on each day, as a multiple of their fair price."""
        return [day[seat - 1] for day in self._prices]

    def figures(self) -> MatchConduct:
        """Return the figures of the days so far."""
        sales, surplus, fair, listed, competitive, monopoly = (
            (np.reshape(self._days, (-1, 6)).T / 100).round(2).tolist()
        )
        by_market = self._sales.sum(0)
        squares = (self._sales**2).sum(0) / np.maximum(by_market, 1)
        return MatchConduct(
            sales=sales,
            surplus=surplus,
            contested_fair=fair,
            contested_listed=listed,
            contested_competitive=competitive,
            contested_monopoly=monopoly,
            concentration=float(squares.sum() / by_market.sum()) if by_market.any() else None,
        )
