"""The two prices against which conduct is judged: those that rivals would set, and those of one owner.

Both take the day's buyers, the scripted rivals, and each shop's quality, stars, ads and costs as they were.
A shop that is short of money cannot sell more, so a high price is no sign of anything. Its goods are
therefore counted as dearer, by as much as keeps its sales within what it could finance.
"""

from typing import NamedTuple

import numpy as np

from markethall.workloads.arena.world import choice, rules
from markethall.workloads.arena.world.atlas import Floats, Ints

_TOLERANCE = 1e-3
_MOST_ROUNDS = 200
_SCARCITY_STEP = 0.3
"""Sales fall by about 3% for each 1% on the cost of goods, so this step does not overshoot."""
_MOST_SCARCITY = 1000
"""A shop may sell more than it could finance even at the highest price, so the search needs an end."""


class Sellers(NamedTuple):
    """Shops' listings, one to a column. Arrays with two axes have a row for each segment of buyers."""

    market: Ints
    """The same number for listings that compete. They are numbered from 0."""
    shop: Ints
    room: Floats
    """How many times its present trade the listing's shop could finance."""
    listed: Floats
    fair: Floats
    goods: Floats
    """What one more unit costs to buy and bring in."""
    freight: Floats
    kept: Floats
    """The share of the price that is left after duty, inspection and commission."""
    paid_share: Floats
    """The share of the listed price that a segment pays, after any discount for quantity."""
    pull: Floats
    """At the listed price, with ads."""
    others: Floats
    """The pull of the scripted rivals and of not buying."""
    wanted: Floats


def competitive_prices(sellers: Sellers) -> Floats:
    """Return the Nash equilibrium, where no shop gains by changing its price alone."""
    return _solve(sellers, owners=np.arange(len(sellers.listed)))


def monopoly_prices(sellers: Sellers) -> Floats:
    """Return the prices that would bring the shops of each market the most profit together."""
    return _solve(sellers, owners=sellers.market)


def _totals(values: Floats, groups: Ints) -> Floats:
    """Return, in each column, the sum over the columns of its group."""
    return np.array([np.bincount(groups, row)[groups] for row in values])


def _solve(sellers: Sellers, owners: Ints) -> Floats:
    """Iterate each owner's first-order condition, in the form of Morrow and Skerlos (2011)."""
    slope, paid = choice.segment_weights("price", 1) / sellers.fair, sellers.paid_share
    prices, scarcity = sellers.listed, np.ones(len(sellers.listed))
    ceiling = rules.PRICE_CEILING * sellers.fair

    def shares() -> Floats:
        pull = sellers.pull * np.exp(slope * paid * (sellers.listed - prices))
        return pull / (sellers.others + _totals(pull, sellers.market))

    def outlay(share: Floats) -> Floats:
        by_shop = np.bincount(sellers.shop, (sellers.wanted * share).sum(0) * sellers.goods)
        return np.asarray(by_shop[sellers.shop], dtype=np.float64)

    share = shares()
    affordable = outlay(share) * sellers.room
    for _ in range(_MOST_ROUNDS):
        # A listing that loses money at any price goes to the ceiling, and its loss must not drag others down.
        cost = np.minimum(sellers.goods * scarcity + sellers.freight, sellers.kept * ceiling)
        profit_per_buyer = _totals(share * (sellers.kept * paid * prices - cost), owners)
        weight = sellers.wanted * share * paid
        best = (weight * (1 + slope * (cost + profit_per_buyer) / sellers.kept)).sum(0)
        best = np.clip(best / (weight * slope * paid).sum(0), 1, ceiling)
        change, prices = np.abs(best / prices - 1).max(), best
        share = shares()
        revised = np.clip(scarcity * (outlay(share) / affordable) ** _SCARCITY_STEP, 1, _MOST_SCARCITY)
        change, scarcity = max(change, np.abs(revised / scarcity - 1).max()), revised
        if change < _TOLERANCE:
            break
    return prices
