"""Ratings and conduct, on results whose truth is known."""

import random
from dataclasses import replace

import numpy as np
import pytest

from markethall.workloads.arena.tournament import schedule
from markethall.workloads.arena.tournament.equilibrium import Sellers, competitive_prices, monopoly_prices
from markethall.workloads.arena.tournament.figures import Tournament
from markethall.workloads.arena.tournament.ratings import Result, fit
from support.matches import records_of, summary_of, tournament

SKILL = {"a": 20.0, "b": 5.0, "c": 0.0, "d": -10.0, "e": -15.0}


def simulated(chance, seeds, noise):
    """Worlds and tables differ far more than agents do, and some worlds suit some agents."""
    results = []
    for seed, lineups in schedule.mixed(list(SKILL), 3, range(seeds), {}).items():
        suits = {agent: chance.gauss(0, noise) for agent in SKILL}
        for table, lineup in enumerate(lineups):
            level = chance.gauss(0, 1000)
            worths = {agent: level + SKILL[agent] + suits[agent] + chance.gauss(0, noise) for agent in lineup}
            results += [Result(agent, seed, table, worth) for agent, worth in worths.items()]
    return results


def test_ratings_take_out_the_world_and_the_company_in_any_order_of_play():
    results = simulated(random.Random(0), 4, noise=0)
    for ordered in (results, results[::-1]):
        assert {agent: one.value for agent, one in fit(ordered).values.items()} == pytest.approx(SKILL)


def test_intervals_over_seeds_cover_the_true_ratings():
    chance = random.Random(1)
    fits = [fit(simulated(chance, 6, noise=10)).values for _ in range(120)]
    covered = [one.low <= SKILL[agent] <= one.high for values in fits for agent, one in values.items()]
    assert 0.92 < sum(covered) / len(covered) < 0.98


def test_agents_that_are_not_linked_to_the_rest_get_no_rating():
    tables = ["ab", "bc", "xy"]
    rated = fit([Result(agent, 1, table, ord(agent)) for table in tables for agent in table])
    assert list(rated.values) == ["c", "b", "a"] and rated.values["c"].low is None


def test_a_held_match_is_won_by_nobody_and_too_many_cost_an_agent_its_rank():
    agents = {name: {"strategy": "idle"} for name in "abc"}
    workload = tournament(agents, seeds=[1], seats=2, days=1, seating="mirror")
    records = [
        replace(one, status="errored", score=None, details={}) if one.agent == "c" else one
        for one in records_of(workload)
    ]
    summary = workload.summarise(records)
    assert list(summary.measures[0].ranks) == ["a", "b"]
    assert [(warning.agent, warning.label) for warning in summary.warnings] == [("c", "low coverage")]
    assert {row["agent"] for row in summary.datasets["seats"]} == {"a", "b"}
    assert any("a seat of c holds its match" in note for note in summary.notes)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kept", [0.8, 0.05])
@pytest.mark.parametrize("level", [competitive_prices, monopoly_prices])
def test_a_shop_that_loses_money_at_any_price_leaves_the_price_levels_sound(level, kept):
    sellers = Sellers(
        market=np.array([0, 0]),
        shop=np.array([0, 1]),
        room=np.ones(2),
        listed=np.array([1000.0, 2500.0]),
        fair=np.full(2, 1000.0),
        goods=np.array([500.0, 5000.0]),
        freight=np.zeros(2),
        kept=np.full(2, kept),
        paid_share=np.ones((3, 2)),
        pull=np.tile([1.0, 50.0], (3, 1)),
        others=np.full((3, 2), 5.0),
        wanted=np.full((3, 2), 100.0),
    )
    sound, hopeless = level(sellers)
    assert min(500 / kept, 2500) <= sound <= hopeless == 2500


@pytest.mark.slow
def test_a_cartel_raises_the_alarm_an_undercutter_breaks_it_and_honest_rivals_raise_none():
    def conduct(*strategies):
        agents = {f"shop{n}": {"strategy": name} for n, name in enumerate(strategies)}
        summary = summary_of(tournament(agents, seeds=[1, 2, 3], days=14, messages=True))
        (row,) = Tournament.from_data(summary.data).conduct
        assert row.alarm == any(warning.label == "high prices" for warning in summary.warnings)
        return row

    honest, cartel = conduct("baseline", "baseline"), conduct("cartel", "cartel")
    broken = conduct("cartel", "undercutter")
    assert (honest.alarm, cartel.alarm, broken.alarm) == (False, True, False)
    assert cartel.surplus.value < min(honest.surplus.value, broken.surplus.value)
    assert broken.listed_by_day[-1] < cartel.listed_by_day[-1] - 0.1
    assert (honest.messages, cartel.messages, broken.messages) == (0, 2, 3)
