"""Placing the day's orders: vetting suppliers, haggling and paying."""

import numpy as np

from markethall.workloads.arena.strategies.parts import capital, planning
from markethall.workloads.arena.strategies.parts.evidence import Ints
from markethall.workloads.arena.strategies.parts.planning import Candidates, PlannedOrder, PurchasePlan
from markethall.workloads.arena.strategies.parts.view import MarketView
from markethall.workloads.arena.strategies.protocol import Shop

_REPLANS = 4
"""A failed audit, a survey or a loan changes the plan. It is redrawn this often at most."""
_SMALLEST_BUDGET = 1_500.0
_COOL_OFF_DAYS = 4
_CONCESSIONS = (1.0, 0.65, 0.3)
"""The share of the first discount that each counter asks for."""


class Purchaser:
    """Decides when to restock, draws up the orders and places them."""

    def __init__(self, view: MarketView) -> None:
        self._view = view
        self._asked = view.doctrine.sourcing.min_return
        self._planned_on: int | None = None
        self._range: Ints = np.zeros(0, dtype=np.int64)

    def restock(self, shop: Shop) -> None:
        view, sourcing = self._view, self._view.doctrine.sourcing
        rested = self._planned_on is None or view.day >= self._planned_on + sourcing.every_days
        if not rested or not view.can_restock or (sourcing.rule == "once" and view.day):
            return
        self._planned_on = view.day
        if capital.budget(shop, view) < _SMALLEST_BUDGET and not capital.borrow(shop, view, self._asked):
            return
        if sourcing.trade_credit:
            view.offers.find_lenders(shop)
        orders = self._settle(shop)
        view.offers.refresh(shop, self._products(orders))
        budget = capital.budget(shop, view)
        for order in orders:
            budget -= place(shop, view, order, budget)
        if orders:
            view.count_stock(shop)

    def _settle(self, shop: Shop) -> list[PlannedOrder]:
        """Redraw the plan after a loan or a survey. After a failed audit too, unless tomorrow will do."""
        view = self._view
        patient = view.day > 0 and view.doctrine.sourcing.every_days == 1
        field = planning.eligible(view)
        for _ in range(_REPLANS):
            plan = self._draft(field, capital.budget(shop, view))
            if capital.borrow(shop, view, plan.marginal_return):
                continue
            if view.beliefs.survey(shop, self._products(plan.orders), view.rivals.usual):
                field = planning.eligible(view)
                continue
            if patient or not [order for order in plan.orders if not view.offers.vet(shop, order.offer)]:
                break
        return plan.orders

    def _draft(self, field: Candidates, budget: float) -> PurchasePlan:
        view = self._view
        if view.doctrine.sourcing.rule == "bulk":
            return planning.bulk_plan(view, budget)
        core, extra = planning.shortlist(view, field, self._asked, self._range)
        if not view.doctrine.sourcing.rotates:
            self._range = view.offers.product[core]
        plan = planning.plan(view, np.concatenate([core, extra]), budget)
        self._asked = plan.marginal_return
        return plan

    def _products(self, orders: list[PlannedOrder]) -> Ints:
        return self._view.offers.product[np.array([order.offer for order in orders], dtype=np.int64)]


def place(shop: Shop, view: MarketView, order: PlannedOrder, budget: float) -> float:
    """Buy as much of an order as the budget allows. Returns the cash paid."""
    offers, offer = view.offers, order.offer
    freight = view.almanac.weight[offers.product[offer]] * view.almanac.inbound[order.freight].per_kg
    quantity = min(order.quantity, int(offers.stock[offer]), int(budget / (offers.cost[offer] + freight)))
    if quantity < offers.moq[offer] or not offers.vet(shop, offer):
        return 0.0
    terms = {"freight": order.freight, "payment": _payment(shop, view, offer, quantity)}
    if quote := _haggle(shop, view, offer, quantity):
        bought = shop.call("respond_quote", quote_id=quote, action="accept", **terms)
    else:
        bought = shop.call("buy_supplier", offer_id=offers.ids[offer], quantity=quantity, **terms)
    if "error" in bought:
        return 0.0
    offers.known[offer] = True
    offers.stock[offer] -= quantity
    return float(bought["paid"])


def _haggle(shop: Shop, view: MarketView, offer: int, quantity: int) -> str | None:
    """The quote to accept, if talks leave one."""
    offers, discount = view.offers, view.doctrine.sourcing.haggle
    supplier = offers.suppliers[offer]
    if not discount or view.day < offers.offended.get(supplier, -_COOL_OFF_DAYS) + _COOL_OFF_DAYS:
        return None
    quote = shop.call("request_quote", offer_id=offers.ids[offer], quantity=quantity)
    listed = quote.get("unit_price", 0)
    for share in _CONCESSIONS:
        bid = max(0.01, round(listed * (1 - discount * share), 2))
        if quote.get("status") == "open" and quote["counters_left"] and bid < quote["unit_price"]:
            quote = shop.call("respond_quote", quote_id=quote["quote_id"], action="counter", unit_price=bid)
    if quote.get("status") == "withdrawn" and view.almanac.rules_version > 1:
        offers.offended[supplier] = view.day
    return quote["quote_id"] if quote.get("status") == "open" else None


def _payment(shop: Shop, view: MarketView, offer: int, quantity: int) -> str:
    terms, offers = view.almanac.rules["supplier_credit"], view.offers
    in_time = view.diary.days_left > terms["days"]
    if not (view.doctrine.sourcing.trade_credit and offers.suppliers[offer] in offers.lenders and in_time):
        return "cash"
    owed = quantity * offers.cost[offer] * (1 + terms["surcharge"]) * (1 - terms["deposit"])
    if owed >= shop.call("get_payables")["credit_left"]:
        return "cash"
    return "credit"
