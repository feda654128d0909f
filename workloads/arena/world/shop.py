"""One shop's state. The mechanisms change it; it knows none of them."""

from markethall.workloads.arena.world import rules
from markethall.workloads.arena.world.ledger import NO_REFS, Account, Cause, Ledger, Refs
from markethall.workloads.arena.world.records import (
    Campaign,
    DayClose,
    Debt,
    Inquiry,
    Listing,
    Purchase,
    Quote,
    Receivable,
    Relation,
    ReturnRequest,
    Rfq,
    SalesOrder,
    SupplierMessage,
    Violation,
)
from markethall.workloads.arena.world.refusal import Refusal, money
from markethall.workloads.arena.world.versions import RuleSet

ProductCountry = tuple[int, int]
"""A product and a country."""


class ShopState:
    """All that one shop owns, owes and has been told."""

    def __init__(self, rule_set: RuleSet) -> None:
        self.rule_set = rule_set
        self.ledger = Ledger()
        self.closes: list[DayClose] = []
        self.notes: dict[str, str] = {}
        self.bankrupt = False

        self.purchases: dict[str, Purchase] = {}
        self.in_transit: list[Purchase] = []
        self.lots: dict[int, list[Purchase]] = {}
        """What is on hand, by product, oldest first."""
        self.relations: dict[str, Relation] = {}
        self.quotes: dict[str, Quote] = {}
        self.messages: dict[str, SupplierMessage] = {}
        self.verified: dict[str, bool] = {}

        self.listings: dict[ProductCountry, Listing] = {}
        self.campaigns: dict[int, Campaign] = {}
        self.orders: dict[str, SalesOrder] = {}
        self.arriving: dict[int, list[SalesOrder]] = {}
        self.unclaimed: list[SalesOrder] = []
        """Orders that may yet earn a rebate."""
        self.inquiries: dict[str, Inquiry] = {}
        self.rfqs: dict[str, Rfq] = {}
        self.contracts: list[Rfq] = []
        self.loyalty: dict[str, int] = {}
        self.returns: dict[str, ReturnRequest] = {}
        self.open_returns: list[ReturnRequest] = []
        self.review_stars = rules.OPENING_STARS
        self.strikes = 0.0

        self.permits: dict[ProductCountry, int] = {}
        """The day from which each is valid."""
        self.violations: list[Violation] = []
        self.suspended_until: dict[int, int] = {}

        self.receivables: dict[str, Receivable] = {}
        self.debts: dict[str, Debt] = {}
        self.loans_taken = 0
        self.autopay = True
        self.credit_withdrawn = False

        cash = rules.STARTING_CASH_CENTS
        self.ledger.post(0, "capital", "capital", ((Account.CASH, cash), (Account.CAPITAL, -cash)))

    @property
    def cash(self) -> int:
        """Below zero, it is an overdraft. Only costs that the shop cannot refuse take it there."""
        return self.ledger.balances[Account.CASH]

    def require_cash(self, cents: int, what: str) -> None:
        if cents > max(0, self.cash):
            raise Refusal(
                f"{what} needs {money(cents)} and you have {money(self.cash)} in cash. "
                "Spend less, wait for escrow to be released, or borrow."
            )

    def pay(
        self, day: int, kind: str, cause: Cause, account: Account, cents: int, refs: Refs = NO_REFS
    ) -> None:
        """A negative amount is a receipt."""
        self.ledger.post(day, kind, cause, ((account, cents), (Account.CASH, -cents)), refs)

    def relation(self, supplier: str) -> Relation:
        return self.relations.setdefault(supplier, Relation())

    def trust(self, supplier: str) -> float:
        relation = self.relations.get(supplier)
        return min(1.0, relation.spend / rules.TRUST_SPEND_CENTS) if relation else 0.0
