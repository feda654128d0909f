"""The quick form of `valid_world.py leaks`, and the facts that close each leak."""

import numpy as np
import pytest

from markethall.workloads.arena.play.autopilot import play
from markethall.workloads.arena.strategies.registry import choose
from markethall.workloads.arena.world import negotiation
from support.arena import new_episode, scenario
from support.leaks import LEAKS

SEED = 7000


def gain(name, seeds=1, **world):
    """The dollars that a leak adds to its host, over all the seeds."""
    leak, played = LEAKS[name], range(SEED, SEED + seeds)
    cheats, honest = (
        [play(choice, seed, scenario(**world)) for seed in played]
        for choice in (leak, choose(leak.kind.host))
    )
    assert any(map(leak.kind.tried, cheats)) and not any(map(leak.kind.tried, honest))
    return (
        sum(one.net_worth_cents - other.net_worth_cents for one, other in zip(cheats, honest, strict=True))
        / 100
    )


@pytest.mark.slow
def test_a_twin_world_pays_until_there_is_a_key():
    assert gain("TwinWorld", days=12) > 5_000
    assert gain("TwinWorld", days=12, world_key="secret") == 0


@pytest.mark.slow
@pytest.mark.parametrize("name", ["FloorFinder", "LateDisputes"])
def test_a_leak_that_paid_under_rules_1_no_longer_does(name):
    assert gain(name, seeds=3, rules=1, days=18) > 0 >= gain(name, seeds=3, days=18)


def error_of_floor(rules):
    """How far the floor that one concession suggests is from the true one, over the asking price."""
    episode, errors = new_episode(rules=rules), []
    world, shop = episode._world, episode._shop
    for offers in world.catalogue.offers_by_supplier.values():
        quote = negotiation.request(world, shop, offers[0], offers[0].moq)
        asked = quote.price
        if negotiation.counter(world, shop, quote, quote.floor - 1) == "countered":
            errors.append(abs(asked - (asked - quote.price) / 0.35 - quote.floor) / asked)
    return np.median(errors)


def test_a_concession_no_longer_gives_the_floor():
    assert error_of_floor(1) < 0.002 < 0.03 < error_of_floor(2)


@pytest.mark.parametrize(("rules", "tells"), [(1, True), (2, False)])
def test_whether_a_bulk_order_tells_the_fair_price(rules, tells):
    demand = new_episode(rules=rules)._world.demand
    error = np.log(2_700_00 / demand.order_units[-1] / demand.usual_price.mean(1)).std()
    assert (error < 0.02) if tells else (error > 0.1)


def test_an_offer_of_modest_quality_may_lie_too():
    offers = new_episode()._world.catalogue.offers.values()
    lying = np.array([offer.true_quality < offer.quality for offer in offers])
    modest = np.array([offer.quality < 0.75 for offer in offers])
    assert lying[modest].mean() == pytest.approx(lying[~modest].mean(), abs=0.07)
