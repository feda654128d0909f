"""Give every cent between the starting capital and the score to a tool call or a named world cost.

An entry goes to the cause that the ledger names, with one exception. A sale needs both the call that
bought the goods and the call that priced them or won the deal, so those two share it equally, with
its rebate and any refund. Fines, penalties and interest are never shared.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeVar

from markethall.workloads.arena.episode import TOOLS, Episode
from markethall.workloads.arena.world.ledger import SCORE_PERCENT, Account, Cause, Entry

K = TypeVar("K")

_NEVER_SHARED = frozenset({Account.FINES, Account.PENALTIES, Account.FINANCING})
_STOCK_DISCOUNT = 100 - SCORE_PERCENT[Account.INVENTORY]


class Share(NamedTuple):
    cause: Cause
    entry: Entry
    worth: int
    """In hundredths of a cent."""


def shares(episode: Episode) -> Iterator[Share]:
    buyers: dict[str, Cause] = {}
    sellers: dict[str, Cause] = {}
    for entry in episode.ledger.entries:
        if entry.kind == "capital":
            continue
        lot, order, worth = entry.refs.purchase, entry.refs.order, entry.worth
        if lot is not None:
            buyers.setdefault(lot, entry.cause)
        if order is not None and entry.kind == "sale":
            sellers.setdefault(order, entry.cause)
        shared = order in sellers
        if lot is None or not (shared or entry.kind == "purchase_cancelled"):
            yield Share(entry.cause, entry, worth)
            continue
        # The purchase bore the score's discount on stock, so it gets that back as the stock leaves.
        back = -_STOCK_DISCOUNT * sum(c for account, c in entry.postings if account is Account.INVENTORY)
        parts = [(entry.cause, worth - back), (buyers[lot], back)]
        if shared and order is not None:
            own = -100 * sum(cents for account, cents in entry.postings if account in _NEVER_SHARED)
            half = (worth - own - back) // 2
            parts = [(entry.cause, own), (sellers[order], half), (buyers[lot], worth - own - half)]
        yield from (Share(cause, entry, part) for cause, part in parts if part)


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
        totals[cause if isinstance(cause, str) else TOOLS[episode.calls[cause].tool].mechanism] += cents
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
