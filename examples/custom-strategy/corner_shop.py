"""A small strategy to start your own from: stock the widest margins, and price them against rivals.

It buys no permits, reads no trends and answers no buyer, so it does about as well as doing nothing.
"""

from markethall import Params, Shop, Strategy, tunable

ALL = 10_000  # a page that holds every row
LAST_ORDER_DAYS = 10  # stock bought later than this before the end would not sell in time


class CornerParams(Params):
    products: int = tunable(10, 2, 30, doc="How many products to stock.")
    order_dollars: float = tunable(3000.0, 500, 10_000, log=True, doc="The size of each purchase.")
    price_level: float = tunable(1.0, 0.7, 1.4, doc="Our price, over the rivals' median.")


class CornerShop(Strategy[CornerParams]):
    parameters = CornerParams

    def play_day(self, shop: Shop) -> None:
        if "sourcing" in self.role:
            self.restock(shop)
        if "pricing" in self.role:
            self.price(shop)

    def restock(self, shop: Shop) -> None:
        state = shop.call("get_state")
        if state["day"] > max(0, state["days"] - LAST_ORDER_DAYS):
            return
        held = {row["sku"] for row in shop.call("get_inventory")["rows"] if row["on_hand"] + row["incoming"]}
        products = shop.call("get_products", limit=ALL)["rows"]
        products.sort(key=lambda row: -(row["market_price"] or 0) / (row["typical_cost"] + row["weight_kg"]))
        wanted = [row["sku"] for row in products if row["sku"] not in held]
        for sku in wanted[: max(0, self.params.products - len(held))]:
            warned = {
                row["offer_id"]
                for row in shop.call("get_supplier_flags", skus=[sku])["rows"]
                if row["warning"]
            }
            offers = shop.call("get_supplier_catalog", skus=[sku], min_quality=0.65)["rows"]
            sound = [offer for offer in offers if offer["offer_id"] not in warned]
            if sound:
                offer = max(sound, key=lambda o: sum(row["margin"] for row in outlets(shop, o["offer_id"])))
                quantity = max(offer["moq"], round(self.params.order_dollars / offer["unit_cost"]))
                shop.call("buy_supplier", offer_id=offer["offer_id"], quantity=min(quantity, offer["stock"]))

    def price(self, shop: Shop) -> None:
        purchases = shop.call("get_purchases", include_past=True, limit=ALL)["rows"]
        latest = {row["sku"]: row["offer_id"] for row in reversed(purchases)}
        listings = [
            {"sku": sku, "country": row["country"], "price": round(row["price"] * self.params.price_level, 2)}
            for sku, offer_id in latest.items()
            for row in outlets(shop, offer_id)
        ]
        if listings:
            shop.call("list_product_on", listings=listings)


def outlets(shop: Shop, offer_id: str) -> list[dict]:
    """The countries that need no permit, and where the rivals' price covers every cost."""
    rows = shop.call("estimate_landed_cost", offer_id=offer_id)["rows"]
    return [row for row in rows if row["margin"] > 0 and row["permit"] != "missing"]
