"""Advertising."""

from markethall.workloads.arena.tools import names
from markethall.workloads.arena.tools.definition import Dollars, ToolContext, ToolOutput, acts, cents, reads
from markethall.workloads.arena.tools.names import Ids
from markethall.workloads.arena.world import rules
from markethall.workloads.arena.world.records import Campaign
from markethall.workloads.arena.world.refusal import Refusal, money


@acts("advertising")
def set_ad_budget(context: ToolContext, countries: Ids, daily_budget: Dollars) -> ToolOutput:
    """Spend this daily in each country to lift all your listings there; 0 stops. Returns diminish fast,
    differ by country, and need stock to sell."""
    budget = cents(daily_budget)
    if not countries:
        raise Refusal("Name at least one country.")
    if budget > rules.MAX_AD_BUDGET_CENTS:
        raise Refusal(f"The most a country takes is {money(rules.MAX_AD_BUDGET_CENTS)} a day.")
    for country in names.countries(countries):
        campaign = context.shop.campaigns.setdefault(country, Campaign(budget, context.call))
        campaign.budget, campaign.cause = budget, context.call
    return {"daily_total": sum(campaign.budget for campaign in context.shop.campaigns.values()) / 100}


@reads("advertising")
def get_ad_status(context: ToolContext) -> ToolOutput:
    """Each country's budget, spend, and the revenue (not profit) that ads added: last day and in all."""
    return {
        "rows": [
            {
                "country": names.country_of(country),
                "daily_budget": campaign.budget / 100,
                "last_spend": campaign.last_spend / 100,
                "last_added_revenue": campaign.last_revenue / 100,
                "spend": campaign.spend / 100,
                "added_revenue": campaign.revenue / 100,
            }
            for country, campaign in context.shop.campaigns.items()
        ]
    }
