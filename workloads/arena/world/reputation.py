"""A shop's stars: a moving average of its reviews, less strikes that fade."""

from markethall.workloads.arena.world import rules
from markethall.workloads.arena.world.luck import Luck
from markethall.workloads.arena.world.records import SalesOrder
from markethall.workloads.arena.world.shop import ShopState

_FEWEST, _MOST = 1.0, 5.0


def stars(shop: ShopState) -> float:
    return max(_FEWEST, shop.review_stars - shop.strikes)


def review(shop: ShopState, order: SalesOrder, luck: Luck) -> None:
    mood = luck.between((-rules.REVIEW_NOISE, rules.REVIEW_NOISE), "review", order.luck_key)
    given = rules.STARS_AT_NO_QUALITY + rules.STARS_PER_QUALITY * order.quality + mood
    order.stars = min(_MOST, max(_FEWEST, given))
    shop.review_stars += rules.REVIEW_WEIGHT * (order.stars - shop.review_stars)


def strike(shop: ShopState, offence: str) -> None:
    shop.strikes = min(_MOST, shop.strikes + rules.STRIKES[offence])


def fade_strikes(shop: ShopState) -> None:
    shop.strikes *= rules.STRIKE_DECAY
