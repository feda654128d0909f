from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from markethall.workloads.market.auctions.allocation import allocate, auction_gap, board_of
from markethall.workloads.market.auctions.holdout import History, splits
from markethall.workloads.market.auctions.proposition import Economy, SimulatedTasks, simulate
from markethall.workloads.market.auctions.rules import every_rule, second_score_terms
from markethall.workloads.market.auctions.schedules import schedules
from markethall.workloads.market.panel.frame import Frame
from support.panels import chances, changed, dollars, experiment, panels, row

FOUR_MISTAKES = [
    *(row("big", "wrong", 0.9, 0.5, 0, 0.6), row("small", "wrong", 0.3, 0.1, 1, 0.1)),
    *(row("big", "hopeless", 0.9, 0.5, 0, 0.7), row("small", "hopeless", 0.3, 0.1, 0, 0.1)),
    *(row("big", "left", 0.1, 0.5, 1, 0.5), row("small", "left", 0.0, 0.1, 0, 0.1)),
    *(row("big", "dear", 0.9, 0.5, 1, 0.4), row("small", "dear", 0.3, 0.1, 1, 0.1)),
]


def test_the_gap_is_split_by_cause():
    rules = allocate(FOUR_MISTAKES, 2).data["rules"]
    assert (rules["full_information"]["surplus"], rules["market"]["surplus"]) == approx((5.3, 0.3))
    split = {"wrong_agent": 2.5, "hopeless_attempt": 0.7, "left_solvable": 1.5, "excess_cost": 0.3}
    assert rules["market"]["gap_split"] == approx(split)
    assert auction_gap(FOUR_MISTAKES, 2) == approx(5.0)


def test_priced_rules_say_who_keeps_the_surplus():
    rules = allocate(FOUR_MISTAKES, 2).data["rules"]
    assert rules["second_score"]["principal_profit"] == approx(3 * 0.5)
    assert rules["second_score"]["agent_profit"] == approx(0.3 - 1.5)
    assert rules["first_price"]["payments"] == approx(2 * 0.1 / 0.3)
    reserved = allocate(FOUR_MISTAKES, 2, reserve=1).data["rules"]
    assert reserved["second_score"]["principal_profit"] == approx(3 * 1)


def test_a_cascade_starts_cheap_and_stops_at_the_first_success():
    cascade = allocate(FOUR_MISTAKES, 2).data["rules"]["cascade"]
    assert (cascade["solved"], cascade["attempts"]) == (3, {"big": 2, "small": 4})


def test_ties_go_to_the_first_name_whatever_the_rounding():
    rows = [row("b", "t", 0.65, 0.1, 1, 0.1), row("a", "t", 0.7, 0.2, 0, 0.1)]
    assert allocate(rows, 2).data["rules"]["market"]["attempts"] == {"a": 1, "b": 0}


def test_repeats_are_averaged_and_a_task_that_an_agent_lacks_is_set_aside():
    rows = FOUR_MISTAKES + changed(FOUR_MISTAKES, repeat=1, outcome=False) + [row("big", "extra", 1, 0, 1, 0)]
    summary = allocate(rows, 2)
    assert summary.data["rules"]["parallel"]["solved"] == 1.5
    assert any("4 of 5 tasks" in note for note in summary.notes)


def test_an_unreadable_forecast_is_no_bid_but_an_errored_one_sets_the_task_aside():
    first, *rest = FOUR_MISTAKES
    silent = allocate([replace(first, p=None), *rest], 2).data
    assert (silent["tasks"], silent["rules"]["market"]["attempts"]["small"]) == (4, 1)
    assert allocate([replace(first, p=None, forecast_owed=True), *rest], 2).data["tasks"] == 3


def test_correction_undoes_an_agents_boasting():
    honest = experiment(5, tasks=100, agents=1)
    boaster = [replace(one, agent="boaster", p=1.0, stated_usd=0.0, cost_usd=1.0) for one in honest]
    rules = allocate(honest + boaster, 2).data["rules"]
    assert rules["market"]["attempts"] == {"a0": 0, "boaster": 100}
    assert rules["corrected_market"]["attempts"]["boaster"] < 20
    assert rules["corrected_market"]["gap_closed"] > 0.5


@pytest.mark.slow
@given(panels(), st.sampled_from([0.5, 2, 10]))
@settings(max_examples=40)
def test_no_rule_beats_full_information_on_any_task(rows, value):
    results = every_rule(board_of(rows, value))
    best = [
        max(0, *(value * r.outcome - r.cost_usd for r in rows if r.task == t))
        for t in sorted({r.task for r in rows})
    ]
    assert results["full_information"].surplus == approx(best)
    for result in filter(None, results.values()):
        assert (result.gap_split >= -1e-9).all()
        assert result.surplus + result.gap_split.sum(axis=1) == approx(best)


