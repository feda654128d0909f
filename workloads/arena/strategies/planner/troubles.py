"""Suppliers' bad news and buyers' returns, each answered in the way that costs least."""

from markethall.workloads.arena.strategies.parts.evidence import ResultRow
from markethall.workloads.arena.strategies.parts.incidents import suspect
from markethall.workloads.arena.strategies.planner.desk import Desk
from markethall.workloads.arena.strategies.planner.picture import Picture

_PRICE_OVER_COST = 1.9
_DAYS_TO_REORDER = 1.5
"""What cancelling an order and placing another loses, against having it expedited."""
_LEAST_DAY_VALUE = 0.03
"""Even when cash is free, a day's delay loses this share of the goods' cost in sales."""
_DAYS_TO_RESTOCK = 3
_SURE_SETTLEMENT = 0.6
"""The partial refund that no buyer refuses, as get_rules says."""


def answer_suppliers(desk: Desk, picture: Picture, messages: list[ResultRow]) -> bool:
    """Return whether any order was changed."""
    answers = [{"message_id": row["message_id"], "action": _answer(picture, row)} for row in messages]
    desk.batch("respond_supplier_message", answers)
    return any(answer["action"] in ("cancel", "expedite", "reject") for answer in answers)


def _answer(picture: Picture, message: ResultRow) -> str:
    day_cost = message["goods_value"] * max(_LEAST_DAY_VALUE, picture.hurdle * picture.params.day_value)
    promised = any(contract["sku"] == message["sku"] for contract in picture.stock.contracts)
    if message["kind"] == "delay":
        return "expedite" if promised or message["amount"] < _DAYS_TO_REORDER * day_cost else "cancel"
    if message["kind"] == "substitution":
        loss = (
            message["quality_loss"] * picture.params.quality_value * _PRICE_OVER_COST * message["goods_value"]
        )
        return "reject" if promised or loss - message["amount"] > message["days"] * day_cost else "accept"
    return "claim" if message["kind"] == "shortfall" else "cancel"


def answer_returns(desk: Desk, picture: Picture) -> None:
    """Settle the claims that look true, and contest the others."""
    claims = desk.call("get_return_requests")["rows"]
    offers = [{"return_id": row["return_id"]} | _offer(picture, row) for row in claims if not suspect(row)]
    desk.batch("respond_to_return", offers)
    disputes = desk.batch(
        "dispute_return", [{"return_id": row["return_id"]} for row in claims if suspect(row)]
    )
    doubtful = [
        {"return_id": row["return_id"], "action": "settle"}
        for row in disputes
        if row["inspector_found_defect"] and not row["buyer_prior_claims"]
    ]
    desk.batch("resolve_dispute", doubtful)


def _offer(picture: Picture, claim: ResultRow) -> ResultRow:
    """Send new goods for a proven defect if that costs less than a settlement."""
    if claim["offer_refused"]:
        return {"action": "refund"}
    almanac, stock = picture.almanac, picture.stock
    (product,) = almanac.products([claim])
    freight = almanac.weight[product] * almanac.distance.mean() * almanac.outbound["express"].per_kg
    cost = claim["quantity"] * (stock.cost[product] * picture.growth(_DAYS_TO_RESTOCK) + freight)
    sound = almanac.rules["defect_chance"]["below_quality"]
    spare = sum(lot["units"] for lot in stock.lots if lot["sku"] == claim["sku"] and lot["quality"] >= sound)
    can_replace = spare - stock.reserved[product] >= claim["quantity"]
    if claim["evidence"] == "inspection_report" and can_replace and cost < _SURE_SETTLEMENT * claim["value"]:
        return {"action": "replace"}
    return {"action": "partial", "share": _SURE_SETTLEMENT}
