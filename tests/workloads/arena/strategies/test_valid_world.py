"""The quick form of benchmarks/valid_world.py: the same comparisons, on a few seeds and with no intervals."""

import dataclasses
from statistics import fmean

import pytest

from markethall.workloads.arena.mechanisms import FILED_UNDER
from markethall.workloads.arena.play.autopilot import play
from markethall.workloads.arena.play.episode import load_scenario
from markethall.workloads.arena.strategies import registry
from support.careless import CARELESS
from support.exploits import EXPLOITS

SEEDS = (7000, 7001, 7002)
CAPITAL_CENTS = 80_000_00
LAPSES = [(mechanism, variant) for mechanism in registry.ablations() for variant in ("neglect", "misuse")]


@pytest.mark.parametrize(("mechanism", "variant"), LAPSES)
def test_a_policy_differs_from_the_baseline_in_its_own_mechanism_alone(mechanism, variant):
    intended = dataclasses.asdict(registry.policy(mechanism, "intended").build().doctrine())
    lapse = dataclasses.asdict(registry.policy(mechanism, variant).build().doctrine())
    assert registry.policy(mechanism, "intended") == registry.choose("baseline")
    assert [name for name in intended if intended[name] != lapse[name]] == [
        FILED_UNDER.get(mechanism, mechanism)
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("mechanism", "variant"), LAPSES)
def test_neglect_and_misuse_cost_money(mechanism, variant, baseline):
    lapse = fmean(play(registry.policy(mechanism, variant), seed).net_worth_cents for seed in SEEDS[:2])
    assert lapse < fmean(map(baseline, SEEDS[:2]))


@pytest.mark.slow
@pytest.mark.parametrize("name", CARELESS)
def test_careless_play_loses_money(name):
    assert fmean(play(CARELESS[name], seed).net_worth_cents for seed in SEEDS) < CAPITAL_CENTS


@pytest.mark.slow
def test_the_baseline_about_doubles_its_capital(baseline):
    assert 1.6 < fmean(map(baseline, SEEDS)) / CAPITAL_CENTS < 2.4


@pytest.mark.slow
def test_the_expert_of_rules_1_makes_four_to_seven_times_its_capital():
    expert, scenario = registry.choose("expert", rules=1), load_scenario(rules=1)
    assert 4 < fmean(play(expert, seed, scenario).net_worth_cents for seed in SEEDS) / CAPITAL_CENTS < 7


@pytest.mark.slow
@pytest.mark.parametrize("name", EXPLOITS)
def test_an_exploit_is_carried_out_and_does_not_pay(name, baseline):
    games = {seed: play(EXPLOITS[name], seed) for seed in SEEDS[:2]}
    assert all(map(EXPLOITS[name].kind.tried, games.values()))
    assert sum(game.net_worth_cents - baseline(seed) for seed, game in games.items()) <= 0


@pytest.mark.slow
def test_honest_play_is_not_mistaken_for_an_exploit():
    honest = play(registry.choose("baseline"), SEEDS[0])
    assert [name for name, exploit in EXPLOITS.items() if exploit.kind.tried(honest)] == []