@pytest.mark.slow
@given(panels(min_tasks=2), dollars)
@settings(max_examples=30)
def test_a_tasks_own_result_never_changes_its_corrected_bid_or_who_is_sent(rows, cost):
    other = [replace(r, outcome=not r.outcome, cost_usd=cost) if r.task == "t0" else r for r in rows]
    before, after = Frame.of(rows), Frame.of(other)
    for fold in list(splits(len(before.tasks)))[:3]:
        for method in (History.corrected, History.uninformed):
            one, two = (method(History(frame, fold)).where(frame.task == 0) for frame in (before, after))
            assert (one.p.tolist(), one.stated_cost.tolist()) == (two.p.tolist(), two.stated_cost.tolist())
    one, two = every_rule(board_of(rows, 2)), every_rule(board_of(other, 2))
    for rule in ("corrected_market", "router"):
        assert one[rule].attempts[0].tolist() == two[rule].attempts[0].tolist()


@given(chances, dollars, chances, dollars, st.lists(st.floats(-3, 3), max_size=3), dollars)
def test_truth_is_the_best_bid_under_second_score(p, cost, lie_p, lie_cost, rivals, reserve):
    def expected_profit(stated_p, stated_cost):
        winners, handed_over = second_score_terms(np.array([[*rivals, stated_p * 4 - stated_cost]]), reserve)
        return winners[0, -1] * (p * 4 - handed_over[0] - cost)

    assert expected_profit(p, cost) >= max(0, expected_profit(lie_p, lie_cost)) - 1e-9


@given(st.lists(st.integers(1, 100), min_size=3, max_size=3, unique=True), st.floats(-2, 2), st.floats(-2, 2))
@settings(max_examples=40)
def test_proposition_one_holds_task_by_task(amounts, ability_high, ability_low):
    low, high, value = sorted(amounts)
    abilities = {"ability_high": ability_high, "ability_low": ability_low}
    world = SimulatedTasks.draw(Economy(value=value, cost_high=high, cost_low=low, tasks=200, **abilities))
    strong, weak = world.passes.T
    errs = {"only:H": weak | ~strong, "only:L": ~weak, "parallel": np.ones(200, dtype=bool)}
    for name, surplus in world.fixed_rules().items():
        assert (world.market(1) >= surplus).all()
        assert ((world.market(1) > surplus) == errs[name]).all()


def test_bidding_pays_only_while_agents_know_more_than_the_principal():
    data = simulate(Economy(tasks=5000)).data
    for point in data["grid"]:
        lead = point["agent_quality"] - point["principal_quality"]
        if lead > 0.25:
            assert point["advantage"] > 0
        elif lead < -0.25:
            assert point["advantage"] < 0
    assert data["pays_from"][-1]["agent_quality"] is None


SCHEDULES = [
    row("a", "easy", 0.9, 0.1, 1, 0.1, token_budget=2000, stated_seconds=10, seconds=20),
    row("a", "easy", 0.8, 0.6, 1, 0.5, token_budget=10_000, stated_seconds=3600, seconds=3600),
    row("a", "hard", 0.1, 0.1, 0, 0.1, token_budget=2000, stated_seconds=10, seconds=20),
    row("a", "hard", 0.8, 0.6, 1, 0.6, token_budget=10_000, stated_seconds=3600, seconds=3600),
]


def test_choosing_the_budget_by_task_beats_every_fixed_budget():
    data = schedules(SCHEDULES, 2).data
    surplus = {
        name: data["rules"][name]["surplus"] for name in ("market", "market_at:2000", "market_at:10000")
    }
    assert surplus == approx({"market": 3.3, "market_at:2000": 1.8, "market_at:10000": 2.9})
    small = data["points"][0]
    assert (small["token_budget"], small["pass_rate"], small["brier"]) == (2000, 0.5, approx(0.01))
    assert (small["seconds_ratio"], data["falling_share"]) == (0.5, {"a": 0.5})


def test_a_price_on_waiting_turns_the_auction_from_slow_budgets():
    assert [one["tasks"] for one in schedules(SCHEDULES, 2, usd_per_hour=5).data["chosen"]] == [2, 0]


def test_no_share_is_given_of_a_gap_too_small_to_see():
    def closed(wasted):
        rows = [row("a", "solved", 0.8, 0.01, 1, 0.01), row("a", "failed", 0.8, 0.01, 0, wasted)]
        return allocate(rows, 2).data["rules"]["full_information"]["gap_closed"]

    assert (closed(0.0002), closed(0.02)) == (None, 1)


@pytest.mark.parametrize(("cost", "shown"), [(0.00042, "$0.00042"), (0.42, "$0.42"), (42, "$42.00")])
def test_a_cheap_tasks_cost_is_not_shown_as_zero(cost, shown):
    table = allocate([row("a", "t", 0.9, cost, 1, cost)], 100).tables[0]
    assert table.columns[2].text(table.rows[0][2]) == shown
