"""Returns, disputes, and suppliers' bad news."""

from typing import Literal

from markethall.workloads.arena.tools.definition import (
    Id,
    ShareArgument,
    ToolContext,
    ToolOutput,
    acts,
    by_id,
    reads,
)
from markethall.workloads.arena.world import deliveries, returns, rules
from markethall.workloads.arena.world.ledger import Account
from markethall.workloads.arena.world.records import ReturnRequest, SupplierMessage
from markethall.workloads.arena.world.refusal import Refusal


def _request(context: ToolContext, return_id: str, status: str) -> ReturnRequest:
    request = by_id(context.shop.returns, return_id, "return", "get_return_requests")
    returns.require(request, status)
    return request


def _row(request: ReturnRequest) -> ToolOutput:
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


def _dispute_row(context: ToolContext, request: ReturnRequest) -> ToolOutput:
    found = returns.inspector_finds_defect(request, context.world.luck)
    settlement = round(request.order.value * rules.DISPUTE_SETTLEMENT) / 100
    return _row(request) | {"inspector_found_defect": found, "settlement": settlement}


def _spent(context: ToolContext) -> int:
    balances = context.shop.ledger.balances
    return balances[Account.REFUNDS] + balances[Account.PENALTIES]


def _outcome(context: ToolContext, request: ReturnRequest, spent_before: int) -> ToolOutput:
    """The cost is the refund with any penalty, or else the replacement's goods and freight."""
    return {
        "return_id": request.id,
        "status": request.status,
        "refunded": request.order.refunded / 100,
        "cost": (_spent(context) - spent_before) / 100,
    }


@reads("incident_response", "All expire on the last day. Defects rise steeply for goods under 0.65 quality.")
def get_return_requests(context: ToolContext) -> ToolOutput:
    """Open claims of defects, some of them abusive. One left to expire is refunded with a penalty."""
    requests = [request for request in context.shop.open_returns if request.status == "open"]
    return {"rows": [_row(request) | {"offer_refused": request.offered} for request in requests]}


@acts("incident_response")
def respond_to_return(
    context: ToolContext,
    return_id: Id,
    action: Literal["refund", "partial", "replace"],
    share: ShareArgument | None = None,
) -> ToolOutput:
    """Refund in full, or make one offer, which may be refused: a share (0-1) of the value, or new goods."""
    world, shop, call = context
    request, spent = _request(context, return_id, "open"), _spent(context)
    if action == "refund":
        returns.close(world.day, shop, request, "refunded", 1, call)
    elif action == "replace":
        returns.offer_replacement(world, shop, request, call)
    elif share is None:
        raise Refusal("A partial refund needs share, from 0 to 1.")
    else:
        returns.offer_partial(world, shop, request, share, call)
    advice = f"Refused. Refund in full or use dispute_return by day {request.expires}, or pay a penalty."
    return _outcome(context, request, spent) | ({"answer": advice} if request.status == "open" else {})


@acts("incident_response")
def dispute_return(context: ToolContext, return_id: Id) -> ToolOutput:
    """Pay to contest a claim and get an inspector's fallible opinion. Arbitration follows by itself."""
    request = _request(context, return_id, "open")
    returns.dispute(context.world, context.shop, request, context.call)
    return _dispute_row(context, request)


@reads("incident_response")
def get_disputes(context: ToolContext) -> ToolOutput:
    """Disputes awaiting arbitration."""
    return {
        "rows": [
            _dispute_row(context, request)
            for request in context.shop.open_returns
            if request.status == "disputed"
        ]
    }


@acts("incident_response")
def resolve_dispute(
    context: ToolContext, return_id: Id, action: Literal["arbitrate", "settle"]
) -> ToolOutput:
    """Pay the settlement, or arbitrate now: win and pay nothing, or lose and refund with a penalty."""
    world, shop, call = context
    request, spent = _request(context, return_id, "disputed"), _spent(context)
    if action == "settle":
        returns.close(world.day, shop, request, "settled", rules.DISPUTE_SETTLEMENT, call)
    else:
        returns.arbitrate(world, shop, request, call)
    return _outcome(context, request, spent)


def _terms(message: SupplierMessage) -> ToolOutput:
    return {
        "goods_value": message.purchase.quantity * message.purchase.unit_cost / 100,
        "days": message.days,
        "amount": message.cents / 100,
        "quality_loss": message.quality_loss,
    }


@reads("incident_response", "Weigh amount (the fee, discount or claim) against days and quality_loss.")
def get_supplier_messages(context: ToolContext) -> ToolOutput:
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
            | (_terms(message) if context.tells_more else {})
            for message in context.shop.messages.values()
            if deliveries.is_open(message, context.world.day)
        ]
    }


@acts("incident_response")
def respond_supplier_message(
    context: ToolContext,
    message_id: Id,
    action: Literal["expedite", "cancel", "wait", "reject", "accept", "claim"],
) -> ToolOutput:
    """Choose one of a message's options."""
    world, shop, call = context
    message = by_id(shop.messages, message_id, "message", "get_supplier_messages")
    deliveries.respond(world, shop, message, action, call)
    purchase = message.purchase
    return {
        "purchase_id": purchase.id,
        "status": purchase.status,
        "eta": purchase.eta,
        "cash": shop.cash / 100,
    }
