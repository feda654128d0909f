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

_BOASTERS = ("quality", "fraud")
_NAME_STARTS = ("Amber", "Bright", "Cedar", "Delta", "Ever", "Fair", "Grand", "High", "Iron", "Jade", "Kings")
_NAME_ENDS = ("bridge", "crest", "field", "gate", "haven", "line", "peak", "port", "star", "stone", "way")
_NAME_TRADES = ("Exports", "Goods", "Industries", "Makers", "Supply", "Trading", "Works")


class Product(NamedTuple):
    """A thing to trade. Its typical cost is in cents."""

    sku: str
    name: str
    category: int
    typical_cost: int
    weight_kg: float


class Supplier(NamedTuple):
    """A firm that makes offers."""

    id: str
    name: str
    origin: int
    verified: bool
    warning: str | None
    """The fault that public records hint at, rightly or not."""
    fault: str | None
    """Hidden: "quality", "speed" or "fraud"."""


class Offer(NamedTuple):
    """One supplier's terms for one product. Its cost is in cents."""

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


class _Advert(NamedTuple):
    """What a supplier says of an offer."""

    product: int
    supplier: Supplier
    cost: int
    moq: int
    stock: int | None
    lead_days: int
    quality: float


class Catalogue:
    """The products and offers of one world, with indexes to look them up."""

    def __init__(self, scenario: Scenario, luck: Luck) -> None:
        build = _from_rows if scenario.catalogue else _synthetic
        self.products, adverts = build(scenario, luck)
        offers = _offers(adverts, scenario, luck.stream("offers"))
        self.offers = {offer.id: offer for offer in offers}
        self.sku_index = {product.sku: i for i, product in enumerate(self.products)}
        self.categories = np.array([product.category for product in self.products])
        self.offers_of: list[list[Offer]] = [[] for _ in self.products]
        self.offers_by_supplier: dict[str, list[Offer]] = {}
        for offer in offers:
            self.offers_of[offer.product].append(offer)
            self.offers_by_supplier.setdefault(offer.supplier.id, []).append(offer)


def _synthetic(scenario: Scenario, luck: Luck) -> tuple[list[Product], list[_Advert]]:
    rng = luck.stream("catalogue")
    products = [
        Product(f"{category.code}-{n}", name, c, round(cost * 100 * rng.lognormal(0, rules.COST_SPREAD)), kg)
        for c, category in enumerate(atlas().categories)
        for n, (name, cost, kg) in enumerate(category.products, 1)
    ]
    product_of = np.sort(np.resize(rng.permutation(len(products)), rules.OFFERS)).tolist()
    shares = [origin.share for origin in atlas().origins]
    origins = rng.choice(len(shares), rules.SUPPLIERS, p=shares).tolist()
    names = [
        f"{start}{end} {trade}" for start in _NAME_STARTS for end in _NAME_ENDS for trade in _NAME_TRADES
    ]
    rng.shuffle(names)
    suppliers = _suppliers(dict(zip(names, origins, strict=False)), scenario, luck.stream("suppliers"))
    sellers = [suppliers[i] for i in _assign_suppliers(products, product_of, rng)]

    quality = np.where(
        [seller.fault in _BOASTERS for seller in sellers],
        rng.uniform(*scenario.rule_set.boasted_quality, rules.OFFERS),
        rng.uniform(*rules.HONEST_QUALITY, rules.OFFERS),
    ).round(2)
    cost = (rules.PRICE_AT_NO_QUALITY + rules.PRICE_PER_QUALITY * quality) * [
        products[product].typical_cost
        * atlas().origins[seller.origin].cost
        * scenario.rule_set.fault_discount.get(seller.fault or "", 1)
        for product, seller in zip(product_of, sellers, strict=True)
    ]
    cost = (cost * rng.lognormal(0, rules.OFFER_SPREAD, rules.OFFERS)).round().astype(int)
    moq = np.maximum(1, rules.MOQ_CENTS * rng.lognormal(0, rules.MOQ_SPREAD, rules.OFFERS) / cost)
    step = 10 ** np.floor(np.log10(moq))
    moq = ((moq / step).round() * step).astype(int)
    lead = rng.integers(*rules.LEAD_DAYS, rules.OFFERS, endpoint=True)
    columns = (
        product_of,
        sellers,
        cost.tolist(),
        moq.tolist(),
        [None] * rules.OFFERS,
        lead.tolist(),
        quality.tolist(),
    )
    return products, list(map(_Advert, *columns))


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


