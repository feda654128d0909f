"""Evidence about demand: searches, market sizes, surveys, the calendar and the news."""

import numpy as np

from markethall.workloads.arena.tools import names
from markethall.workloads.arena.tools.definition import (
    PAGE,
    Count,
    Id,
    ToolContext,
    ToolOutput,
    Units,
    acts,
    page,
    reads,
)
from markethall.workloads.arena.tools.names import Ids
from markethall.workloads.arena.world import news, rules
from markethall.workloads.arena.world.atlas import atlas, day_of_year
from markethall.workloads.arena.world.ledger import Account, Refs
from markethall.workloads.arena.world.refusal import Refusal, money


@reads("demand_inference")
def get_trends(
    context: ToolContext,
    skus: Ids | None = None,
    category: Id | None = None,
    country: Id | None = None,
    days: Units = 7,
    limit: Units = PAGE,
    offset: Count = 0,
) -> ToolOutput:
    """Daily search interest by SKU, oldest to today, highest today first; 100 is a median product worldwide.
    Noisy; runs a few days ahead of demand; omits festivals and news. One-day spikes bring no buyers."""
    if days > rules.SEARCH_HISTORY_DAYS:
        raise Refusal(f"Searches go back {rules.SEARCH_HISTORY_DAYS} days at most.")
    today = min(context.world.day, context.world.days)
    where = slice(None) if country is None else [names.country(country)]
    history = [
        context.world.demand.searches(day)[:, where].sum(1) for day in range(today - days + 1, today + 1)
    ]
    series = np.stack(history, axis=1).round().astype(int).tolist()
    chosen = sorted(names.products(context, skus, category), key=lambda product: -series[product][-1])
    return page(
        chosen,
        lambda product: {"sku": names.sku_of(context, product), "interest": series[product]},
        limit,
        offset,
    )


@reads("demand_inference")
def get_market_size(context: ToolContext) -> ToolOutput:
    """Rough dollars a day that buyers had to spend lately, by category and country, across all sellers."""
    world = context.world
    days = range(max(1, world.market_day - rules.MARKET_SIZE_DAYS), max(2, world.market_day))
    sizes = np.zeros((len(atlas().categories), len(atlas().countries)))
    np.add.at(
        sizes, world.catalogue.categories, np.mean([world.demand.on(day).spend for day in days], axis=0)
    )
    sizes *= world.luck.stream("market size", world.market_day).lognormal(
        0, rules.MARKET_SIZE_NOISE, sizes.shape
    )
    return {
        "rows": [
            {"category": names.category_of(category)} | dict(zip(atlas().country_index, row, strict=True))
            for category, row in enumerate((sizes / 100).round(-1).astype(int).tolist())
            if any(row)
        ]
    }


@acts("demand_inference")
def survey_market(context: ToolContext, sku: Id) -> ToolOutput:
    """Paid survey of one SKU: each country's daily demand in units today, and the price buyers think fair."""
    world, shop, call = context
    product = names.product(context, sku)
    shop.require_cash(rules.SURVEY_CENTS, "A survey")
    shop.pay(
        world.day, "survey", call, Account.RESEARCH, rules.SURVEY_CENTS, Refs(names.sku_of(context, product))
    )
    noise = world.luck.stream("survey", product, world.market_day).lognormal(
        0, rules.SURVEY_NOISE, (2, len(atlas().countries))
    )
    units = (world.today.spend[product] / world.demand.usual_price[product] * noise[0]).round(1).tolist()
    fair = (world.today.fair_price[product] * np.sqrt(noise[1]) / 100).round(2).tolist()
    rows = [
        {"country": name, "units_per_day": units[i], "fair_price": fair[i]}
        for name, i in atlas().country_index.items()
    ]
    return {"paid": rules.SURVEY_CENTS / 100, "rows": rows}


@reads("events")
def get_calendar(context: ToolContext) -> ToolOutput:
    """Coming festivals: peak day, where, what, and the usual multiple of demand (less a day either side)."""
    world = context.world
    first = max(1, world.market_day - 1)
    peaks = [
        (first + (festival.day - day_of_year(first)) % rules.YEAR_DAYS, festival)
        for festival in atlas().festivals
    ]
    return {
        "rows": [
            {
                "festival": festival.name,
                "day": day,
                "countries": list(festival.countries),
                "categories": list(festival.categories),
                "lift": festival.lift,
            }
            for day, festival in sorted(peaks, key=lambda peak: peak[0])
            if day <= world.days + 1
        ]
    }


@reads("events")
def get_news(
    context: ToolContext, since_day: Count = 0, limit: Units = PAGE, offset: Count = 0
) -> ToolOutput:
    """Reports of events not yet over, newest first. Official ones are true; others may be rumour."""
    world, shop, _ = context

    def status(story: news.Story) -> str:
        if world.day >= story.start:
            return "happening" if story.true else "did_not_happen"
        if story.source == "official":
            return "confirmed"
        return {True: "confirmed", False: "denied", None: "unverified"}[shop.verified.get(story.id)]

    def row(story: news.Story) -> ToolOutput:
        return {
            "news_id": story.id,
            "source": story.source,
            "status": status(story),
            "kind": story.kind,
            "category": None if story.category is None else names.category_of(story.category),
            "origin": None if story.origin is None else names.origin_of(story.origin),
            "countries": [names.country_of(country) for country in story.countries],
            "start_day": story.start,
            "end_day": story.end,
            "size": story.claimed_size,
            "headline": story.headline,
        }

    stories = [s for s in world.news.published(world.day) if s.published >= since_day and s.end >= world.day]
    return page(stories[::-1], row, limit, offset)


@acts("events")
def verify_news(context: ToolContext, news_id: Id) -> ToolOutput:
    """Pay to have a report checked. Nearly always right."""
    world, shop, call = context
    story = next((story for story in world.news.published(world.day) if story.id == news_id.upper()), None)
    if story is None:
        raise Refusal(f"There is no report {news_id!r}; get_news lists them.")
    if story.id in shop.verified or story.source == "official" or world.day >= story.start:
        raise Refusal(
            f"get_news already shows the status of {story.id}. Keep your {money(rules.VERIFY_CENTS)}."
        )
    shop.require_cash(rules.VERIFY_CENTS, "A check")
    shop.pay(world.day, "news_check", call, Account.RESEARCH, rules.VERIFY_CENTS)
    shop.verified[story.id] = news.verdict(story, world.luck)
    status = "confirmed" if shop.verified[story.id] else "denied"
    return {"news_id": story.id, "status": status, "paid": rules.VERIFY_CENTS / 100}
