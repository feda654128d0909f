"""Inquiries, requests for quotation and the contracts that they become."""

import re
from typing import NamedTuple

import numpy as np

from markethall.workloads.arena.strategies.parts import capital, compliance, sourcing
from markethall.workloads.arena.strategies.parts.evidence import NEVER, ResultRow
from markethall.workloads.arena.strategies.parts.planning import PlannedOrder
from markethall.workloads.arena.strategies.parts.view import MarketView
from markethall.workloads.arena.strategies.protocol import Shop

FACTS = ("units_available", "delivery_days", "certified", "quality", "origin")
BOASTS = {"units_available": 100_000, "delivery_days": 1, "certified": True, "quality": 1.0}
_CREDIT_RISK = {"A": 0.0, "B": 0.05, "C": 0.2}
"""The share of a contract that is not expected to be paid. The tools say only that grade C often defaults."""
_SAFE_ASK = 0.95
"""The share of a buyer's stated budget that it can be counted on to pay."""
_LEAST_ASK = 0.85
"""The share of the list price under which an inquiry's order is not wanted."""
_SPARE_DAYS = 1
_LARGEST_SURPLUS = 1.3
"""Goods are bought in for a contract only if the minimum order is within this multiple of it."""


class InquiryTerms(NamedTuple):
    """What an inquiry's text asks for: the days that delivery may take, and a price that is safe to ask."""

    days: int
    price: float


def stated_terms(inquiry: ResultRow) -> InquiryTerms | None:
    """Read the deadline and the budget from an inquiry's text. Under rules 1 it has neither."""
    found = re.search(r"within (\d+) days? of.*about \$([\d,]+\.\d\d)", inquiry["text"])
    if found is None:
        return None
    return InquiryTerms(int(found[1]), max(0.01, round(_SAFE_ASK * float(found[2].replace(",", "")), 2)))


def answer_inquiries(shop: Shop, view: MarketView) -> None:
    doctrine = view.doctrine.service
    for inquiry in shop.call("get_inquiries")["rows"]:
        for listing in shop.call("get_listings", skus=[inquiry["sku"]], countries=[inquiry["country"]])[
            "rows"
        ]:
            claims = {fact: listing[fact] for fact in FACTS}
            if terms := stated_terms(inquiry):
                modes = [mode for mode in view.almanac.outbound.values() if mode.days <= terms.days]
                mode = min(modes, key=lambda mode: mode.per_kg)
                price = max(terms.price, round(_LEAST_ASK * listing["price"], 2))
                claims |= {"delivery_days": mode.days, "freight": mode.mode, "unit_price": price}
            if doctrine.manner == "boastful":
                claims |= BOASTS
            shop.call("reply_inquiry", inquiry_id=inquiry["inquiry_id"], **claims)


def answer_rfqs(shop: Shop, view: MarketView, values: dict[int, float]) -> None:
    """`values` is what a unit of each product held was last thought to be worth."""
    contracts = view.doctrine.service.contracts
    for rfq in shop.call("get_rfqs")["rows"] if contracts != "ignored" else ():
        product, country = view.almanac.cell(rfq)
        if not view.served[country]:
            continue
        if contracts == "all":
            shop.call("respond_rfq", rfq_id=rfq["rfq_id"], action="accept")
        elif view.doctrine.service.manner == "boastful":
            if product in values and view.valid_from[product, country] <= rfq["ship_by"]:
                shop.call("respond_rfq", rfq_id=rfq["rfq_id"], action="accept")
        elif not _can_clear(view, rfq):
            continue
        elif min(rfq["suitable_on_hand"], view.stock.free[product]) >= rfq["quantity"]:
            duty = view.stock.origins[product] @ view.duty[view.almanac.category[product], :, country]
            value = values.get(product, view.stock.cost[product])
            _bid(shop, view, rfq, _least_price(view, rfq, value, duty))
        elif view.doctrine.service.to_order_return is not None and "sourcing" in view.role:
            _buy_to_order(shop, view, rfq, view.doctrine.service.to_order_return)


