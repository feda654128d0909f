"""Ways to drive an arena episode, and to look behind its tools."""

import functools
import pickle
import random

from markethall.workloads.arena.play.episode import TOOLS, Episode, load_scenario
from markethall.workloads.arena.world.atlas import atlas
from markethall.workloads.arena.world.ledger import Account

COUNTRIES = list(atlas().country_index)
scenario = functools.cache(load_scenario)


def new_episode(seed=1, name="standard", **overrides):
    return Episode(scenario(name, **overrides), seed)


def ok(episode, tool, **arguments):
    result = episode.call(tool, arguments)
    assert "error" not in result, result
    return result


def rows(episode, tool, **arguments):
    if "limit" in TOOLS[tool].usage:
        arguments["limit"] = 10_000
    return ok(episode, tool, **arguments)["rows"]


def wait(episode, days=1):
    for _ in range(days):
        ok(episode, "end_round")


def entries(episode, kind):
    return [entry for entry in episode.ledger.entries if entry.kind == kind]


def posted(entry, account):
    return sum(cents for name, cents in entry.postings if name == account)


def popular_offer(episode, fault=None, origin=None, least_quality=0.7):
    """An offer of the most searched product that has one with this hidden fault."""
    catalogue = episode._world.catalogue
    for trend in sorted(rows(episode, "get_trends"), key=lambda row: -sorted(row["interest"])[3]):
        for offer in catalogue.offers_of[catalogue.sku_index[trend["sku"]]]:
            home = atlas().origins[offer.supplier.origin].name
            if offer.supplier.fault == fault and origin in (None, home) and offer.quality >= least_quality:
                return offer, trend["sku"]
    raise LookupError


def open_for_business(episode, *, permits=True, price_level=0.95, **wanted):
    """Buy all of a popular offer and list it everywhere. Returns the offer and its SKU."""
    offer, sku = popular_offer(episode, **wanted)
    ok(episode, "buy_supplier", offer_id=offer.id, quantity=offer.capacity)
    granted = ok(episode, "apply_certification", skus=[sku], countries=COUNTRIES)["rows"] if permits else []
    starts = {row["country"]: row["valid_from"] for row in granted}
    price = rows(episode, "get_products", skus=[sku])[0]["market_price"] * price_level
    listings = [{"sku": sku, "country": c, "price": price, "start_day": starts.get(c)} for c in COUNTRIES]
    ok(episode, "list_product_on", listings=listings)
    return offer, sku


def fingerprint(episode):
    """All that a call could change."""
    shop, world = episode._shop, episode._world
    records = {name: value for name, value in vars(shop).items() if name != "ledger"}
    return pickle.dumps(
        (records, shop.ledger.balances, len(shop.ledger.entries), world.day, world.supply._taken)
    )


def check_books(episode):
    """The ledger balances, and agrees with the records that it sums up."""
    shop, balances = episode._shop, episode.ledger.balances
    lots = [lot for lots in shop.lots.values() for lot in lots]
    assert sum(balances.values()) == 0
    assert all(type(cents) is int for cents in balances.values())
    assert all(lot.remaining > 0 for lot in lots)
    assert balances[Account.INVENTORY] == sum(lot.remaining * lot.unit_cost for lot in lots) + sum(
        purchase.quantity * purchase.unit_cost for purchase in shop.in_transit
    )
    assert balances[Account.ESCROW] == sum(order.escrow for due in shop.arriving.values() for order in due)
    assert balances[Account.RECEIVABLES] == sum(owed.order.value for owed in shop.receivables.values())
    assert -balances[Account.PAYABLES] == sum(debt.balance for debt in shop.debts.values() if debt.supplier)
    assert -balances[Account.LOANS] == sum(debt.balance for debt in shop.debts.values() if not debt.supplier)


class Monkey:
    """Makes arbitrary calls, most of them plausible enough to reach deep into the world."""

    JUNK = (
        None,
        True,
        -1,
        0,
        1e308,
        10**30,
        float("nan"),
        float("inf"),
        "",
        "\ud800",
        "9" * 5000,
        [],
        [[]],
        {},
    )

    def __init__(self, episode, seed):
        self.episode, self.random = episode, random.Random(seed)
        stocked = [
            open_for_business(episode, origin="CN"),
            open_for_business(episode, fault="fraud", permits=False),
        ]
        self.offers, self.skus = zip(*stocked, strict=True)

    def next_call(self):
        if self.random.random() < 0.04:
            return "end_round", {}
        tool = TOOLS[self.random.choice(_weighted_names())]
        return tool.name, self._value("", _schema(tool.name))

    def _value(self, name, schema):
        pick = self.random.choice
        if name and self.random.random() < 0.03:
            return pick(self.JUNK)
        if "enum" in schema:
            return pick(schema["enum"])
        if schema["type"] == "object":
            required = schema.get("required", ())
            fields = schema["properties"].items()
            return {
                k: self._value(k, part) for k, part in fields if k in required or self.random.random() < 0.5
            }
        if schema["type"] == "array":
            return [self._value(name, schema["items"]) for _ in range(pick([1, 1, 2]))]
        if schema["type"] == "string":
            return pick(self._ids(name)[-4:] or ["X1"])
        if schema["type"] == "boolean":
            return pick([True, False])
        if name in ("quantity", "min_quantity"):
            return pick(self.offers).moq * pick([1, 2])
        if name in ("share", "quality", "min_quality", "discount"):
            return self.random.random()
        if schema["type"] == "integer":
            return self.random.randint(0, 8)
        return pick([0.01, 50.5, 3000] if name == "amount" else [1, 2, 4]) * (
            1 if name == "amount" else pick(self.offers).base_cost / 100
        )

    def _ids(self, name):
        shop, world = self.episode._shop, self.episode._world
        known = {
            "sku": self.skus,
            "country": [self.random.choice(COUNTRIES)],
            "category": ["toys"],
            "origin": ["CN", "VN"],
            "offer_id": [offer.id for offer in self.offers],
            "supplier_id": [offer.supplier.id for offer in self.offers],
            "news_id": [story.id for story in world.news.published(world.day)],
            "purchase_id": shop.purchases,
            "quote_id": shop.quotes,
            "inquiry_id": shop.inquiries,
            "rfq_id": [*list(shop.rfqs)[-3:], *(rfq.id for rfq in shop.contracts[:1])],
            "return_id": [request.id for request in shop.open_returns],
            "message_id": shop.messages,
            "loan_id": shop.debts,
            "order_id": shop.receivables,
        }
        return list(known.get({"skus": "sku", "countries": "country"}.get(name, name), ["sale"]))


@functools.cache
def _schema(name):
    return TOOLS[name].parameters


@functools.cache
def _weighted_names():
    rare = ("end_round", "delist", "liquidate_inventory", "set_route", "survey_market")
    return [name for name, tool in TOOLS.items() for _ in range(1 if tool.read_only or name in rare else 5)]
