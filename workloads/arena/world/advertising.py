"""Ads: a daily budget for each country that multiplies a shop's pull there, and saturates."""

import math

import numpy as np

from markethall.workloads.arena.world import rules
from markethall.workloads.arena.world.atlas import atlas
from markethall.workloads.arena.world.ledger import Account, Refs
from markethall.workloads.arena.world.luck import Luck
from markethall.workloads.arena.world.shop import ShopState


def ad_gains(luck: Luck) -> list[float]:
    """Hidden. Every world has the same gains; the seed decides which country has which."""
    gains: list[float] = (
        luck.stream("ads").permutation(np.linspace(*rules.AD_GAIN, len(atlas().countries))).tolist()
    )
    return gains


def boost(budget: int, reach: float, gain: float) -> float:
    """`reach` is what buyers spend today on the products that the shop offers in the country."""
    return 1 + gain * -math.expm1(-budget / (rules.AD_SATURATION * reach))


def run_ads(day: int, shop: ShopState, reach: list[float], gains: list[float]) -> list[float]:
    """Spend each budget where the shop has something to sell. Returns the boost by country."""
    boosts = [1.0] * len(reach)
    for country, campaign in shop.campaigns.items():
        campaign.last_spend = campaign.last_revenue = 0
        if campaign.budget and reach[country]:
            refs = Refs(country=atlas().countries[country].name)
            shop.pay(day, "advertising", campaign.cause, Account.ADVERTISING, campaign.budget, refs)
            campaign.spend += campaign.budget
            campaign.last_spend = campaign.budget
            boosts[country] = boost(campaign.budget, reach[country], gains[country])
    return boosts


def credit_ads(shop: ShopState, country: int, revenue: int) -> None:
    campaign = shop.campaigns[country]
    campaign.revenue += revenue
    campaign.last_revenue += revenue
