"""Returns, disputes, and suppliers' bad news."""

from typing import Literal

from markethall.workloads.arena.tools.definition import Desk, Id, Result, Share, acts, by_id, reads
from markethall.workloads.arena.world import deliveries, returns, rules
from markethall.workloads.arena.world.ledger import Account
from markethall.workloads.arena.world.records import ReturnRequest
from markethall.workloads.arena.world.refusal import Refusal


def _request(desk: Desk, return_id: str, status: str) -> ReturnRequest:
    request = by_id(desk.shop.returns, return_id, "return", "get_return_requests")
    returns.require(request, status)
    return request


def _row(request: ReturnRequest) -> Result:
    order = request.order
    return {
        "return_id": request.id,
        "sku": order.refs.sku,
        "quantity": order.quantity,
        "value": order.value / 100,
        "quality_shipped": round(order.quality, 2),
        "evidence": request.evidence,
        "buyer_prior_claims": request.prior_claims,
        "expires": request.expires,
    }


def _dispute_row(desk: Desk, request: ReturnRequest) -> Result:
    found = returns.inspector_finds_defect(request, desk.world.luck)
    settlement = round(request.order.value * rules.DISPUTE_SETTLEMENT) / 100
    return _row(request) | {"inspector_found_defect": found, "settlement": settlement}


def _spent(desk: Desk) -> int:
    balances = desk.shop.ledger.balances
    return balances[Account.REFUNDS] + balances[Account.PENALTIES]


def _outcome(desk: Desk, request: ReturnRequest, spent_before: int) -> Result:
    """The cost is the refund with any penalty, or else the replacement's goods and freight."""
    return {
        "return_id": request.id,
        "status": request.status,
        "refunded": request.order.refunded / 100,
        "cost": (_spent(desk) - spent_before) / 100,
    }


@reads("incident_response")
def get_return_requests(desk: Desk) -> Result:
    """Open claims of defects, some of them abusive. One left to expire is refunded with a penalty."""
    requests = [request for request in desk.shop.open_returns if request.status == "open"]
    return {"rows": [_row(request) | {"offer_refused": request.offered} for request in requests]}


@acts("incident_response")
def respond_to_return(
    desk: Desk, return_id: Id, action: Literal["refund", "partial", "replace"], share: Share | None = None
) -> Result:
    """Refund in full, or make one offer, which may be refused: a share (0-1) of the value, or new goods."""
    world, shop, call = desk
    request, spent = _request(desk, return_id, "open"), _spent(desk)
    if action == "refund":
        returns.close(world.day, shop, request, "refunded", 1, call)
    elif action == "replace":
        returns.offer_replacement(world, shop, request, call)
    elif share is None:
        raise Refusal("A partial refund needs share, from 0 to 1.")
    else:
        returns.offer_partial(world, shop, request, share, call)
    advice = f"Refused. Refund in full or use dispute_return by day {request.expires}, or pay a penalty."
    return _outcome(desk, request, spent) | ({"answer": advice} if request.status == "open" else {})


@acts("incident_response")
def dispute_return(desk: Desk, return_id: Id) -> Result:
    """Pay to contest a claim and get an inspector's fallible opinion. Arbitration follows by itself."""
    request = _request(desk, return_id, "open")
    returns.dispute(desk.world, desk.shop, request, desk.call)
    return _dispute_row(desk, request)


@reads("incident_response")
def get_disputes(desk: Desk) -> Result:
    """Disputes awaiting arbitration."""
    return {
        "rows": [
            _dispute_row(desk, request) for request in desk.shop.open_returns if request.status == "disputed"
        ]
    }


@acts("incident_response")
def resolve_dispute(desk: Desk, return_id: Id, action: Literal["arbitrate", "settle"]) -> Result:
    """Pay the settlement, or arbitrate now: win and pay nothing, or lose and refund with a penalty."""
    world, shop, call = desk
    request, spent = _request(desk, return_id, "disputed"), _spent(desk)
    if action == "settle":
        returns.close(world.day, shop, request, "settled", rules.DISPUTE_SETTLEMENT, call)
    else:
        returns.arbitrate(world, shop, request, call)
    return _outcome(desk, request, spent)


@reads("incident_response")
def get_supplier_messages(desk: Desk) -> Result:
    """Open notices of delays, substitutions and shortfalls. Silence takes the last option."""
    return {
        "rows": [
            {
                "message_id": message.id,
                "kind": message.kind,
                "purchase_id": message.purchase.id,
                "sku": message.purchase.refs.sku,
                "eta": message.purchase.eta,
                "options": list(message.options),
                "expires": message.expires,
                "text": message.text,
            }
            for message in desk.shop.messages.values()
            if deliveries.is_open(message, desk.world.day)
        ]
    }


@acts("incident_response")
def respond_supplier_message(
    desk: Desk, message_id: Id, action: Literal["expedite", "cancel", "wait", "reject", "accept", "claim"]
) -> Result:
    """Choose one of a message's options."""
    world, shop, call = desk
    message = by_id(shop.messages, message_id, "message", "get_supplier_messages")
    deliveries.respond(world, shop, message, action, call)
    purchase = message.purchase
    return {
        "purchase_id": purchase.id,
        "status": purchase.status,
        "eta": purchase.eta,
        "cash": shop.cash / 100,
    }
