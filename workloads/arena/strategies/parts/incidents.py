"""Returns, disputes and suppliers' bad news."""

from markethall.workloads.arena.strategies.parts.doctrine import Incidents
from markethall.workloads.arena.strategies.parts.evidence import ResultRow
from markethall.workloads.arena.strategies.protocol import Shop

_MANY_CLAIMS = 3
_DAY_VALUE = 0.04
_QUALITY_VALUE = 2.5
"""What a day's delay and a whole point of quality are worth, as shares of the goods' cost."""
_ANSWERS = {"delay": "expedite", "substitution": "reject", "shortfall": "claim", "late": "cancel"}
_COMBATIVE_ANSWERS = _ANSWERS | {"delay": "cancel"}


def respond(shop: Shop, doctrine: Incidents) -> None:
    combative = doctrine.manner == "combative"
    for message in shop.call("get_supplier_messages")["rows"]:
        action = _COMBATIVE_ANSWERS[message["kind"]] if combative else _answer(message)
        shop.call("respond_supplier_message", message_id=message["message_id"], action=action)
    for claim in shop.call("get_return_requests")["rows"]:
        if combative or suspect(claim):
            shop.call("dispute_return", return_id=claim["return_id"])
        else:
            _make_good(shop, claim["return_id"], doctrine.goodwill_share)
    for dispute in shop.call("get_disputes")["rows"]:
        fight = (
            combative
            or not dispute["inspector_found_defect"]
            or dispute["buyer_prior_claims"] >= _MANY_CLAIMS
        )
        shop.call(
            "resolve_dispute", return_id=dispute["return_id"], action="arbitrate" if fight else "settle"
        )


def _answer(message: ResultRow) -> str:
    """Weigh a supplier's terms by rule of thumb. Under rules 1 there are none, and one answer is best."""
    if "amount" in message:
        days_cost = _DAY_VALUE * message["days"] * message["goods_value"]
        if message["kind"] == "delay" and message["amount"] > days_cost:
            return "cancel"
        loss = _QUALITY_VALUE * message["quality_loss"] * message["goods_value"]
        if message["kind"] == "substitution" and loss < message["amount"] + days_cost:
            return "accept"
    return _ANSWERS[message["kind"]]


def suspect(claim: ResultRow) -> bool:
    """Whether a buyer's claim of a defect is more likely abuse than true."""
    unproven = claim["evidence"] != "inspection_report"
    return bool(claim["evidence"] == "none" or (unproven and claim["buyer_prior_claims"] >= _MANY_CLAIMS))


def _make_good(shop: Shop, return_id: str, share: float) -> None:
    if (
        shop.call("respond_to_return", return_id=return_id, action="partial", share=share).get("status")
        == "open"
    ):
        shop.call("respond_to_return", return_id=return_id, action="refund")
