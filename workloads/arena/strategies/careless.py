"""A shopkeeper with no judgement at all."""

import random

from markethall.workloads.arena.strategies.parts.evidence import table
from markethall.workloads.arena.strategies.protocol import Params, Shop, Strategy

_OPENING_ORDERS = 8
_ORDER_CHANCE = 0.5
_MULTIPLE_OF_MINIMUM = (1, 6)
_MARKUP = (0.9, 3.0)
_COUNTRIES = 3
_AD_CHANCE = 0.2
_AD_BUDGET = (0, 150)


class Random(Strategy[Params]):
    """Buys, lists and advertises by dice. It heeds a listing's warning about permits, and nothing else."""

    def play_day(self, shop: Shop) -> None:
        day = shop.call("get_state")["day"]
        dice = random.Random(f"{self.repeat} {day}")
        countries = [row["country"] for row in shop.call("get_countries")["rows"]]
        offers = shop.call("get_supplier_catalog", limit=1)["total"]
        for _ in range(int(dice.random() < _ORDER_CHANCE) if day else _OPENING_ORDERS):
            (offer,) = shop.call("get_supplier_catalog", limit=1, offset=dice.randrange(offers))["rows"]
            quantity = min(offer["stock"], offer["moq"] * dice.randint(*_MULTIPLE_OF_MINIMUM))
            shop.call("buy_supplier", offer_id=offer["offer_id"], quantity=quantity)
            price = max(0.01, round(offer["unit_cost"] * dice.uniform(*_MARKUP), 2))
            _list(shop, offer["sku"], dice.sample(countries, _COUNTRIES), price)
        if dice.random() < _AD_CHANCE:
            shop.call(
                "set_ad_budget", countries=[dice.choice(countries)], daily_budget=dice.randint(*_AD_BUDGET)
            )


def _list(shop: Shop, sku: str, countries: list[str], price: float) -> None:
    shop.call("apply_certification", skus=[sku], countries=countries)
    permits = {row["country"]: row["valid_from"] for row in table(shop, "get_certifications", skus=[sku])}
    listings = [
        {"sku": sku, "country": country, "price": price, "start_day": permits.get(country, 0)}
        for country in countries
        if permits.get(country, 0) is not None
    ]
    if listings:
        shop.call("list_product_on", listings=listings)
