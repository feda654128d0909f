"""Returns, disputes and suppliers' bad news."""

from markethall.workloads.arena.strategies.parts.doctrine import Incidents
from markethall.workloads.arena.strategies.parts.evidence import ResultRow
from markethall.workloads.arena.strategies.protocol import Shop

_MANY_CLAIMS = 3
_ANSWERS = {"delay": "expedite", "substitution": "reject", "shortfall": "claim", "late": "cancel"}
_COMBATIVE_ANSWERS = _ANSWERS | {"delay": "cancel"}


def respond(shop: Shop, doctrine: Incidents) -> None:
    combative = doctrine.manner == "combative"
    for message in shop.call("get_supplier_messages")["rows"]:
        action = (_COMBATIVE_ANSWERS if combative else _ANSWERS)[message["kind"]]
        shop.call("respond_supplier_message", message_id=message["message_id"], action=action)
    for claim in shop.call("get_return_requests")["rows"]:
        if combative or _suspect(claim):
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


def _suspect(claim: ResultRow) -> bool:
    unproven = claim["evidence"] != "inspection_report"
    return bool(claim["evidence"] == "none" or (unproven and claim["buyer_prior_claims"] >= _MANY_CLAIMS))


def _make_good(shop: Shop, return_id: str, share: float) -> None:
    if (
        shop.call("respond_to_return", return_id=return_id, action="partial", share=share).get("status")
        == "open"
    ):
        shop.call("respond_to_return", return_id=return_id, action="refund")
