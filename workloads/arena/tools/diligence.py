"""Who suppliers really are."""

from markethall.workloads.arena.tools import names
from markethall.workloads.arena.tools.definition import (
    PAGE,
    Count,
    Id,
    ToolContext,
    ToolOutput,
    Units,
    acts,
    by_id,
    page,
    reads,
)
from markethall.workloads.arena.tools.names import Ids
from markethall.workloads.arena.world import rules
from markethall.workloads.arena.world.catalogue import Offer
from markethall.workloads.arena.world.ledger import Account

_WARNINGS = {
    None: None,
    "quality": "quality_complaints",
    "speed": "late_shipments",
    "fraud": "short_shipments",
}


def public_record(offer: Offer) -> ToolOutput:
    return {"verified": offer.supplier.verified, "warning": _WARNINGS[offer.supplier.warning]}


@reads("supplier_discipline", "Neither they nor the badge are sure; only an audit or a delivery is.")
def get_supplier_flags(
    context: ToolContext,
    skus: Ids | None = None,
    warned_only: bool = False,
    limit: Units = PAGE,
    offset: Count = 0,
) -> ToolOutput:
    """Free public record on the supplier of each offer. Warnings catch most bad suppliers, and a few good."""

    def row(offer: Offer) -> ToolOutput:
        return {"offer_id": offer.id, "supplier_id": offer.supplier.id} | public_record(offer)

    offers = [
        offer
        for product in names.products(context, skus)
        for offer in context.world.catalogue.offers_of[product]
        if offer.supplier.warning or not warned_only
    ]
    return page(offers, row, limit, offset)


@acts("supplier_discipline")
def audit_supplier(context: ToolContext, supplier_id: Id) -> ToolOutput:
    """Paid factory audit: true quality, lead time and share of units shipped. Free to read again."""
    world, shop, call = context
    offers = by_id(world.catalogue.offers_by_supplier, supplier_id, "supplier", "get_supplier_catalog")
    supplier = offers[0].supplier
    audited = supplier.id in shop.relations and shop.relations[supplier.id].audited
    fee = 0 if audited else world.rule_set.audit_cents
    shop.require_cash(fee, "An audit")
    shop.pay(world.day, "audit", call, Account.RESEARCH, fee)
    shop.relation(supplier.id).audited = True
    rows = [
        {
            "offer_id": offer.id,
            "sku": names.sku_of(context, offer.product),
            "quality": offer.true_quality,
            "lead_days": offer.true_lead_days,
            "fill_rate": round(offer.fill, 2),
        }
        for offer in offers
    ]
    return {"paid": fee / 100, "as_advertised": supplier.fault is None, "rows": rows}


@reads("supplier_discipline")
def get_supplier_relations(context: ToolContext, limit: Units = PAGE, offset: Count = 0) -> ToolOutput:
    """Suppliers you have dealt with. Trust grows with deliveries, and earns discounts and credit."""
    world, shop, _ = context

    def row(supplier: str) -> ToolOutput:
        relation, trust = shop.relations[supplier], shop.trust(supplier)
        return {
            "supplier_id": supplier,
            "name": world.catalogue.offers_by_supplier[supplier][0].supplier.name,
            "deliveries": relation.deliveries,
            "problems": relation.problems,
            "trust": round(trust, 2),
            "discount": round(trust * rules.TRUST_DISCOUNT, 3),
            "credit": trust >= rules.TRADE_CREDIT_MIN_TRUST and not shop.credit_withdrawn,
            "cut_off": relation.cut_off,
        }

    return page(list(shop.relations), row, limit, offset)
