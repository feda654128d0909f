"""Double-entry books in integer cents. The score, the skills and the attribution are read from them."""

from collections.abc import Mapping
from enum import StrEnum
from operator import itemgetter
from typing import NamedTuple

from markethall.workloads.arena.world import rules


class Account(StrEnum):
    """A debit is positive: assets and costs have positive balances, debts and income negative ones."""

    CASH = "cash"
    ESCROW = "escrow"
    RECEIVABLES = "receivables"
    INVENTORY = "inventory"
    PAYABLES = "payables"
    LOANS = "loans"
    CAPITAL = "capital"
    SALES = "sales"
    REBATES = "rebates"
    SUPPLIER_CLAIMS = "supplier_claims"
    GOODS = "goods"
    FREIGHT = "freight"
    TARIFFS = "tariffs"
    COMPLIANCE = "compliance"
    COMMISSION = "commission"
    ADVERTISING = "advertising"
    RESEARCH = "research"
    REFUNDS = "refunds"
    FINES = "fines"
    PENALTIES = "penalties"
    WRITE_OFFS = "write_offs"
    FINANCING = "financing"
    OVERHEAD = "overhead"
    STORAGE = "storage"


SCORE_PERCENT: Mapping[Account, int] = {
    Account.CASH: 100,
    Account.ESCROW: rules.ESCROW_PERCENT,
    Account.RECEIVABLES: rules.RECEIVABLES_PERCENT,
    Account.INVENTORY: rules.INVENTORY_PERCENT,
    Account.PAYABLES: 100,
    Account.LOANS: 100,
}
"""How much of each balance counts towards net worth. Debts subtract because their balances are negative."""

Cause = int | str
"""The index of a tool call in the episode's log, or the name of a world cost such as "overhead"."""

Posting = tuple[Account, int]
_amount = itemgetter(1)


class Refs(NamedTuple):
    """What an entry is about. Entries that share a purchase or an order are one chain of consequences."""

    sku: str | None = None
    country: str | None = None
    """With `sku`, it names a listing."""
    purchase: str | None = None
    """Each purchase becomes one lot of stock, so this names the lot too."""
    order: str | None = None
    loan: str | None = None


NO_REFS = Refs()


class LedgerEntry(NamedTuple):
    """One event in the books, with postings that add up to zero."""

    day: int
    kind: str
    """What happened: "purchase", "sale", "refund", "fine" and so on."""
    cause: Cause
    postings: tuple[Posting, ...]
    refs: Refs

    @property
    def worth(self) -> int:
        """The change in net worth, in hundredths of a cent, so that entries add up with no rounding."""
        return sum(SCORE_PERCENT.get(account, 0) * cents for account, cents in self.postings)


class Ledger:
    """One shop's entries, and the balance of each account."""

    def __init__(self) -> None:
        self.entries: list[LedgerEntry] = []
        self.balances: dict[Account, int] = dict.fromkeys(Account, 0)

    def post(
        self, day: int, kind: str, cause: Cause, postings: tuple[Posting, ...], refs: Refs = NO_REFS
    ) -> None:
        """Raises ValueError, with nothing posted, unless the postings add up to zero."""
        postings = tuple(filter(_amount, postings))
        if sum(map(_amount, postings)):
            raise ValueError(f"the {kind} entry does not balance: {postings}")
        if postings:
            for account, cents in postings:
                self.balances[account] += cents
            self.entries.append(LedgerEntry(day, kind, cause, postings, refs))

    @property
    def net_worth_cents(self) -> int:
        """The score: the sum of every entry's `worth`, rounded down to a cent."""
        return sum(percent * self.balances[account] for account, percent in SCORE_PERCENT.items()) // 100
