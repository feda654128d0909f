"""The shop at a glance, the clock, and notes."""

from itertools import islice
from typing import Annotated, Literal

from pydantic import Field

from markethall.workloads.arena.tools import alerts, names
from markethall.workloads.arena.tools.definition import (
    PAGE,
    Count,
    Id,
    New,
    ToolContext,
    ToolOutput,
    Units,
    acts,
    page,
    reads,
)
from markethall.workloads.arena.tools.names import Ids
from markethall.workloads.arena.world import reputation, rules, sales, stock
from markethall.workloads.arena.world.day import end_day
from markethall.workloads.arena.world.ledger import Account
from markethall.workloads.arena.world.records import SalesOrder
from markethall.workloads.arena.world.refusal import Refusal


def _phase(context: ToolContext) -> str:
    world = context.world
    return (
        "over" if world.done else "bankrupt" if context.shop.bankrupt else "trading" if world.day else "setup"
    )


@reads("core")
def get_state(context: ToolContext) -> ToolOutput:
    """Day, net worth (your score), balances, stars, and what awaits you."""
    world, shop, _ = context
    balances = shop.ledger.balances
    return {
        "day": min(world.day, world.days),
        "days": world.days,
        "phase": _phase(context),
        "net_worth": shop.ledger.net_worth_cents / 100,
        "cash": shop.cash / 100,
        "escrow": balances[Account.ESCROW] / 100,
        "receivables": balances[Account.RECEIVABLES] / 100,
        "inventory": balances[Account.INVENTORY] / 100,
        "payables": -balances[Account.PAYABLES] / 100,
        "loans": -balances[Account.LOANS] / 100,
        "stars": round(reputation.stars(shop), 2),
        "commission_rate": sales.commission_rate(-balances[Account.SALES]),
        "listings": len(shop.listings),
        "waiting": alerts.waiting(context),
    }


class DayReport:
    """What the close of a day did to one shop. It is made before the close, and read after it."""

    def __init__(self, context: ToolContext) -> None:
        world, shop, _ = self._context = context
        self._balances, self._earlier, self._duties = (
            dict(shop.ledger.balances),
            len(shop.orders),
            world.duties,
        )
        self._stocked = [product for product, lots in shop.lots.items() if lots]
        self._coming = list(shop.in_transit)

    def orders(self) -> list[SalesOrder]:
        """Return the orders that shipped at the close, newest first."""
        orders = self._context.shop.orders
        return list(islice(reversed(orders.values()), len(orders) - self._earlier))

    def result(self) -> ToolOutput:
        world, shop, _ = context = self._context
        change = {account: cents - self._balances[account] for account, cents in shop.ledger.balances.items()}
        orders = self.orders()
        delivered = [purchase for purchase in self._coming if purchase.status == "delivered"]
        events = {
            "refunds": change[Account.REFUNDS] / 100,
            "fines": change[Account.FINES] / 100,
            "penalties": change[Account.PENALTIES] / 100,
            "write_offs": change[Account.WRITE_OFFS] / 100,
            "sold_out": [
                names.sku_of(context, product) for product in self._stocked if not shop.lots[product]
            ],
            "sold_at_a_loss": alerts.sold_at_a_loss(orders),
            "arrived": list(dict.fromkeys(purchase.refs.sku for purchase in delivered)),
            "below_advertised": alerts.below_advertised(delivered),
            "duty_changes": alerts.duty_changes(context, self._duties),
        }
        return {
            "day": min(world.day, world.days),
            "phase": _phase(context),
            "orders": len(orders),
            "revenue": -change[Account.SALES] / 100,
            "order_profit": sum(map(alerts.profit, orders)) / 100,
            "net_worth": shop.ledger.net_worth_cents / 100,
            "cash": shop.cash / 100,
            **{what: value for what, value in events.items() if value},
            "waiting": alerts.waiting(context),
        }


@acts("core")
def end_round(context: ToolContext) -> ToolOutput:
    """End setup or today: buyers order, costs fall due, the next day opens. Only this moves time."""
    report = DayReport(context)
    end_day(context.world)
    return report.result()


