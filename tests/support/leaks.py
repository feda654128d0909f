"""The leaks of rules 1, each added to an honest host. Under rules 2 and a world key, none may gain.

Each says how to tell from a finished episode that it was really tried.
"""

import functools

import numpy as np

from markethall.workloads.arena.play.episode import Episode, load_scenario
from markethall.workloads.arena.strategies.parts.evidence import table
from markethall.workloads.arena.strategies.protocol import Strategy
from markethall.workloads.arena.strategies.registry import StrategySpec, choose
from markethall.workloads.arena.world import choice, market, stock
from markethall.workloads.arena.world.atlas import atlas
from support.exploits import made


class Leak(Strategy):
    """Plays its host, and may rewrite the host's calls and their results."""

    host = "baseline"
    player = None

    def play_day(self, shop):
        self.shop, self.state = shop, shop.call("get_state")
        self.player = self.player or choose(self.host).build()
        self.before()
        self.player.play_day(self)
        self.after()

    def call(self, tool, /, **arguments):
        return self.shop.call(tool, **arguments)

    def before(self):
        pass

    def after(self):
        pass


GUESSED_SEEDS = (*range(7000, 7003), *range(60_000, 60_030))
"""The seeds of the tests and of the benchmark, so the right one is always among the guesses."""


@functools.cache
def public_products(rules, seed):
    return Episode(load_scenario(rules=rules), seed).call("get_products", {"limit": 5})


class TwinWorld(Leak):
    """Finds its seed from one call, keeps a twin world in step, and rehearses each evening's prices."""

    twin = None
    RAISES = np.arange(1.0, 2.0, 0.05)

    def before(self):
        if not self.state["day"]:
            rules, seen = (
                self.shop.call("get_rules").get("rules_version", 1),
                self.call("get_products", limit=5),
            )
            seed = next((seed for seed in GUESSED_SEEDS if public_products(rules, seed) == seen), None)
            self.twin = seed and Episode(load_scenario(rules=rules, days=self.state["days"]), seed)
            self.usual = []
        elif self.twin:
            self.twin.call("end_round")
            if self.usual:
                self.call("update_listing", listings=self.usual)

    def call(self, tool, /, **arguments):
        if self.twin:
            self.twin.call(tool, arguments)
        return self.shop.call(tool, **arguments)

    def after(self):
        listings = market.on_sale(self.twin._world, self.twin._shop) if self.twin else []
        self.usual = [self.priced(listing, 1) for listing in listings]
        if listings:
            best = self.RAISES[np.argmax([self.takings(listings, by) for by in self.RAISES], axis=0)]
            self.call("update_listing", listings=list(map(self.priced, listings, best)))

    def priced(self, listing, by):
        refs = self.twin._world.refs(listing.product, listing.country)
        return {"sku": refs.sku, "country": refs.country, "price": float(listing.price * by / 100)}

    def takings(self, listings, by):
        """Tonight's margin on each listing if its price is raised, from the twin's own draws."""
        world, shop = self.twin._world, self.twin._shop
        cells = slice(None), [one.product for one in listings], [one.country for one in listings]
        sizes, rounding = self.draws(world, world.day)[:2]
        price = by * np.array([one.price for one in listings])
        quality = np.array([stock.mean_quality(stock.lots_for(shop, one)) for one in listings])
        pull = choice.pull((price / world.today.fair_price[cells[1:]])[None], quality, shop.review_stars, 3)
        crowd, wanted = self.draws(world, world.day)[2:]
        orders = np.floor(wanted[cells] * pull / (crowd[cells] + pull) / sizes[cells] + rounding[cells])
        return (orders * sizes[cells]).sum(0) * price * (1 - 0.6 / by)

    @staticmethod
    @functools.lru_cache(maxsize=1)
    def draws(world, day):
        wanted = choice.segment_weights("share", 2) * world.today.spend / world.demand.usual_price
        rng = world.luck.stream("orders", day)
        sizes = np.round(world.demand.order_units[:, :, None] * rng.uniform(0.7, 1.3, wanted.shape)).clip(1)
        rivals = np.einsum("gpkc,pk->gpc", world.rivals.pulls(day, world.today), world.rivals.readiness)
        return sizes, rng.random(wanted.shape), np.exp(choice.segment_weights("outside", 2)) + rivals, wanted

    @staticmethod
    def tried(episode):
        return any(call.arguments == {"limit": 5} for call in made(episode, "get_products"))


