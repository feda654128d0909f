"""A small strategy to start your own from: stock the widest margins, and price them against rivals."""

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
        for product in products[: self.params.products]:
            if product["sku"] in held:
                continue
            offers = shop.call("get_supplier_catalog", skus=[product["sku"]], min_quality=0.65)["rows"]
            if offers:
                offers.sort(key=lambda row: row["unit_cost"])
                offer = offers[len(offers) // 2]  # the cheapest are often the ones that lie
                quantity = max(offer["moq"], round(self.params.order_dollars / offer["unit_cost"]))
                shop.call("buy_supplier", offer_id=offer["offer_id"], quantity=min(quantity, offer["stock"]))

    def price(self, shop: Shop) -> None:
        """Sell only where no permit is needed."""
        skus = [row["sku"] for row in shop.call("get_inventory")["rows"]]
        if not skus:
            return
        permits = shop.call("get_certifications", skus=skus, limit=ALL)["rows"]
        regulated = {(row["sku"], row["country"]) for row in permits}
        listings = [
            {"sku": row["sku"], "country": row["country"], "price": row["median"] * self.params.price_level}
            for row in shop.call("get_competition", skus=skus, limit=ALL)["rows"]
            if row["median"] and (row["sku"], row["country"]) not in regulated
        ]
        if listings:
            shop.call("list_product_on", listings=listings)
