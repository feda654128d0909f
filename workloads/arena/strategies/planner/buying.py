"""Placing the day's orders: audits and surveys where much is at stake, then haggling and paying."""

import numpy as np

from markethall.workloads.arena.strategies.parts.evidence import ResultRow, table
from markethall.workloads.arena.strategies.planner import treasury
from markethall.workloads.arena.strategies.planner.desk import Desk
from markethall.workloads.arena.strategies.planner.needs import Needs, Order
from markethall.workloads.arena.strategies.planner.picture import Picture

_RESEARCH_ROUNDS_IN_SETUP = 2
_HURDLE_MEMORY = 0.3
"""The weight of today's hurdle in the one that the planner's other decisions use."""
_HIGHEST_HURDLE = 0.12
_DISCOUNTS_ASKED = (0.09, 0.06)
_CALLS_TO_HAGGLE = 12
_SMALLEST_INVOICE = 1_000.0
_SURVEYS_A_CALL = 35
_DAYS_TO_USE_A_SURVEY = 6


class Buyer:
    """Draws up the orders and places them."""

    def __init__(self, picture: Picture) -> None:
        self._picture = picture
        self._spent = np.zeros(len(picture.almanac.skus))

    def restock(self, desk: Desk, for_contracts: list[Order]) -> None:
        picture, suppliers = self._picture, self._picture.suppliers
        credit, lenders = self._credit(desk)
        promised = sum(self._bill(order) for order in for_contracts)
        cash = treasury.spendable(desk, picture)
        orders, hurdle = Needs(picture).within(cash + credit - promised)
        # Setup comes only once, so its plan is redrawn after research. Later, tomorrow's plan will do.
        for _ in range(0 if picture.day else _RESEARCH_ROUNDS_IN_SETUP):
            self._research(desk, orders)
            orders, hurdle = Needs(picture).within(treasury.spendable(desk, picture))
        self._research(desk, orders)
        orders = [order for order in orders if suppliers.risk[order.offer] < 1]
        cash = treasury.spendable(desk, picture)
        picture.hurdle += _HURDLE_MEMORY * (min(hurdle, _HIGHEST_HURDLE) - picture.hurdle)

        terms, placed = picture.almanac.rules["supplier_credit"], []
        for order in for_contracts + orders:
            owed = (
                order.quantity
                * suppliers.cost[order.offer]
                * (1 + terms["surcharge"])
                * (1 - terms["deposit"])
            )
            on_credit = suppliers.firm[order.offer] in lenders and _SMALLEST_INVOICE < owed < credit
            paid = self._bill(order) - owed if on_credit else self._bill(order)
            if paid <= cash or order in for_contracts:
                cash -= paid
                credit -= owed if on_credit else 0
                suppliers.stock[order.offer] -= order.quantity
                self._spent[suppliers.product[order.offer]] += self._bill(order)
                placed.append(
                    (order, {"freight": order.freight, "payment": "credit" if on_credit else "cash"})
                )
        self._place(desk, placed)

    def _bill(self, order: Order) -> float:
        almanac, suppliers = self._picture.almanac, self._picture.suppliers
        freight = almanac.weight[suppliers.product[order.offer]] * almanac.inbound[order.freight].per_kg
        return float(order.quantity * (suppliers.cost[order.offer] + freight))

    def _credit(self, desk: Desk) -> tuple[float, set[str]]:
        """Return the supplier credit that is worth using, and the firms that give it."""
        picture, terms = self._picture, self._picture.almanac.rules["supplier_credit"]
        earns = (1 - terms["deposit"]) * (1 - 1 / picture.growth(terms["days"]))
        if not picture.day or "finance" not in picture.role or earns <= terms["surcharge"]:
            return 0.0, set()
        lenders = {row["supplier_id"] for row in table(desk, "get_supplier_relations") if row["credit"]}
        return desk.call("get_payables")["credit_left"] if lenders else 0.0, lenders

    def _research(self, desk: Desk, orders: list[Order]) -> None:
        """Audit and survey for the orders that put enough at stake."""
        picture, suppliers, forecast = self._picture, self._picture.suppliers, self._picture.forecast
        surveying = "demand_inference" in picture.role and picture.days_left > _DAYS_TO_USE_A_SURVEY
        doubted, unknown = [], []
        for order in orders:
            product, bill = int(suppliers.product[order.offer]), self._bill(order)
            if (
                "supplier_discipline" in picture.role
                and suppliers.risk[order.offer] * bill > picture.params.audit_from
            ):
                doubted.append(order.offer)
            spent = self._spent[product] + bill
            if surveying and not forecast.surveyed[product] and spent > picture.params.survey_from:
                unknown.append(product)
        suppliers.audit(desk, doubted)
        unknown = unknown[:_SURVEYS_A_CALL]
        rows = desk.batch("survey_market", [{"sku": picture.almanac.skus[product]} for product in unknown])
        for call in dict.fromkeys(row["call"] for row in rows):
            eagerness = picture.lift[0, unknown[call]] ** picture.almanac.rules["eagerness"]
            forecast.learn(unknown[call], [row for row in rows if row["call"] == call], eagerness)

    def _place(self, desk: Desk, orders: list[tuple[Order, ResultRow]]) -> None:
        """Haggle where that was planned. An order whose talks fail is bought at the list price."""
        ids = self._picture.suppliers.ids
        lines = [{"offer_id": ids[order.offer], "quantity": order.quantity} for order, _ in orders]
        haggled = [i for i, (order, _) in enumerate(orders) if order.haggle and desk.left > _CALLS_TO_HAGGLE]
        quotes = {
            haggled[row["call"]]: row for row in desk.batch("request_quote", [lines[i] for i in haggled])
        }
        listed = {i: quote["unit_price"] for i, quote in quotes.items()}
        for discount in _DISCOUNTS_ASKED:
            bids = {i: max(0.01, round(listed[i] * (1 - discount), 2)) for i in quotes}
            talks = [
                i
                for i, quote in quotes.items()
                if quote["status"] == "open" and bids[i] < quote["unit_price"]
            ]
            counters = [
                {"quote_id": quotes[i]["quote_id"], "action": "counter", "unit_price": bids[i]} for i in talks
            ]
            quotes |= {talks[row["call"]]: row for row in desk.batch("respond_quote", counters)}
        agreed = {i: quote["quote_id"] for i, quote in quotes.items() if quote["status"] == "open"}
        desk.batch(
            "buy_supplier", [lines[i] | terms for i, (_, terms) in enumerate(orders) if i not in agreed]
        )
        desk.batch(
            "respond_quote", [{"quote_id": agreed[i], "action": "accept"} | orders[i][1] for i in agreed]
        )