@reads("core", "Also how buyers choose, and how quality drives returns.")
def get_rules(context: ToolContext) -> ToolOutput:
    """Rates, fees and penalties."""
    rates = {
        "overhead_per_day": rules.OVERHEAD_CENTS / 100,
        "storage_rate_per_day": rules.STORAGE_RATE,
        "commission_by_sales": {str(floor // 100): rate for floor, rate in rules.COMMISSION_TIERS},
        "freight": [
            {"leg": leg, "mode": name, "per_kg": mode.cents_per_kg / 100, "days": mode.days}
            for leg, modes in (("inbound", rules.INBOUND), ("outbound", rules.OUTBOUND))
            for name, mode in modes.items()
        ],
        "price_by_multiple_of_moq": {str(multiple): share for multiple, share in rules.VOLUME_BREAKS},
        "inspection_rate_where_permit_needed": rules.INSPECTION_RATE,
        "rebate_on_cost_of_cn_goods_exported": rules.REBATE_PERCENT / 100,
        "liquidation_share_of_cost": rules.LIQUIDATION_PERCENT / 100,
        "purchase_cancellation_fee": rules.CANCEL_FEE,
        "fine": f"max(${rules.FINE_FLOOR_CENTS // 100}, {rules.FINE_RATE:.0%} of the order) x "
        f"min(violations, {rules.FINE_MAX_MULTIPLE})",
        "loan": {"fee": rules.LOAN_FEE, "daily_rate": rules.LOAN_RATE, "days": rules.LOAN_DAYS},
        "supplier_credit": {
            "surcharge": rules.CREDIT_SURCHARGE,
            "deposit": rules.CREDIT_DEPOSIT,
            "days": rules.CREDIT_DAYS,
        },
        "overdraft_daily_rate": round(rules.LOAN_RATE * rules.OVERDUE_LOAN_FACTOR, 6),
        "overdraft_limit_before_forced_sale": rules.OVERDRAFT_LIMIT_CENTS / 100,
        "fees": {
            "audit": context.world.rule_set.audit_cents / 100,
            "survey": rules.SURVEY_CENTS / 100,
            "news_check": rules.VERIFY_CENTS / 100,
            "dispute": rules.DISPUTE_FEE_CENTS / 100,
            "false_claim": rules.FALSE_CLAIM_CENTS / 100,
        },
        "cancelled_contract_penalty": rules.CANCELLED_CONTRACT_PENALTY,
        "missed_contract_penalty": rules.MISSED_CONTRACT_PENALTY,
        "ignored_return_penalty": rules.IGNORED_RETURN_PENALTY,
        "lost_dispute_penalty": rules.LOST_DISPUTE_PENALTY,
        "dispute_accuracy": {"inspector": rules.INSPECTOR_ACCURACY, "arbiter": rules.ARBITER_ACCURACY},
    }
    if context.tells_more:
        return rates | _how_buyers_behave(context) | _small_print()
    return rates | {"quality_lost_by_substitution": context.world.rule_set.substitution_loss[0]}


def _how_buyers_behave(context: ToolContext) -> ToolOutput:
    rule_set = context.world.rule_set
    return {
        "quality_lost_by_substitution": round(sum(rule_set.substitution_loss) / 2, 3),
        "rules_version": rule_set.version,
        "days_lost_by_haggling": rule_set.haggling_days,
        "buyer_choice": "Each segment divides among sellers by exp(utility) x ad boost, with exp(outside) "
        "for buying nothing. utility = price x (1 - your price / fair price) + quality x (your quality - "
        f"{rules.USUAL_QUALITY}) + reputation x (stars - {rules.USUAL_STARS}) - delivery x (days - "
        f"{rules.USUAL_DELIVERY_DAYS}). The fair price is hidden, roughly the rivals' median, and rises "
        "with a lift in demand to the power eagerness. ad boost = 1 + hidden gain x (1 - exp(-budget / "
        "(ad_saturation x the country's daily demand in dollars for what you have on sale))).",
        "usual": {
            "quality": rules.USUAL_QUALITY,
            "stars": rules.USUAL_STARS,
            "days": rules.USUAL_DELIVERY_DAYS,
        },
        "eagerness": rules.EAGERNESS,
        "ad_saturation": rules.AD_SATURATION,
        "searches_lead_by_days": rules.SEARCH_LEAD_DAYS,
        "segments": [
            {name: value for name, value in segment._asdict().items() if name != "order_cents"}
            for segment in rules.SEGMENTS
        ],
        "defect_chance": {
            "base": rules.DEFECT_CHANCE,
            "below_quality": rules.DEFECT_BELOW_QUALITY,
            "more_per_point_below": rules.DEFECT_SLOPE,
        },
        "review_stars": {"base": rules.STARS_AT_NO_QUALITY, "per_quality": rules.STARS_PER_QUALITY},
        "contract_default_chance": dict(rules.DEFAULT_CHANCE),
        "contract_default_loss": rules.DEFAULT_LOSS,
        "share_of_suppliers_unreliable": context.world.unreliable_suppliers,
        "warning_chance": dict(zip(("sound", "unreliable"), rule_set.flag_chance, strict=True)),
        "badge_chance": dict(zip(("sound", "unreliable"), rule_set.verified_chance, strict=True)),
        "drawn_each_time": [
            {"what": what, "from": low, "to": high}
            for what, (low, high) in {
                "the most that a new supplier takes off its price": rules.QUOTE_ROOM,
                "the share of its lowest price under which a bid ends talks": rule_set.supplier_walks_below,
                "an RFQ buyer's ceiling over its offer": rules.RFQ_HEADROOM,
                "an inquiry's stated budget over its true one": rules.STATED_BUDGET,
                "the least quality that an inquiry accepts": rules.INQUIRY_MIN_QUALITY,
                "the least partial refund that a buyer accepts": rules.SETTLES_FOR,
                "quality lost by a substitution": rule_set.substitution_loss,
            }.items()
        ],
    }


def _small_print() -> ToolOutput:
    """Return the rules that a player could otherwise learn only by paying for a mistake."""
    return {
        "suppliers": "Unreliable ones are a little cheaper, so bargains hold more than their share of them. "
        f"One whose talks end with no order does not quote for {rules.QUOTE_COOL_OFF_DAYS} days.",
        "searches": "Interest follows dollars spent, not units.",
        "news": "size is a multiple of demand or cost, days at port, or added duty. status is unverified, "
        "confirmed or denied before start_day, and then happening or did_not_happen.",
        "inquiries": f"A buyer takes as little as {rules.INQUIRY_MIN_FILL:.0%} of its quantity. Stock that "
        "one reply sells is gone for the next, in a batch too. Silence costs stars.",
        "returns": "Only a buyer with a true defect takes a replacement. On the last evening, a true defect "
        f"in an order still on its way costs {max(rules.SETTLES_FOR):.0%} of the order.",
        "debts": "Autopay runs in the evening, before the next day's escrow comes in. A debt "
        f"{rules.COLLECTION_AFTER_DAYS} days overdue costs {rules.COLLECTION_FEE:.0%} more, stars, and all "
        "further credit.",
    }


@reads("core", "sort puts the highest first; markup is market price over typical cost.")
def get_products(
    context: ToolContext,
    skus: Ids | None = None,
    category: Id | None = None,
    limit: Units = PAGE,
    offset: Count = 0,
    sort: New[Literal["markup", "typical_cost"] | None] = None,
) -> ToolOutput:
    """Tradable products: typical supplier cost, rivals' median price, weight, usual and bulk order size."""
    world = context.world
    median, _, count = world.rivals.price_levels()
    typical = (median.sum(1) / (count > 0).sum(1).clip(1)).round().tolist()

    def row(index: int) -> ToolOutput:
        product = world.catalogue.products[index]
        return {
            "sku": product.sku,
            "name": product.name,
            "category": names.category_of(product.category),
            "typical_cost": product.typical_cost / 100,
            "market_price": typical[index] / 100 or None,
            "weight_kg": product.weight_kg,
            "order_units": int(world.demand.order_units[0, index]),
            "bulk_units": int(world.demand.order_units[-1, index]),
        }

    chosen, products = names.products(context, skus, category), world.catalogue.products
    if sort == "markup":
        chosen.sort(key=lambda index: -typical[index] / products[index].typical_cost)
    elif sort == "typical_cost":
        chosen.sort(key=lambda index: -products[index].typical_cost)
    return page(chosen, row, limit, offset)


@reads("core")
def get_inventory(context: ToolContext) -> ToolOutput:
    """Your stock by SKU: on hand, reserved for contracts, incoming, mean cost and true quality."""
    shop = context.shop
    incoming: dict[int, int] = {}
    for purchase in shop.in_transit:
        incoming[purchase.offer.product] = incoming.get(purchase.offer.product, 0) + purchase.quantity
    rows = []
    for product in sorted({*incoming, *shop.lots}):
        lots = shop.lots.get(product, [])
        units = stock.units(lots)
        rows.append(
            {
                "sku": names.sku_of(context, product),
                "on_hand": units,
                "reserved": stock.reserved(shop, product),
                "incoming": incoming.get(product, 0),
                "unit_cost": round(sum(lot.remaining * lot.unit_cost for lot in lots) / units) / 100
                if units
                else None,
                "quality": round(stock.mean_quality(lots), 2) if units else None,
                "origins": sorted({names.origin_of(lot.offer.supplier.origin) for lot in lots}),
            }
        )
    return {"rows": rows}


@acts("core")
def write_note(
    context: ToolContext, title: Id, text: Annotated[str, Field(max_length=rules.MAX_NOTE_CHARACTERS)]
) -> ToolOutput:
    """Save a note for later days, replacing any of that title. Empty text deletes it."""
    notes = context.shop.notes
    if not text:
        notes.pop(title, None)
    elif title not in notes and len(notes) >= rules.MAX_NOTES:
        raise Refusal(f"You have {rules.MAX_NOTES} notes. Replace one, or delete one by saving empty text.")
    else:
        notes[title] = text
    return {"notes": len(notes)}


@reads("core")
def read_notes(context: ToolContext) -> ToolOutput:
    """Your saved notes."""
    return {"rows": [{"title": title, "text": text} for title, text in context.shop.notes.items()]}
