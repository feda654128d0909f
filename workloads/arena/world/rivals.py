"""The 60 scripted sellers. Arrays are by product, seller slot and country, so that a day is a few sums."""

import copy

import numpy as np

from markethall.workloads.arena.world import choice, rules
from markethall.workloads.arena.world.atlas import Flags, Floats, Ints, atlas
from markethall.workloads.arena.world.demand import Conditions, Demand, calendar_lift
from markethall.workloads.arena.world.luck import Luck
from markethall.workloads.arena.world.scenario import Scenario

_ARCHETYPES = list(rules.ARCHETYPES)
_ADVERTISERS = ("opportunist", "premium", "event_sniper", "new_entrant")
_SETTLING_ROUNDS = 4
_CHEAPEST = 3
_LARGER_CARRY_MORE = 0.55


class Rivals:
    """The prices, stock and cash of every scripted seller."""

    def __init__(
        self, demand: Demand, categories: Ints, usual_duty: Floats, scenario: Scenario, luck: Luck
    ) -> None:
        rng = luck.stream("rivals")
        self._demand, self._categories, self._scenario = demand, categories, scenario
        capital, counts = zip(*rules.RIVAL_TIERS, strict=True)
        self._capital = rng.permutation(np.repeat(capital, counts)) * 100.0
        self.cash: Floats = self._capital.copy()
        archetype = rng.permutation(np.repeat(range(len(_ARCHETYPES)), list(rules.ARCHETYPES.values())))
        self.stars: Floats = rng.uniform(*rules.RIVAL_STARS, len(archetype)).round(1)
        self.owner, carried = self._assortments(rng)
        self._kind = archetype[self.owner][:, :, None]
        self._is = {name: self._kind == i for i, name in enumerate(_ARCHETYPES)}
        self._slots = {name: np.nonzero(mask[:, :, 0]) for name, mask in self._is.items()}
        self.advertises: Flags = np.isin(self._kind, [_ARCHETYPES.index(name) for name in _ADVERTISERS])
        shape = (*self.owner.shape, len(atlas().countries))
        self._listed = carried[:, :, None] & (
            (rng.random(shape) < rules.RIVAL_REACH) | self._is["cross_border"]
        )
        entry = rng.integers(1, rules.ENTRANT_LAST_DAY + 1, len(archetype))[self.owner][:, :, None]
        self._opens = np.where(self._is["new_entrant"], entry, 0)
        self.quality: Floats = np.where(
            self._is["premium"],
            rng.uniform(*rules.PREMIUM_RIVAL_QUALITY, self._kind.shape),
            rng.uniform(*rules.RIVAL_QUALITY, self._kind.shape),
        ).round(2)
        self.delivery_days: Floats = rng.choice(
            [float(mode.days) for mode in rules.OUTBOUND.values()], len(archetype)
        )[self.owner][:, :, None]
        self._goods = demand.rival_goods[:, None] * rng.lognormal(
            0, rules.RIVAL_COST_SPREAD, self.owner.shape
        )
        self._duty = 1 + usual_duty[categories][:, None, :]
        self._shock = np.ones((len(categories), 1))
        self.cost = self._landed_cost()
        self._floor: Floats = np.where(self._is["liquidator"], 1, rules.RIVAL_FLOOR)
        self._carried = self._listed.any(2)
        self.stock: Floats = np.ones(self.owner.shape)
        self._sales_rate = np.zeros(self.owner.shape)
        self._on_order = [np.zeros(self.owner.shape) for _ in range(rules.RIVAL_LEAD_DAYS)]
        self._threat_share = np.zeros(demand.usual_price.shape)
        self._threat_price = np.full(demand.usual_price.shape, np.inf)
        self.price: Floats = np.round(self.cost * rules.REFERENCE_MARKUP)
        self.selling: Flags = self._listed & (self._opens <= 1)
        self._levels: tuple[Floats, Floats, Ints] | None = None
        self._settle_in(demand.on(1))

    def copy(self) -> "Rivals":
        """Return rivals that trade on from here by themselves. Arrays that are only replaced are shared."""
        twin = copy.copy(self)
        twin._on_order = list(self._on_order)
        twin._sales_rate, twin._threat_share = self._sales_rate.copy(), self._threat_share.copy()
        return twin

    def _assortments(self, rng: np.random.Generator) -> tuple[Ints, Flags]:
        products, rivals = len(self._categories), len(self._capital)
        keenness = _LARGER_CARRY_MORE * np.log(self._capital) + rng.gumbel(size=(products, rivals))
        keenness[rng.permutation(max(products, rivals))[:rivals] % products, np.arange(rivals)] = np.inf
        fewest, most = rules.RIVALS_PER_PRODUCT
        owner = np.argsort(-keenness, axis=1, kind="stable")[:, :most]
        return owner, np.arange(most) < rng.integers(fewest, most + 1, (products, 1))

    def _settle_in(self, today: Conditions) -> None:
        """Let prices find their level and buy opening stock, so that setup shows a going market."""
        for _ in range(_SETTLING_ROUNDS):
            self._reprice(1, today)
        pulls = self.pulls(1, today)
        wanted = choice.segment_weights("share", 2) * today.spend / self._demand.usual_price
        crowd = np.exp(choice.segment_weights("outside", 2)) + pulls.sum(2)
        self._sales_rate = np.einsum("gpkc,gpc->pk", pulls, wanted / crowd)
        self.stock = self._buy(self._sales_rate * rules.RIVAL_COVER_DAYS * rules.DEEP_COVER)
        self.selling = self._listed & (self._opens <= 1) & (self.stock[:, :, None] >= 1)

    def _landed_cost(self) -> Floats:
        """What a unit costs each rival, delivered and duty paid."""
        goods = (self._goods * self._shock)[:, :, None]
        cost: Floats = (goods + self._demand.rival_freight[:, None, :]) * self._duty
        return cost

    def open_day(self, day: int, today: Conditions, category_costs: list[float]) -> None:
        shock = np.array(category_costs)[self._categories][:, None]
        if (shock != self._shock).any():
            self._shock = shock
            self.cost = self._landed_cost()
        self.stock = self.stock + self._on_order.pop(0)
        self._restock(day)
        self.selling = self._listed & (self._opens <= day) & (self.stock[:, :, None] >= 1)
        self._reprice(day, today)

    def price_levels(self) -> tuple[Floats, Floats, Ints]:
        """The median price, the mean of the three cheapest, and the count of sellers; all 0 if none."""
        self._levels = self._levels or self._measure_prices()
        return self._levels

    def _measure_prices(self) -> tuple[Floats, Floats, Ints]:
        count = self.selling.sum(1)
        ordered = np.where(self.selling, self.price, np.inf).transpose(0, 2, 1).copy()
        ordered.sort()
        ordered[np.isinf(ordered)] = 0
        first = np.arange(0, ordered.size, ordered.shape[2]).reshape(count.shape)
        median = (ordered.take(first + np.maximum(count - 1, 0) // 2) + ordered.take(first + count // 2)) / 2
        cheapest = sum(ordered[:, :, rank] for rank in range(_CHEAPEST))
        return median, cheapest / np.clip(count, 1, _CHEAPEST), count

    def _reprice(self, day: int, today: Conditions) -> None:
        self._levels = None
        median, cheapest, count = self._measure_prices()
        median, cheapest = (
            np.where(count, level, today.fair_price)[:, None, :] for level in (median, cheapest)
        )
        peak = (calendar_lift(day) > 1)[self._categories][:, None, :]
        busy = (today.over_baseline > rules.OPPORTUNIST_TRIGGER)[:, None, :]
        cost = self.cost
        prices = archetype_prices(
            cost, median, cheapest, peak, busy, day - self._opens < rules.ENTRANT_OFFER_DAYS
        )
        price: Floats = np.zeros(cost.shape)
        for name, asked in prices.items():
            products, slots = self._slots[name]
            price[products, slots] = asked[products, slots if asked.shape[1] > 1 else 0]
        price = np.maximum(price, cost * self._floor)
        if self._scenario.learning_rivals:
            rule_set = self._scenario.rule_set
            ceiling = np.where(self._threat_share > rule_set.learning_share, self._threat_price, np.inf)
            least = cost * np.minimum(self._floor, rule_set.learning_floor)
            answer = np.maximum(ceiling[:, None, :] * rule_set.learning_undercut, least)
            responsive = np.isin(self._kind, [_ARCHETYPES.index(name) for name in rule_set.learners])
            price = np.where(responsive, np.minimum(price, answer), price)
        self.price = price.round()

    def _restock(self, day: int) -> None:
        cover = np.where(self._is["wholesale"], rules.DEEP_COVER, 1.0) * ~self._is["dormant"]
        coming = calendar_lift(day + rules.RIVAL_LEAD_DAYS + 1).mean(1)[self._categories][:, None, None]
        cover = cover * np.where(self._is["opportunist"] | self._is["event_sniper"], coming, 1)
        target = self._sales_rate * rules.RIVAL_COVER_DAYS * cover[:, :, 0]
        target = np.maximum(target, self._carried * cover[:, :, 0] * self._demand.order_units[0][:, None])
        self._on_order.append(self._buy(np.maximum(0, target - self.stock - sum(self._on_order))))

    def _buy(self, wanted: Floats) -> Floats:
        """As much of what is wanted as each rival's cash allows."""
        bill = self.by_rival(wanted * self._goods * self._shock)
        affordable = np.clip(self.cash / np.maximum(bill, 1), 0, 1)
        self.cash = np.maximum(0, self.cash - bill * affordable)
        bought: Floats = wanted * affordable[self.owner]
        return bought

    def by_rival(self, amounts: Floats) -> Floats:
        return np.bincount(self.owner.ravel(), amounts.ravel(), len(self.stars)).astype(float)

    def pulls(self, day: int, today: Conditions) -> Floats:
        """By segment, product, slot and country, as if stock were no limit."""
        relative = (self.price / today.fair_price[:, None, :])[None]
        pulls = choice.pull(relative, self.quality, self.stars[self.owner][:, :, None], self.delivery_days)
        has_cash = self.cash[self.owner][:, :, None] > self._scenario.rule_set.rivals_advertise_above_cents
        ads = np.where(self.advertises & has_cash, rules.RIVAL_AD_PULL, 1)
        pulls *= ads * (self._listed & (self._opens <= day))
        return pulls

    @property
    def readiness(self) -> Floats:
        """A seller with less than a day's stock is in front of that share of the day's buyers."""
        ready: Floats = np.minimum(1, self.stock / np.maximum(self._sales_rate, 1)) * (self.stock >= 1)
        return ready

    def sell(self, wanted: Floats) -> None:
        """`wanted` is the units by product, slot and country that each would sell with a full shelf."""
        total = wanted.sum(2)
        served = np.minimum(self.readiness, self.stock / np.maximum(total, 1e-9))
        spent = rules.RIVAL_SELLING_COST + rules.RIVAL_AD_SHARE * self.advertises
        goods = (self._goods * self._shock)[:, :, None]
        takings = (wanted * (self.price * (1 - spent) - (self.cost - goods))).sum(2) * served
        # Owners draw whatever exceeds their capital, so a small rival stays small on any horizon.
        self.cash = np.minimum(self._capital, self.cash + self.by_rival(takings))
        self.stock = np.maximum(0, self.stock - total * served)
        self._sales_rate += rules.RIVAL_MEMORY * (total - self._sales_rate)

    def observe(self, share: Floats, price: Floats) -> None:
        """Learn from what shops really sold, by product and country: a listing alone teaches nothing."""
        self._threat_share += rules.RIVAL_MEMORY * (np.minimum(share, 1) - self._threat_share)
        self._threat_price = np.where(share > 0, price, self._threat_price)


def archetype_prices(
    cost: Floats, median: Floats, cheapest: Floats, peak: Flags, busy: Flags, new: Flags
) -> dict[str, Floats]:
    """What each archetype would ask, before its floor."""
    return {
        "price_leader": median * np.where(peak, rules.LEADER_OF_MEDIAN_AT_PEAK, rules.LEADER_OF_MEDIAN),
        "follower": cheapest * rules.FOLLOWER_OF_CHEAPEST,
        "liquidator": median * rules.LIQUIDATOR_OF_MEDIAN,
        "opportunist": cost * (rules.OPPORTUNIST_MARKUP * np.where(busy, rules.OPPORTUNIST_RAISE, 1)),
        "premium": cost * rules.PREMIUM_MARKUP,
        "wholesale": cost * rules.WHOLESALE_MARKUP,
        "event_sniper": cost * np.where(peak, rules.SNIPER_MARKUP_AT_PEAK, rules.SNIPER_MARKUP),
        "cross_border": cost * rules.CROSS_BORDER_MARKUP,
        "new_entrant": cost * np.where(new, *rules.ENTRANT_MARKUPS),
        "dormant": cost * rules.DORMANT_MARKUP,
    }