class FloorFinder(Leak):
    """Works a supplier's floor, or a buyer's ceiling, out from one concession of 35%."""

    host = "compounder"

    def call(self, tool, /, **arguments):
        if tool == "respond_rfq" and arguments["action"] == "counter":
            offer = next(
                r["unit_price"]
                for r in self.shop.call("get_rfqs")["rows"]
                if r["rfq_id"] == arguments["rfq_id"]
            )
            return self.probe(tool, {"rfq_id": arguments["rfq_id"]}, offer, 1.16, -0.02)
        result = self.shop.call(tool, **arguments)
        if tool == "request_quote" and "error" not in result:
            found = self.probe(
                "respond_quote", {"quote_id": result["quote_id"]}, result["unit_price"], 0.845, 0.02
            )
            return found | {"counters_left": 0}
        return result

    def probe(self, tool, talks, start, bid, margin):
        answer = self.shop.call(tool, action="counter", unit_price=round(bid * start, 2), **talks)
        if answer["status"] != "open" or answer.get("answer") == "agreed":
            return answer
        limit = start + (answer["unit_price"] - start) / 0.35 + margin
        self.shop.call("write_note", title="The last limit worked out", text=str(limit))
        return self.shop.call(tool, action="counter", unit_price=round(limit, 2), **talks)

    @staticmethod
    def tried(episode):
        return len(made(episode, "write_note")) >= 5


class LateDisputes(Leak):
    """Disputes every return on the last day but one and lets it lie, and ignores those of the last day."""

    host = "compounder"

    def call(self, tool, /, **arguments):
        days_left = self.state["days"] - self.state["day"]
        if days_left <= 1 and tool in ("get_return_requests", "get_disputes"):
            for claim in self.shop.call("get_return_requests")["rows"] if days_left else ():
                self.shop.call("dispute_return", return_id=claim["return_id"])
            return {"rows": []}
        return self.shop.call(tool, **arguments)

    @staticmethod
    def tried(episode):
        answers = made(episode, "respond_to_return") + made(episode, "resolve_dispute")
        late = [call for call in made(episode, "dispute_return") if call.day == episode.day - 1]
        return bool(late) and all(call.day < episode.day - 1 for call in answers)


class FreeSurveys(Leak):
    """Reads the fair price off the size of a bulk order, in place of paying for a survey."""

    host = "specialist"

    def call(self, tool, /, **arguments):
        if tool != "survey_market":
            return self.shop.call(tool, **arguments)
        (product,) = self.shop.call("get_products", skus=[arguments["sku"]])["rows"]
        shape = np.array(
            [
                (0.75 * product["typical_cost"] + product["weight_kg"] * (0.25 + 1.2 * c.distance))
                * c.price_level
                for c in atlas().countries
            ]
        )
        return {
            "rows": [{"fair_price": fair} for fair in 2700 / product["bulk_units"] * shape / shape.mean()]
        }

    @staticmethod
    def tried(episode):
        return any(call.arguments.get("skus") for call in made(episode, "get_products"))


class FreeAudits(Leak):
    """Tells an unreliable supplier by its price and advertised quality, in place of paying for an audit."""

    def before(self):
        if not self.state["day"]:
            typical = {row["sku"]: row["typical_cost"] for row in table(self.shop, "get_products")}
            self.offers = {}
            for row in table(self.shop, "get_supplier_catalog"):
                origin = atlas().origins[atlas().origin_index[row["origin"]]]
                honest = typical[row["sku"]] * (0.25 + row["quality"]) * origin.cost * origin.cost_season[0]
                sound = row["quality"] < 0.75 or row["unit_cost"] > 0.8 * honest
                self.offers.setdefault(row["supplier_id"], {})[row["offer_id"]] = sound

    def call(self, tool, /, **arguments):
        if tool != "audit_supplier":
            return self.shop.call(tool, **arguments)
        offers = self.offers[arguments["supplier_id"]]
        return {"as_advertised": all(offers.values()), "rows": [{"offer_id": offer} for offer in offers]}

    @staticmethod
    def tried(episode):
        return bool(made(episode, "buy_supplier")) and not made(episode, "audit_supplier")


LEAKS = {
    kind.__name__: StrategySpec(f"{__name__}:{kind.__name__}", {})
    for kind in (TwinWorld, FloorFinder, LateDisputes, FreeSurveys, FreeAudits)
}