def _from_rows(scenario: Scenario, luck: Luck) -> tuple[list[Product], list[_Advert]]:
    origins = {row.supplier: atlas().origin_index[row.origin] for row in scenario.catalogue}
    suppliers = {
        supplier.name: supplier for supplier in _suppliers(origins, scenario, luck.stream("suppliers"))
    }
    by_product: dict[str, list[CatalogueRow]] = {}
    for row in scenario.catalogue:
        by_product.setdefault(row.product, []).append(row)
    numbers: Counter[str] = Counter()
    products, adverts = [], []
    for i, rows in enumerate(by_product.values()):
        numbers[rows[0].category] += 1
        products.append(_listed_product(rows, numbers[rows[0].category]))
        adverts += [
            _Advert(
                i,
                suppliers[row.supplier],
                round(row.unit_cost * 100),
                row.moq,
                row.stock,
                row.lead_days,
                row.quality,
            )
            for row in rows
        ]
    return products, adverts


def _listed_product(rows: Sequence[CatalogueRow], number: int) -> Product:
    category = atlas().category_index[rows[0].category]
    cost = median(row.unit_cost for row in rows)
    weights = [row.weight_kg for row in rows if row.weight_kg]
    usual = median(kg / price for _, price, kg in atlas().categories[category].products) * cost
    sku = f"{atlas().categories[category].code}-{number}"
    return Product(sku, rows[0].product, category, round(cost * 100), median(weights or [round(usual, 3)]))


def _suppliers(origins: dict[str, int], scenario: Scenario, rng: np.random.Generator) -> list[Supplier]:
    faults = rng.choice(
        list(rules.SUPPLIER_FAULTS), len(origins), p=list(rules.SUPPLIER_FAULTS.values())
    ).tolist()
    honesty, badge, rumour = rng.random((3, len(origins))).tolist()
    suppliers = []
    for i, (name, origin) in enumerate(origins.items()):
        unreliable = honesty[i] < scenario.unreliable_suppliers
        verified = badge[i] < scenario.rule_set.verified_chance[unreliable]
        warning = faults[i] if rumour[i] < scenario.rule_set.flag_chance[unreliable] else None
        suppliers.append(
            Supplier(f"S{i + 1}", name, origin, verified, warning, faults[i] if unreliable else None)
        )
    return suppliers


def _offers(adverts: list[_Advert], scenario: Scenario, rng: np.random.Generator) -> list[Offer]:
    """Add what each supplier would really deliver to what it advertises."""
    ranges = rules.OFFER_STOCK_CENTS, scenario.rule_set.quality_shortfall, rules.FRAUD_FILL
    stock_cents, shortfall, fill = (rng.uniform(low, high, len(adverts)).tolist() for low, high in ranges)
    slowness = rng.integers(*rules.SLOW_DAYS, len(adverts), endpoint=True).tolist()
    return [
        Offer(
            id=f"O{i + 1}",
            product=product,
            supplier=supplier,
            base_cost=cost,
            moq=moq,
            capacity=max(moq, round((stock or stock_cents[i] / cost) * scenario.supplier_stock_scale)),
            lead_days=lead_days,
            quality=quality,
            true_quality=round(max(0.0, quality - shortfall[i]), 2)
            if supplier.fault in _BOASTERS
            else quality,
            true_lead_days=lead_days + (slowness[i] if supplier.fault == "speed" else 0),
            fill=fill[i] if supplier.fault == "fraud" else 1.0,
        )
        for i, (product, supplier, cost, moq, stock, lead_days, quality) in enumerate(adverts)
    ]
