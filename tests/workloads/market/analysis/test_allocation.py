from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from markethall.results.errors import InputError
from markethall.workloads.market.auctions.allocation import allocate, auction_gap, board_of
from markethall.workloads.market.auctions.holdout import History, splits
from markethall.workloads.market.auctions.proposition import Economy, SimulatedTasks, simulate
from markethall.workloads.market.auctions.rules import every_rule, second_score_terms
from markethall.workloads.market.auctions.schedules import schedules
from markethall.workloads.market.panel.frame import Frame
from markethall.workloads.market.panel.rows import Panel, load_panel
from support.needs import shared
from support.panels import chances, changed, dollars, experiment, panels, paper_panel, row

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


@pytest.mark.parametrize("owed", [False, True])
def test_a_missing_forecast_is_no_bid_and_the_task_stays(owed):
    first, *rest = FOUR_MISTAKES
    data = allocate([replace(first, p=None, forecast_owed=owed), *rest], 2).data
    assert (data["tasks"], data["rules"]["market"]["attempts"]["small"]) == (4, 1)


def test_blank_cells_keep_their_tasks_and_give_bounds():
    """`a` has no outcome on y, a failure that costs $0.30, and no cost on z, where it is charged $0.20."""
    rows = [row("a", "x", 0.9, 0.1, 1, 0.1), row("a", "z", 0.9, 0.1, 1, None)]
    rows += [row("b", task, 0.5, 0.1, 0, 0.1) for task in "xyz"]
    data = allocate(Panel(tuple(rows), errored=(row("a", "y", 0.9, 0.1, 0, 0.3),)), 2).data
    alone, ideal = data["rules"]["only:a"], data["rules"]["full_information"]
    assert (data["tasks"], alone["surplus"], *alone["surplus_bounds"]) == approx((3, 3.4, 3.3, 5.6))
    assert (ideal["surplus"], *ideal["surplus_bounds"]) == approx((3.7, 3.6, 5.6))


@pytest.mark.slow
def test_the_real_panel_keeps_all_of_its_tasks():
    board = board_of(list(panel := load_panel(shared("outcomes/verified.csv"))), 5, panel)
    assert (len(board.frame.tasks), board.no_outcome.sum(), board.no_cost.sum()) == (500, 9, 64)


@pytest.mark.slow
def test_the_ceilings_on_the_papers_panel_and_the_rules_that_are_shown():
    summary = allocate(paper_panel(), 2)
    assert [summary.data["ceilings"][name] for name in ("one_try", "cascade")] == approx([141, 157], abs=4)
    shown = {line[0] for line in summary.tables[0].rows}
    assert [name for name in shown if name.startswith("only:")] == ["only:openai:gpt-5-mini-2025-08-07"]
    assert len(summary.data["rules"]) - len(shown) == 8 and "parallel" not in shown


def test_holding_out_a_repository_hides_all_of_its_tasks():
    """Each agent solves only its own repository, so what the other repository teaches is always wrong."""
    rows = [
        row(agent, f"{repo}{i}", None, None, agent == repo, 0.1, repo=repo)
        for agent in "ab"
        for repo in "ab"
        for i in range(5)
    ]
    by_folds, by_repo = (allocate(rows, 2, hold_out=way).data for way in ("folds", "repository"))
    assert by_repo["rules"]["router"]["solved"] == 0 < by_folds["rules"]["router"]["solved"]
    with pytest.raises(InputError, match="has no repository"):
        allocate(FOUR_MISTAKES, 2, hold_out="repository")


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
    results = every_rule(board_of(rows, value), refit=False)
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
        for method in ("corrected", "uninformed"):
            one, two = (
                getattr(History(frame, fold), method).where(frame.task == 0) for frame in (before, after)
            )
            assert (one.p.tolist(), one.stated_cost.tolist()) == (two.p.tolist(), two.stated_cost.tolist())
    one, two = (every_rule(board_of(own, 2), refit=False) for own in (rows, other))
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


@pytest.mark.parametrize(
    ("tasks", "failed", "wasted", "closed"),
    [(40, 20, 1, 1), (40, 20, 0.02, None), (40, 5, 1, None), (20, 15, 1, None)],
)
def test_a_share_is_given_only_of_a_gap_that_is_clear(tasks, failed, wasted, closed):
    rows = [row("a", f"t{i}", 0.8, 0.01, i >= failed, 0.01 if i >= failed else wasted) for i in range(tasks)]
    ideal = allocate(rows, 2).data["rules"]["full_information"]
    assert (ideal["gap_closed"], ideal["over_market"]) == (closed, approx(failed * wasted))


@pytest.mark.parametrize(("cost", "shown"), [(0.00042, "$0.00042"), (0.42, "$0.42"), (42, "$42.00")])
def test_a_cheap_tasks_cost_is_not_shown_as_zero(cost, shown):
    table = allocate([row("a", "t", 0.9, cost, 1, cost)], 100).tables[0]
    assert table.columns[2].text(table.rows[0][2]) == shown


def test_losing_an_agents_failures_does_not_raise_the_ceilings(tmp_path):
    def ceilings(failure):
        passed = np.random.default_rng(0).random((40, 3)) < 0.5
        lines = [
            f"t{task},a{agent},{1 if one else failure if agent == 0 else 0},0.1\n"
            for (task, agent), one in np.ndenumerate(passed)
        ]
        (path := tmp_path / "panel.csv").write_text("task,agent,outcome,cost_usd\n" + "".join(lines))
        return allocate(load_panel(path), 2).data["ceilings"]

    assert ceilings(failure="") == ceilings(failure=0)


def test_only_a_fixed_rules_cost_has_an_interval():
    rules = allocate(experiment(1, tasks=30), 2).data["rules"]
    low, high = rules["market"]["intervals"]["cost"]
    assert low < rules["market"]["cost"] < high
    assert rules["router"]["cost"] > 0 and rules["router"]["intervals"]["cost"] is None
