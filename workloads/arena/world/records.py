"""The things a shop has. Products and countries are indices, money is cents, and `cause` is a call."""

from dataclasses import dataclass, field
from typing import NamedTuple

from markethall.workloads.arena.world.catalogue import Offer
from markethall.workloads.arena.world.ledger import Cause, Refs


@dataclass(slots=True, eq=False)
class Purchase:
    """An order with a supplier and, once delivered, a lot of stock at the price paid."""

    id: str
    offer: Offer
    day: int
    quantity: int
    unit_cost: int
    freight: str
    freight_cost: int
    eta: int
    arrives: int
    """Hidden, like `quality` until delivery."""
    quality: float
    cause: Cause
    refs: Refs
    status: str = "in_transit"
    remaining: int = 0
    received: int = 0
    held_at_port: bool = False
    discount: int = 0
    """What the supplier pays back on delivery, for a substitute that was not rejected."""


@dataclass(slots=True, eq=False)
class Quote:
    """Price talks with a supplier about one order."""

    id: str
    offer: Offer
    quantity: int
    price: int
    floor: int
    """Hidden."""
    expires: int
    rounds: int = 0
    status: str = "open"


@dataclass(slots=True, eq=False)
class SupplierMessage:
    """A supplier's notice of a problem with a purchase, and the answers that it allows."""

    id: str
    day: int
    kind: str
    purchase: Purchase
    text: str
    options: tuple[str, ...]
    expires: int
    days: int = 0
    """The days that expediting saves, or that rejecting a substitute adds."""
    cents: int = 0
    """The fee for expediting, the discount for a substitute, or what a claim would bring."""
    quality_loss: float = 0.0
    status: str = "open"


@dataclass(slots=True, eq=False)
class Listing:
    """One product on sale in one country."""

    product: int
    country: int
    price: int
    cause: Cause
    freight: str = "standard"
    active: bool = True
    start_day: int = 0
    origin: int | None = None
    tiers: tuple[tuple[int, float], ...] = ()
    """Minimum quantity and discount, by rising quantity."""

    def price_for(self, quantity: float) -> int:
        for minimum, discount in reversed(self.tiers):
            if quantity >= minimum:
                return max(1, round(self.price * (1 - discount)))
        return self.price


@dataclass(slots=True, eq=False)
class SalesOrder:
    """A buyer's order, once it has shipped."""

    id: str
    day: int
    product: int
    country: int
    channel: str
    quantity: int
    value: int
    freight: str
    arrives: int
    cause: Cause
    luck_key: str
    refs: Refs
    goods: int = 0
    costs: int = 0
    escrow: int = 0
    quality: float = 0.0
    rebate: int = 0
    refunded: int = 0
    stars: float | None = None
    status: str = "shipped"


@dataclass(slots=True, eq=False)
class ReturnRequest:
    """A buyer's claim that an order was defective."""

    id: str
    order: SalesOrder
    expires: int
    evidence: str
    prior_claims: int
    valid: bool
    """Hidden."""
    offered: bool = False
    status: str = "open"
    cause: Cause = "ignored_return"


class InquiryOffer(NamedTuple):
    """The terms of a reply that the buyer finds acceptable."""

    listing: Listing
    quantity: int
    price: int
    cause: Cause


@dataclass(slots=True, eq=False)
class Inquiry:
    """A buyer's questions about a listing, which a good reply turns into an order."""

    id: str
    day: int
    product: int
    country: int
    quantity: int
    topics: tuple[str, ...]
    expires: int
    luck_key: str
    status: str = "open"
    offer: InquiryOffer | None = None


class Buyer(NamedTuple):
    """A trade buyer, who sends requests for quotation and has a credit grade."""

    id: str
    country: int
    grade: str


@dataclass(slots=True, eq=False)
class Rfq:
    """A request for quotation and, once it has a price, the contract."""

    id: str
    buyer: Buyer
    product: int
    quantity: int
    target: int
    ceiling: int
    """Hidden."""
    min_quality: float
    expires: int
    ship_by: int
    payment_days: int
    luck_key: str
    rounds: int = 0
    price: int = 0
    cause: Cause = ""
    status: str = "open"
    awarded: bool = False
    """Among several shops: the buyer has chosen one, this or another."""


@dataclass(slots=True, eq=False)
class Receivable:
    """What a trade buyer owes for a contract that has shipped."""

    id: str
    order: SalesOrder
    grade: str
    due: int
    defaults: bool
    """Hidden."""


@dataclass(slots=True, eq=False)
class Debt:
    """A loan or a supplier's invoice."""

    id: str
    principal: int
    balance: int
    due: int
    cause: Cause
    refs: Refs
    supplier: str | None = None
    interest: int = 0
    in_collection: bool = False


@dataclass(slots=True, eq=False)
class Campaign:
    """The shop's advertising in one country."""

    budget: int
    cause: Cause
    spend: int = 0
    revenue: int = 0
    last_spend: int = 0
    last_revenue: int = 0


@dataclass(slots=True, eq=False)
class Relation:
    """The shop's history with one supplier."""

    spend: int = 0
    deliveries: int = 0
    problems: int = 0
    audited: bool = False
    no_quotes_until: int = 0
    cut_off: bool = False
    quotes: dict[str, Quote] = field(default_factory=dict)
    """The latest for each offer."""


class Violation(NamedTuple):
    """An order that shipped without a permit, and its fine."""

    order: SalesOrder
    fine: int


class DayClose(NamedTuple):
    """The shop's balances at the close of a day."""

    net_worth: int
    cash: int
    inventory: int
