"""Inquiries and contracts, each taken at the most that the buyer will pay if that beats the goods' worth."""

import numpy as np

from markethall.workloads.arena.strategies.parts.evidence import NEVER, ResultRow, table
from markethall.workloads.arena.strategies.parts.service import FACTS, stated_terms
from markethall.workloads.arena.strategies.planner import treasury
from markethall.workloads.arena.strategies.planner.desk import Desk
from markethall.workloads.arena.strategies.planner.needs import Order
from markethall.workloads.arena.strategies.planner.picture import Picture
from markethall.workloads.arena.strategies.planner.selling import Appraisal

_ASK = 1.12
_MOST_ASKED = 1.25
"""A first bid, and the highest that has a chance, over the buyer's offer."""
_RISK_PREMIUM = 0.5
"""What a contract stands to lose if its supplier is unreliable, over the goods' cost."""
_FACTORING_KEEPS = {"A": 0.92, "B": 0.89, "C": 0.83}


def answer_inquiries(desk: Desk, picture: Picture, appraisal: Appraisal) -> None:
    almanac, inquiries = picture.almanac, desk.call("get_inquiries")["rows"]
    if not inquiries:
        return
    found = table(desk, "get_listings", skus=[inquiry["sku"] for inquiry in inquiries])
    listings = {almanac.cell(listing): listing for listing in found}
    least = np.zeros(almanac.shape)
    least[appraisal.products] = appraisal.outlook.break_even(appraisal.value)
    replies = []
    for inquiry in inquiries:
        product, country = cell = almanac.cell(inquiry)
        terms = stated_terms(inquiry)
        if terms is None or cell not in listings:
            continue
        if listings[cell]["units_available"] < inquiry["quantity"] / 2 and inquiry["expires"] > picture.day:
            continue  # Tomorrow may bring more stock.
        kg = almanac.weight[product] * almanac.distance[country]
        costs = {
            mode: kg * mode.per_kg - terms.price / picture.growth(mode.days)
            for mode in almanac.outbound.values()
            if mode.days <= terms.days
        }
        mode = min(costs, key=lambda mode: float(costs[mode]))
        facts = {fact: listings[cell][fact] for fact in FACTS} | {"delivery_days": mode.days}
        offer = {"freight": mode.mode, "unit_price": max(terms.price, round(float(least[cell]), 2))}
        replies.append({"inquiry_id": inquiry["inquiry_id"]} | facts | offer)
    desk.batch("reply_inquiry", replies)


def answer_rfqs(desk: Desk, picture: Picture) -> bool:
    """Bid for those that pay when their goods are bought in. Return whether any was signed."""
    rfqs = desk.call("get_rfqs")["rows"]
    if not rfqs:
        return False
    cash, bids, least_prices = desk.call("get_state")["cash"], [], []
    for rfq in rfqs:
        cell = picture.almanac.cell(rfq)
        soonest = picture.day + picture.almanac.permit_days[cell] if "compliance" in picture.role else NEVER
        source = _best_source(picture, rfq, rfq["quantity"])
        if source is None or min(picture.valid_from[cell], soonest) > rfq["ship_by"]:
            continue
        if "sourcing" not in picture.role and rfq["suitable_on_hand"] < rfq["quantity"]:
            continue
        order, least = source
        bill = order.quantity * picture.suppliers.cost[order.offer]
        if least <= _MOST_ASKED * rfq["unit_price"] and bill < cash:
            cash -= bill
            price = round(max(least, _ASK * rfq["unit_price"]), 2)
            bids.append({"rfq_id": rfq["rfq_id"], "action": "counter", "unit_price": price})
            least_prices.append(least)
    answers = desk.batch("respond_rfq", bids)
    last_words = [
        {
            "rfq_id": row["rfq_id"],
            "action": "accept" if row["unit_price"] >= least_prices[row["call"]] else "decline",
        }
        for row in answers
        if row["status"] == "open"
    ]
    return any(row["status"] == "signed" for row in answers + desk.batch("respond_rfq", last_words))


def orders_for_contracts(picture: Picture) -> list[Order]:
    """Return the orders that make up what signed contracts are short of."""
    orders = []
    for contract in picture.stock.contracts:
        short = contract["quantity"] - contract["suitable_on_hand"] - contract["suitable_incoming"]
        if short > 0 and (source := _best_source(picture, contract, short)):
            orders.append(source[0])
    return orders


def drop_hopeless_contracts(desk: Desk, picture: Picture) -> None:
    """Backing out on the last day costs less than missing it, or than shipping with no permit."""
    for row in picture.stock.contracts:
        ready = row["suitable_on_hand"] >= row["quantity"] and row["permit"] in ("valid", "not_needed")
        if row["ship_by"] <= picture.day and not ready:
            desk.call("cancel_contract", rfq_id=row["rfq_id"])


def _best_source(picture: Picture, rfq: ResultRow, quantity: int) -> tuple[Order, float] | None:
    """Return the best order that arrives in time for a contract, and the price at which the contract pays."""
    almanac, suppliers, (product, country) = picture.almanac, picture.suppliers, picture.almanac.cell(rfq)
    fit = (suppliers.product == product) & suppliers.usable & (suppliers.quality >= rfq["min_quality"])
    fit &= (suppliers.stock >= quantity) & (suppliers.moq <= 2 * rfq["quantity"])
    kg, grade = almanac.weight[product], rfq["credit_grade"]
    costs = kg * almanac.distance[country] * almanac.outbound["standard"].per_kg
    if picture.valid_from[product, country] == NEVER:
        costs += almanac.permit_fee[product, country] / rfq["quantity"]
    paid = max(treasury.paid_share(picture, grade, rfq["payment_days"]), _FACTORING_KEEPS[grade])
    options = []
    for offer in np.flatnonzero(fit).tolist():
        duty = picture.duty_ahead[almanac.category[product], suppliers.origin[offer], country]
        kept = max(0.01, paid - duty - picture.state["commission_rate"])
        for mode in almanac.inbound.values():
            days = suppliers.lead_days[offer] + mode.days
            if picture.day + days <= rfq["ship_by"]:
                landed = (
                    suppliers.cost[offer] * (1 + _RISK_PREMIUM * suppliers.risk[offer]) + kg * mode.per_kg
                )
                value = landed * (1 + picture.params.min_return) * picture.growth(days)
                order = Order(offer, max(quantity, int(suppliers.moq[offer])), mode.mode)
                options.append((order, float((value + costs) / kept)))
    return min(options, key=lambda option: option[1], default=None)
