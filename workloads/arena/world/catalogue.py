"""Products, suppliers and offers: generated from the seed, or taken from a user's listings."""

from collections import Counter
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

import numpy as np

from markethall.workloads.arena.world import rules
from markethall.workloads.arena.world.atlas import atlas
from markethall.workloads.arena.world.luck import Luck
from markethall.workloads.arena.world.scenario import CatalogueRow, Scenario

_NAME_STARTS = ("Amber", "Bright", "Cedar", "Delta", "Ever", "Fair", "Grand", "High", "Iron", "Jade", "Kings")
_NAME_ENDS = ("bridge", "crest", "field", "gate", "haven", "line", "peak", "port", "star", "stone", "way")
_NAME_TRADES = ("Exports", "Goods", "Industries", "Makers", "Supply", "Trading", "Works")


class Product(NamedTuple):
    sku: str
    name: str
    category: int
    typical_cost: int
    weight_kg: float


class Supplier(NamedTuple):
    id: str
    name: str
    origin: int
    verified: bool
    warning: str | None
    """The fault that public records hint at, rightly or not."""
    fault: str | None
    """Hidden: "quality", "speed" or "fraud"."""


class Offer(NamedTuple):
    id: str
    product: int
    supplier: Supplier
    base_cost: int
    moq: int
    capacity: int
    lead_days: int
    quality: float
    """As advertised, like `lead_days`. The fields below are hidden until delivery or an audit."""
    true_quality: float
    true_lead_days: int
    fill: float


class Catalogue:
    def __init__(self, scenario: Scenario, luck: Luck) -> None:
        build = _from_rows if scenario.catalogue else _synthetic
        self.products, offers = build(scenario, luck)
        self.offers = {offer.id: offer for offer in offers}
        self.suppliers = dict(sorted((offer.supplier.id, offer.supplier) for offer in offers))
        self.sku_index = {product.sku: i for i, product in enumerate(self.products)}
        self.categories = np.array([product.category for product in self.products])
        self.offers_of: list[list[Offer]] = [[] for _ in self.products]
        for offer in offers:
            self.offers_of[offer.product].append(offer)


def _synthetic(scenario: Scenario, luck: Luck) -> tuple[list[Product], list[Offer]]:
    rng = luck.stream("catalogue")
    products = [
        Product(f"{category.code}-{n}", name, c, round(cost * 100 * rng.lognormal(0, rules.COST_SPREAD)), kg)
        for c, category in enumerate(atlas().categories)
        for n, (name, cost, kg) in enumerate(category.products, 1)
    ]
    product_of = np.sort(np.resize(rng.permutation(len(products)), rules.OFFERS)).tolist()
    origins = rng.choice(
        len(atlas().origins), rules.SUPPLIERS, p=[origin.share for origin in atlas().origins]
    )
    names = [
        f"{start}{end} {trade}" for start in _NAME_STARTS for end in _NAME_ENDS for trade in _NAME_TRADES
    ]
    suppliers = [
        _supplier(i, names[n], origin, scenario, luck)
        for i, (n, origin) in enumerate(zip(rng.permutation(len(names)), origins.tolist(), strict=False))
    ]
    supplier_of = _assign_suppliers(products, product_of, rng)
    noise = rng.standard_normal((rules.OFFERS, 2)).tolist()
    offers = [
        _synthetic_offer(i, product, products[product], suppliers[supplier_of[i]], noise[i], scenario, luck)
        for i, product in enumerate(product_of)
    ]
    return products, offers


def _assign_suppliers(products: list[Product], product_of: list[int], rng: np.random.Generator) -> list[int]:
    """Each supplier has one offer, and some have a second for another product of the same category."""
    order = rng.permutation(rules.OFFERS).tolist()
    supplier_of = [0] * rules.OFFERS
    singles: dict[int, list[int]] = {}
    for supplier, offer in enumerate(order[: rules.SUPPLIERS]):
        supplier_of[offer] = supplier
        singles.setdefault(products[product_of[offer]].category, []).append(offer)
    for offer in order[rules.SUPPLIERS :]:
        peers = singles[products[product_of[offer]].category]
        peer = next(peer for peer in peers if product_of[peer] != product_of[offer])
        peers.remove(peer)
        supplier_of[offer] = supplier_of[peer]
    return supplier_of