def drop_hopeless_contracts(shop: Shop, view: MarketView) -> None:
    """Backing out on the last day costs less than missing it, or than shipping with no permit."""
    for contract in shop.call("get_contracts")["rows"]:
        ready = contract["suitable_on_hand"] >= contract["quantity"]
        if contract["ship_by"] <= view.day and not (ready and contract["permit"] in ("valid", "not_needed")):
            shop.call("cancel_contract", rfq_id=contract["rfq_id"])


def _can_clear(view: MarketView, rfq: ResultRow) -> bool:
    cell = view.almanac.cell(rfq)
    soonest = view.day + view.almanac.permit_days[cell] if "compliance" in view.role else NEVER
    return bool(min(view.valid_from[cell], soonest) <= rfq["ship_by"])


def _least_price(view: MarketView, rfq: ResultRow, value: float, duty: float) -> float:
    """The price at which a contract just pays for goods of this value."""
    almanac, (product, country) = view.almanac, view.almanac.cell(rfq)
    freight = almanac.weight[product] * almanac.distance[country] * almanac.outbound["standard"].per_kg
    permit = almanac.permit_fee[product, country] if view.valid_from[product, country] == NEVER else 0
    kept = 1 - duty - view.state["commission_rate"] - _CREDIT_RISK[rfq["credit_grade"]]
    return float((value + freight + permit / rfq["quantity"]) / max(kept, 0.01))


def _bid(shop: Shop, view: MarketView, rfq: ResultRow, least: float) -> bool:
    """Counter once, then take the buyer's answer if it pays. True if a contract was signed."""
    asked = round(rfq["unit_price"] * (1 + view.doctrine.service.ask), 2)
    if asked < least:
        return False
    answer = shop.call("respond_rfq", rfq_id=rfq["rfq_id"], action="counter", unit_price=asked)
    if answer.get("status") == "open":
        action = "accept" if answer["unit_price"] >= least else "decline"
        answer = shop.call("respond_rfq", rfq_id=rfq["rfq_id"], action=action)
    if answer.get("status") != "signed":
        return False
    product, country = view.almanac.cell(rfq)
    view.stock.reserved[product] += rfq["quantity"]
    if view.valid_from[product, country] == NEVER:
        compliance.apply(shop, view, product, [rfq["country"]])
    return True


def _buy_to_order(shop: Shop, view: MarketView, rfq: ResultRow, asked: float) -> None:
    almanac, offers, (product, country) = view.almanac, view.offers, view.almanac.cell(rfq)
    offers.refresh(shop, np.array([product]))
    fit = (offers.product == product) & offers.trusted & (offers.quality >= rfq["min_quality"])
    fit &= (offers.moq <= _LARGEST_SURPLUS * rfq["quantity"]) & (
        offers.stock >= np.maximum(offers.moq, rfq["quantity"])
    )
    options = []
    for offer in np.flatnonzero(fit).tolist():
        duty = view.duty_ahead[almanac.category[product], offers.origin[offer], country]
        for mode in almanac.inbound.values():
            if view.day + offers.lead_days[offer] + mode.days + _SPARE_DAYS <= rfq["ship_by"]:
                cost = offers.cost[offer] + almanac.weight[product] * mode.per_kg
                order = PlannedOrder(offer, max(rfq["quantity"], int(offers.moq[offer])), mode.mode)
                options.append(
                    (_least_price(view, rfq, cost * (1 + asked), duty), cost * order.quantity, order)
                )
    if not options:
        return
    least, bill, order = min(options)
    if least > rfq["unit_price"] * (1 + view.doctrine.service.ask):
        return
    budget = capital.budget(shop, view)
    if bill < budget and offers.vet(shop, order.offer) and _bid(shop, view, rfq, least):
        sourcing.place(shop, view, order, budget + view.doctrine.finance.reserve)
        view.stock.incoming[product] += order.quantity
