"""Give every cent between the starting capital and the score to a tool call or a named world cost.

An entry goes to the cause that the ledger names, except that a sale, with its rebate and any refund,
is shared. Ads take the part that they added. The rest needs both the call that bought the goods and
the call that priced them or won the deal, so those two halve it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeVar

from markethall.workloads.arena.play.autopilot import glance
from markethall.workloads.arena.play.episode import Episode
from markethall.workloads.arena.world.ledger import SCORE_PERCENT, Account, Cause, LedgerEntry

K = TypeVar("K")

_NEVER_SHARED = frozenset({Account.FINES, Account.PENALTIES, Account.FINANCING})
_STOCK_DISCOUNT = 100 - SCORE_PERCENT[Account.INVENTORY]


class Share(NamedTuple):
    """The part of one ledger entry that is credited to one cause."""

    cause: Cause
    entry: LedgerEntry
    worth: int
    """In hundredths of a cent."""


class _Ad(NamedTuple):
    """The advertising that was running when an order came in."""

    cause: Cause
    added: float
    """The share of sales that it brought."""


def _ads_by_order(episode: Episode) -> dict[str, _Ad]:
    """The world keeps what ads added by country, so every advertised sale there has the same share."""
    running: dict[tuple[int, str | None], Cause] = {}
    orders: dict[str, tuple[Cause, str | None]] = {}
    revenue: Counter[str | None] = Counter()
    for entry in episode.ledger.entries:
        place = (entry.day, entry.refs.country)
        if entry.kind == "advertising":
            running[place] = entry.cause
        listed = entry.kind == "sale" and mechanism_of(episode, entry.cause) != "service"
        if listed and place in running and entry.refs.order:
            orders[entry.refs.order] = running[place], entry.refs.country
            revenue[entry.refs.country] -= dict(entry.postings)[Account.SALES]
    added = {row["country"]: 100 * row["added_revenue"] for row in glance(episode, "get_ad_status")["rows"]}
    return {
        order: _Ad(cause, min(1.0, added[country] / revenue[country]))
        for order, (cause, country) in orders.items()
    }


def shares(episode: Episode) -> Iterator[Share]:
    ads = _ads_by_order(episode)
    buyers: dict[str | None, Cause] = {}
    sellers: dict[str, Cause] = {}
    for entry in episode.ledger.entries:
        lot, order = entry.refs.purchase, entry.refs.order
        buyers.setdefault(lot, entry.cause)
        if order and entry.kind == "sale":
            sellers.setdefault(order, entry.cause)
        parts: list[tuple[Cause, int]]
        if lot and order and order in sellers:
            parts = _split_sale(entry, buyers[lot], sellers[order], ads.get(order))
        elif entry.kind == "purchase_cancelled":
            parts = [(buyers[lot], _discount(entry)), (entry.cause, entry.worth - _discount(entry))]
        else:
            parts = [] if entry.kind == "capital" else [(entry.cause, entry.worth)]
        for cause, worth in parts:
            if worth:
                yield Share(cause, entry, worth)


def _discount(entry: LedgerEntry) -> int:
    """The purchase bore the score's discount on stock, so it gets that back as the stock leaves."""
    return -_STOCK_DISCOUNT * sum(cents for account, cents in entry.postings if account is Account.INVENTORY)


def _split_sale(entry: LedgerEntry, buyer: Cause, seller: Cause, ad: _Ad | None) -> list[tuple[Cause, int]]:
    own = -100 * sum(cents for account, cents in entry.postings if account in _NEVER_SHARED)
    discount = _discount(entry)
    joint = entry.worth - own - discount
    added = round(joint * ad.added) if ad else 0
    half = (joint - added) // 2
    parts = [(entry.cause, own), (seller, half), (buyer, joint - added - half + discount)]
    return [*parts, (ad.cause, added)] if ad else parts


def mechanism_of(episode: Episode, cause: Cause) -> str:
    """The mechanism of the tool that was called, or a world cost's own name."""
    return cause if isinstance(cause, str) else episode.tools[episode.calls[cause].tool].mechanism


def whole_cents(worths: Mapping[K, int]) -> dict[K, int]:
    """Round by largest remainder, so that the parts add up to the whole as the score rounds it."""
    cents = {key: worth // 100 for key, worth in worths.items()}
    spare = sum(worths.values()) // 100 - sum(cents.values())
    for key in sorted(worths, key=lambda key: -(worths[key] % 100))[:spare]:
        cents[key] += 1
    return cents


def by_cause(episode: Episode) -> dict[Cause, int]:
    """Cents for each call's index and each world cost's name."""
    worths: defaultdict[Cause, int] = defaultdict(int)
    for share in shares(episode):
        worths[share.cause] += share.worth
    return whole_cents(worths)


def by_mechanism(episode: Episode, causes: Mapping[Cause, int]) -> dict[str, int]:
    totals: Counter[str] = Counter()
    for cause, cents in causes.items():
        totals[mechanism_of(episode, cause)] += cents
    return {name: cents for name, cents in totals.most_common() if cents}


def by_account(episode: Episode) -> dict[str, int]:
    """The same total as an income statement, ending with what the score takes off unsettled assets."""
    worths = {}
    for account, cents in episode.ledger.balances.items():
        if account not in SCORE_PERCENT and account is not Account.CAPITAL:
            worths[account.value] = -100 * cents
    for account, percent in SCORE_PERCENT.items():
        worths[f"discount_on_{account.value}"] = (percent - 100) * episode.ledger.balances[account]
    return {name: cents for name, cents in whole_cents(worths).items() if cents}
