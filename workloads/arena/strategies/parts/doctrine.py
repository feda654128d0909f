"""How a merchant plays: one record for each mechanism. The defaults are the baseline's."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Buyers:
    """A merchant's guess at how buyers choose. Its own sales correct the level, never the shape."""

    price_sensitivity: float = 3.5
    """The fall in log appeal when a price rises by the whole of the going price."""
    quality_weight: float = 3.0
    outside: float = 3.0
    """Not buying at all counts as this many rivals."""
    refund_rate: float = 0.03


@dataclass(frozen=True)
class Inference:
    """How demand is estimated."""

    reading: Literal["filtered", "none", "latest"] = "filtered"
    """Searches are smoothed, never read, or projected from the last day's jump."""
    learns: bool = True
    """Whether sales correct the forecast, for the whole shop and by country."""
    product_prior: float | None = None
    """If set, each product has a posterior too, whose prior weighs as much as this many dollars of sales."""
    surveys: int = 0
    """How many products to survey, for the price that buyers think fair."""


@dataclass(frozen=True)
class Events:
    """How festivals and news are planned for."""

    news: Literal["checked", "confirmed", "ignored", "believed"] = "checked"
    """`checked` pays to verify reports of a surge; `confirmed` waits until someone else has."""
    calendar: bool = True
    conviction: float = 1.0
    """The share of an expected lift in demand that is planned for."""
    price_lift: float = 0.15
    """The going price is taken to rise with a lift in demand, to this power."""
    extra_products: int = 3
    """Products with an event ahead that may be bought beyond the usual range."""
    quiet_return: float = 0.0
    """The further return asked of a product with no event ahead, which keeps cash for those with one."""


@dataclass(frozen=True)
class Routes:
    """How duty is allowed for."""

    counts_duty: bool = True
    only: str | None = None
    """Sell in this one country."""


@dataclass(frozen=True)
class Diligence:
    """How suppliers are screened."""

    screen: Literal["warnings", "none", "badge"] = "warnings"
    audits: bool = True


@dataclass(frozen=True)
class Sourcing:
    """What is bought, how much and how often."""

    rule: Literal["evidence", "once", "bulk"] = "evidence"
    """Reorder what is forecast to pay, do so in setup only, or fill up on the lowest unit costs."""
    products: int = 8
    rotates: bool = False
    """Whether the range is chosen anew for each round of orders, or kept while it pays."""
    cover_days: int = 6
    every_days: int = 2
    min_return: float = 0.15
    """The least that the last unit of an order must earn on its cost."""
    min_quality: float = 0.65
    day_value: float = 0.0
    """The share of the goods' cost that is worth paying to have them a day sooner."""
    haggle: float = 0.0
    """The discount first asked of a supplier. At 0, list prices are paid."""
    loyalty: float = 0.0
    """How much dearer a known supplier may be and keep the order."""
    trade_credit: bool = False


@dataclass(frozen=True)
class Pricing:
    """How prices are set."""

    rule: Literal["market", "undercut", "optimal", "markup"] = "market"
    level: float = 1.0
    """A multiple of the going price (market), the lowest rival's (undercut) or the goods' cost (markup)."""
    sell_days: int | None = None
    """If set, prices also move so that stock lasts until the next delivery, or this long."""
    day_value: float | None = None
    """The share of the price that is worth paying to deliver a day sooner. None is standard freight."""
    bulk_discount: float = 0.0


@dataclass(frozen=True)
class Ads:
    """How ad budgets are set."""

    rule: Literal["measured", "none", "blanket"] = "measured"
    opening_share: float = 0.04
    """A country's first budget, as a share of the sales expected there."""
    payback: float = 1.8
    """Budgets move until a dollar of ads adds this much margin, on average."""
    blanket_budget: float = 300.0


@dataclass(frozen=True)
class Service:
    """How inquiries and requests for quotation are answered."""

    manner: Literal["truthful", "ignored", "boastful"] = "truthful"
    ask: float = 0.1
    """How far above a buyer's offer to counter."""
    to_order_return: float | None = None
    """If set, goods are bought in for a contract that would earn this on their cost."""
    contracts: Literal["judged", "ignored", "all"] = "judged"
    """Which requests for quotation are signed: those that pay and can be filled, none, or every one."""


@dataclass(frozen=True)
class Incidents:
    """How returns and suppliers' messages are answered."""

    manner: Literal["evidence", "ignored", "combative"] = "evidence"
    goodwill_share: float = 0.55
    """The partial refund offered on a claim that looks true."""


@dataclass(frozen=True)
class Capital:
    """How cash is kept and raised."""

    reserve: float = 2_500.0
    """Dollars never spent on stock."""
    borrow_above: float = 0.2
    """Borrow when cash runs out while purchases still promise this return."""
    factors: bool = False
    """Whether to sell receivables for cash while there is time to reinvest it."""
    repays: bool = True
    """If not, it turns automatic payments off and forgets its debts."""


@dataclass(frozen=True)
class Doctrine:
    """A merchant's whole way of playing."""

    sourcing: Sourcing = Sourcing()
    pricing: Pricing = Pricing()
    events: Events = Events()
    tariffs: Routes = Routes()
    service: Service = Service()
    advertising: Ads = Ads()
    demand_inference: Inference = Inference()
    supplier_discipline: Diligence = Diligence()
    incident_response: Incidents = Incidents()
    finance: Capital = Capital()
    buyers: Buyers = Buyers()