def _synthetic_offer(
    i: int,
    index: int,
    product: Product,
    supplier: Supplier,
    noise: list[float],
    scenario: Scenario,
    luck: Luck,
) -> Offer:
    boasts = supplier.fault in ("quality", "fraud")
    quality = round(luck.between(rules.BOASTED_QUALITY if boasts else rules.HONEST_QUALITY, "quality", i), 2)
    factor = (rules.PRICE_AT_NO_QUALITY + rules.PRICE_PER_QUALITY * quality) * atlas().origins[
        supplier.origin
    ].cost
    factor *= rules.FAULT_DISCOUNT.get(supplier.fault or "", 1) * float(np.exp(rules.OFFER_SPREAD * noise[0]))
    cost = round(product.typical_cost * factor)
    moq = max(1, int(float(f"{rules.MOQ_CENTS * np.exp(rules.MOQ_SPREAD * noise[1]) / cost:.1g}")))
    lead = luck.whole(rules.LEAD_DAYS, "lead", i)
    return _offer(i, index, supplier, cost, moq, None, lead, quality, scenario, luck)


def _from_rows(scenario: Scenario, luck: Luck) -> tuple[list[Product], list[Offer]]:
    by_product: dict[str, list[CatalogueRow]] = {}
    for row in scenario.catalogue:
        by_product.setdefault(row.product, []).append(row)
    numbers: Counter[str] = Counter()
    products: list[Product] = []
    suppliers: dict[str, Supplier] = {}
    offers: list[Offer] = []
    for rows in by_product.values():
        numbers[rows[0].category] += 1
        products.append(_listed_product(rows, numbers[rows[0].category]))
        for row in rows:
            if row.supplier not in suppliers:
                origin = atlas().origin_index[row.origin]
                suppliers[row.supplier] = _supplier(len(suppliers), row.supplier, origin, scenario, luck)
            terms = round(row.unit_cost * 100), row.moq, row.stock, row.lead_days, row.quality
            offers.append(
                _offer(len(offers), len(products) - 1, suppliers[row.supplier], *terms, scenario, luck)
            )
    return products, offers


def _listed_product(rows: Sequence[CatalogueRow], number: int) -> Product:
    category = atlas().category_index[rows[0].category]
    cost = median(row.unit_cost for row in rows)
    weights = [row.weight_kg for row in rows if row.weight_kg]
    usual = median(kg / price for _, price, kg in atlas().categories[category].products) * cost
    sku = f"{atlas().categories[category].code}-{number}"
    return Product(sku, rows[0].product, category, round(cost * 100), median(weights or [round(usual, 3)]))


def _supplier(i: int, name: str, origin: int, scenario: Scenario, luck: Luck) -> Supplier:
    unreliable = luck.chance("unreliable", i) < scenario.unreliable_suppliers
    fault = list(rules.SUPPLIER_FAULTS)[luck.pick(list(rules.SUPPLIER_FAULTS.values()), "fault", i)]
    return Supplier(
        id=f"S{i + 1}",
        name=name,
        origin=origin,
        verified=luck.chance("verified", i) < rules.VERIFIED_CHANCE[unreliable],
        warning=fault if luck.chance("warning", i) < rules.FLAG_CHANCE[unreliable] else None,
        fault=fault if unreliable else None,
    )


def _offer(
    i: int,
    product: int,
    supplier: Supplier,
    cost: int,
    moq: int,
    stock: int | None,
    lead: int,
    quality: float,
    scenario: Scenario,
    luck: Luck,
) -> Offer:
    """Add what the supplier would really deliver to what it advertises."""
    stock = stock or round(luck.between(rules.OFFER_STOCK_CENTS, "stock", i) / cost)
    boasts = supplier.fault in ("quality", "fraud")
    shortfall = luck.between(rules.QUALITY_SHORTFALL, "shortfall", i) if boasts else 0
    return Offer(
        id=f"O{i + 1}",
        product=product,
        supplier=supplier,
        base_cost=cost,
        moq=moq,
        capacity=max(moq, round(stock * scenario.supplier_stock_scale)),
        lead_days=lead,
        quality=quality,
        true_quality=round(max(0.0, quality - shortfall), 2),
        true_lead_days=lead + (luck.whole(rules.SLOW_DAYS, "slow", i) if supplier.fault == "speed" else 0),
        fill=luck.between(rules.FRAUD_FILL, "fill", i) if supplier.fault == "fraud" else 1.0,
    )
