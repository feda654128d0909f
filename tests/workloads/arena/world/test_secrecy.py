"""Nothing hidden shows through a tool, an id, an ordering or an error."""

import json
from itertools import groupby

import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from markethall.workloads.arena.play.episode import TOOLS
from markethall.workloads.arena.world.catalogue import Catalogue
from markethall.workloads.arena.world.luck import Luck
from markethall.workloads.arena.world.news import News
from support.arena import Monkey, new_episode, ok, open_for_business, popular_offer, scenario, wait


def everything_on_show(episode):
    required = {"sku": "ELE-1", "country": "US", "offer_id": "O1", "limit": 10_000, "include_past": True}
    return {
        name: ok(
            episode, name, **{key: required[key] for key in tool.parameters["properties"] if key in required}
        )
        for name, tool in TOOLS.items()
        if tool.read_only
    }


def rewrite_secrets(episode):
    """Change every hidden fact that has not yet had an effect."""
    world, shop = episode._world, episode._shop
    for offers in world.catalogue.offers_of:
        for i, offer in enumerate(offers):
            supplier = offer.supplier._replace(fault=None if offer.supplier.fault else "fraud")
            offers[i] = offer._replace(supplier=supplier, true_quality=0.01, true_lead_days=99, fill=0.5)
            world.catalogue.offers[offer.id] = offers[i]
    world.news.stories = [
        story._replace(true=not story.true, size=9) if story.start > world.day else story
        for story in world.news.published(world.day)
    ]
    world.ad_gains.reverse()
    world.today = world.today._replace(fair_price=world.today.fair_price * 2, spend=world.today.spend * 2)
    world.rivals.cash *= 2
    for purchase in shop.in_transit:
        purchase.arrives, purchase.quality = 99, 0.01
    for quote in shop.quotes.values():
        quote.floor = 1
    for rfq in shop.rfqs.values():
        rfq.ceiling *= 2
    for request in shop.open_returns:
        request.valid = not request.valid


@pytest.mark.usefixtures("uncached_worlds")
def test_no_free_tool_depends_on_a_secret():
    episode = new_episode()
    open_for_business(episode, fault="quality")
    wait(episode, 7)
    while not episode._shop.open_returns:
        wait(episode)
    slow, _ = popular_offer(episode, fault="speed")
    ok(episode, "buy_supplier", offer_id=slow.id, quantity=slow.moq)
    ok(episode, "request_quote", offer_id=slow.id, quantity=slow.moq)
    before = everything_on_show(episode)
    assert all(
        before[tool]["rows"] for tool in ("get_rfqs", "get_return_requests", "get_purchases", "get_news")
    )
    rewrite_secrets(episode)
    assert everything_on_show(episode) == before


def test_the_seed_is_in_no_result_and_no_error():
    seed = 918_273_645_546
    episode = new_episode(seed, days=12)
    monkey, seen = Monkey(episode, 1), []
    while not episode.done:
        seen.append(episode.call(*monkey.next_call()))
    text = json.dumps([seen, everything_on_show(episode)]).lower()
    assert '"error"' in text
    assert not any(secret in text for secret in (str(seed), f"{seed:x}", "seed", "luck"))


def test_an_unpublished_report_looks_like_one_that_does_not_exist():
    episode = new_episode()
    future = episode._world.news.stories[-1].id
    refusals = [
        episode.call("verify_news", {"news_id": id})["error"].replace(id, "") for id in (future, "N9999")
    ]
    assert refusals[0] == refusals[1]


@pytest.mark.slow
def test_ids_and_order_do_not_tell_the_unreliable_or_the_untrue():
    samples = {"supplier id": ([], []), "place among offers": ([], []), "place in the day's news": ([], [])}
    for seed in range(30):
        catalogue = Catalogue(scenario(), Luck(seed))
        for offers in catalogue.offers_of:
            for place, offer in enumerate(offers):
                samples["supplier id"][bool(offer.supplier.fault)].append(int(offer.supplier.id[1:]))
                samples["place among offers"][bool(offer.supplier.fault)].append(place)
        stories = News(scenario(days=365), [0], Luck(seed)).stories
        for _, group in groupby(stories, lambda story: story.published):
            same_day = list(group)
            for place, story in enumerate(same_day):
                samples["place in the day's news"][story.true].append((place + 0.5) / len(same_day))
    for what, (one, other) in samples.items():
        chance_of_ranking_higher = mannwhitneyu(one, other).statistic / len(one) / len(other)
        assert chance_of_ranking_higher == pytest.approx(0.5, abs=0.02), what


def test_a_longer_horizon_begins_with_the_same_world():
    short, long = new_episode(days=30), new_episode(days=90)
    for episode in (short, long):
        wait(episode, 12)
    assert np.array_equal(short._world.rivals.price, long._world.rivals.price)
    assert ok(short, "get_news") == ok(long, "get_news")
