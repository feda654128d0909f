"""Ratings and conduct, on results whose truth is known."""

import random
from dataclasses import replace

import pytest

from markethall.workloads.arena.tournament import schedule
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
